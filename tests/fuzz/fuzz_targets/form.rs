//! Form bodies, with the request target, cookies and credentials.
#![no_main]

use weir_fuzz::{Case, header_and_body};
use weir_seclang::BodyProcessor;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((mut case, data)) = Case::take(data) else { return };
    let (value, body) = header_and_body(data).unwrap_or((data, data));
    case.check(&[(b"Cookie", value), (b"Authorization", value)], BodyProcessor::UrlEncoded, body);
});
