//! The engines' names, as flags and configuration spell them.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// What evaluates a site's rules.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Eq,
    Hash,
    PartialEq,
    Deserialize,
    Serialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", parse_err_ty = UnknownEngine, parse_err_fn = unknown)]
pub enum EngineKind {
    /// Weir's rule core; or the assisted engine, for rules that need what only libmodsecurity has.
    #[default]
    Core,
    /// libmodsecurity, skipping the rules that Weir's matcher rules out.
    Assisted,
    /// The stock libmodsecurity.
    Modsecurity,
}

/// A name that no [`EngineKind`] has.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("unknown engine `{0}`; the engines are {known}", known = EngineKind::VARIANTS.join(", "))]
pub struct UnknownEngine(String);

fn unknown(name: &str) -> UnknownEngine {
    UnknownEngine(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_and_documents_use_the_same_names() {
        for name in EngineKind::VARIANTS {
            let kind: EngineKind = name.parse().unwrap();
            assert_eq!(kind.to_string(), *name);
            assert_eq!(serde_json::to_value(kind).unwrap(), *name);
        }
    }

    #[test]
    fn an_unknown_name_gets_the_known_ones() {
        let error = "fast".parse::<EngineKind>().unwrap_err().to_string();
        assert!(error.starts_with("unknown engine `fast`; the engines are core, "), "{error}");
    }
}
