//! The names that may follow `ctl:requestBodyProcessor=`.

use strum::{Display, EnumString, IntoStaticStr};

/// How a request body is taken apart.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, IntoStaticStr, PartialEq)]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
#[expect(missing_docs, reason = "each variant is SecLang's own name")]
pub enum BodyProcessor {
    UrlEncoded,
    Multipart,
    Json,
    Xml,
}
