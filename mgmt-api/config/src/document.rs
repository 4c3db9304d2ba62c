//! A configuration as text: TOML for people, JSON for programs.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::{Path, Track};

use crate::{Config, Invalid, VERSION};

/// How a configuration is written. Both hold the same fields.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Format {
    /// For people.
    Toml,
    /// For programs.
    Json,
}

impl Format {
    /// JSON if the text starts with a brace, which TOML never does.
    pub fn guess(bytes: &[u8]) -> Self {
        let is_json = decode(bytes).is_ok_and(|text| text.trim_start().starts_with('{'));
        if is_json { Self::Json } else { Self::Toml }
    }

    fn read<T: DeserializeOwned>(self, text: &str) -> Result<T, Invalid> {
        let mut track = Track::new();
        match self {
            Self::Toml => toml::Deserializer::parse(text)
                .and_then(|input| {
                    T::deserialize(serde_path_to_error::Deserializer::new(input, &mut track))
                })
                .map_err(|error| {
                    let place = error.span().map(|span| place(text, span.start));
                    fault(&track.path(), error.message(), place)
                }),
            Self::Json => {
                let mut input = serde_json::Deserializer::from_str(text);
                T::deserialize(serde_path_to_error::Deserializer::new(&mut input, &mut track))
                    .and_then(|value| input.end().map(|()| value))
                    .map_err(|error| {
                        let (line, column) = (error.line(), error.column());
                        let message = error.to_string();
                        let suffix = format!(" at line {line} column {column}");
                        let problem = message.strip_suffix(&suffix).unwrap_or(&message);
                        fault(&track.path(), problem, (line > 0).then_some((line, column.max(1))))
                    })
            }
        }
    }
}

/// What a document of any version has.
#[derive(Deserialize)]
#[serde(expecting = "a configuration, with `version` and its other fields")]
struct Head {
    version: Option<u32>,
}

impl Config {
    /// Reads a document of this format version or an earlier one. It does not [validate] it.
    ///
    /// [validate]: Config::validate
    pub fn parse(bytes: &[u8], format: Format) -> Result<Self, Invalid> {
        let text = decode(bytes)?;
        // When the format changes, the old version keeps its model, and an arm here converts it.
        let problem = match format.read::<Head>(&text)?.version {
            Some(VERSION) => return format.read(&text),
            Some(newer) if newer > VERSION => {
                format!("{newer} is the format of a newer Weir; this one reads up to {VERSION}")
            }
            Some(other) => format!("there is no format {other}; the present one is {VERSION}"),
            None => format!("it is missing: a document names its format, which is now {VERSION}"),
        };
        Err(Invalid::new("version", problem))
    }

    /// The document that [`Config::parse`] reads back as this configuration.
    pub fn write(&self, format: Format) -> String {
        const TOTAL: &str = "the model has only what both formats can hold";
        match format {
            Format::Toml => toml::to_string(self).expect(TOTAL),
            Format::Json => serde_json::to_string_pretty(self).expect(TOTAL) + "\n",
        }
    }
}

/// The text with LF line ends. Neither format allows a bare CR in a string, so no value changes.
fn decode(bytes: &[u8]) -> Result<String, Invalid> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>();
        (text.ok().filter(|_| rest.is_empty()))
            .ok_or_else(|| Invalid::new("", "the text starts as UTF-16, but is damaged"))
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let good = String::from_utf8_lossy(&bytes[..error.utf8_error().valid_up_to()]);
            Invalid::new("", "the text is not UTF-8: save it as UTF-8").at(place(&good, good.len()))
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The line and column of a byte.
fn place(text: &str, offset: usize) -> (usize, usize) {
    let before = text.get(..offset).unwrap_or(text);
    let last_line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, last_line.chars().count() + 1)
}

fn fault(path: &Path, problem: &str, place: Option<(usize, usize)>) -> Invalid {
    // The root is a dot, and a key that does not parse is a question mark.
    let path = path.to_string();
    let mut field = path.trim_end_matches(['.', '?']).to_owned();
    let mut problem = problem.trim_end();
    // serde blames a missing field on the table around it.
    let missing = problem.strip_prefix("missing field `").and_then(|it| it.strip_suffix('`'));
    if let Some(name) = missing {
        field = if field.is_empty() { name.to_owned() } else { format!("{field}.{name}") };
        problem = "it is missing";
    }
    let invalid = Invalid::new(field, problem);
    match place {
        Some(place) => invalid.at(place),
        None => invalid,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Policy;

    const SHOP: &str = r#"version = 1
[sites.shop]
listeners = [{ address = "127.0.0.1:8080" }]
origins = [{ url = "http://127.0.0.1:3000" }]
policy = "café"
[policies.web]
rules_after = '''
SecRule ARGS "@rx \d" \
    "id:1,deny"
'''
"#;

    fn parse(bytes: impl AsRef<[u8]>) -> Result<Config, Invalid> {
        Config::parse(bytes.as_ref(), Format::guess(bytes.as_ref()))
    }

    #[test]
    fn encodings_and_line_ends_change_nothing() {
        let config = parse(SHOP).unwrap();
        for text in [SHOP.to_owned(), config.write(Format::Json)] {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let little: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [windows.into_bytes(), text.replace('\n', "\r").into(), little, big] {
                assert_eq!(parse(bytes).unwrap(), config);
            }
        }
    }

    #[test]
    fn seclang_stays_readable() {
        let text = parse(SHOP).unwrap().write(Format::Toml);
        assert!(text.contains("\nSecRule ARGS \"@rx \\d\" \\\n    \"id:1,deny\"\n"), "{text}");
    }

    #[test]
    fn an_error_names_the_field_and_the_place() {
        let json = parse(SHOP).unwrap().write(Format::Json);
        for text in [SHOP, &json] {
            for (old, new, field, problem) in [
                (":8080", "", "sites.shop.listeners[0].address", "such as"),
                ("http://", "", "sites.shop.origins[0].url", "expected a URL"),
                ("listeners", "listen", "sites.shop.listen", "`listeners`"),
            ] {
                let line = text.lines().position(|line| line.contains(old)).unwrap() + 1;
                let error = parse(text.replace(old, new)).unwrap_err();
                assert_eq!((&*error.field, error.line), (field, Some(line)), "{error}");
                assert!(error.problem.contains(problem), "{error}");
            }
        }
    }

    #[test]
    fn says_what_is_wrong_with_a_document() {
        for (text, message) in [
            (&b""[..], "version: it is missing"),
            (b"{}", "version: it is missing"),
            (b"version = 2\nnovelty = 1", "version: 2 is the format of a newer Weir"),
            (b"version = 0", "version: there is no format 0"),
            (b"version = 1\n[sites.a]", "sites.a.listeners, line 2, column 1: it is missing"),
            (b"version = 1\nworkers = = 2", "line 2, column 11: "),
            (b"version = 1\n# caf\xe9", "line 2, column 6: the text is not UTF-8"),
            (b"\xff\xfev", "the text starts as UTF-16"),
            (b"{\"version\": 1} {}", "line 1, column 16: trailing characters"),
            (
                br#"{"version": 1, "policies": {"a": {}, "a": {}}}"#,
                "policies, line 1, column 45: two are named `a`",
            ),
            (
                b"version = 1\npolicies.a.pruning = 'all'",
                "policies.a.pruning, line 2, column 22: unknown variant `all`, expected one of `off`",
            ),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }

    proptest! {
        #[test]
        fn what_is_written_is_read_back(
            text in r#"(?s)(['"\\\r\n\t\x00 ]|.){0,30}"#,
            bytes: u64,
        ) {
            let mut policy = Policy { rules_before: text.clone(), ..Policy::default() };
            policy.limits.request_body_bytes = bytes;
            let mut config = parse(SHOP).unwrap();
            config.policies.insert(text, policy);
            for format in [Format::Toml, Format::Json] {
                prop_assert_eq!(&parse(config.write(format))?, &config);
            }
        }
    }
}
