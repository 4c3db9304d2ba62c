//! The places of a request that can hold hostile values, each with as little escaping as it allows.

use serde_json::json;
use weir_replay::Record;

use crate::traffic;

/// nginx refuses a header line that is much longer.
const LONGEST_HEADER: usize = 8192;
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Carrier {
    FormValues,
    FormNames,
    JsonValues,
    JsonKeys,
    Xml,
    Cookies,
}

impl Carrier {
    pub const ALL: [Self; 6] = [
        Self::FormValues,
        Self::FormNames,
        Self::JsonValues,
        Self::JsonKeys,
        Self::Xml,
        Self::Cookies,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::FormValues => "form values",
            Self::FormNames => "form names",
            Self::JsonValues => "JSON values",
            Self::JsonKeys => "JSON keys",
            Self::Xml => "XML",
            Self::Cookies => "cookies",
        }
    }

    pub fn can_hold(self, size: usize) -> bool {
        self != Self::Cookies || size <= LONGEST_HEADER
    }

    /// The bytes that `text` takes within a value.
    pub fn length_of(self, text: &str) -> usize {
        self.item(text).len() - self.item("").len()
    }

    /// A request with as many of `values` as make up `size` bytes.
    pub fn request(
        self,
        values: impl Iterator<Item = String>,
        size: usize,
    ) -> anyhow::Result<Record> {
        let mut length = 0;
        let items = values.map(|value| self.item(&value)).take_while(|item| {
            let has_room = length < size;
            length += item.len() + 1;
            has_room
        });
        let items: Vec<_> = items.collect();
        let (content_type, body) = match self {
            Self::FormValues | Self::FormNames => (FORM, items.join("&")),
            Self::JsonValues => ("application/json", format!("[{}]", items.join(","))),
            Self::JsonKeys => ("application/json", format!("{{{}}}", items.join(","))),
            Self::Xml => ("application/xml", format!("<r>{}</r>", items.join(" "))),
            Self::Cookies => {
                let mut record = traffic::get()?;
                record.request.headers.push(("Cookie".into(), items.join(";")));
                return Ok(record);
            }
        };
        traffic::post(content_type, body.into_bytes())
    }

    fn item(self, value: &str) -> String {
        match self {
            Self::FormValues => format!("a={}", percent_encoded(value, |it| "%&+".contains(it))),
            Self::FormNames => percent_encoded(value, |it| "%&+=".contains(it)),
            Self::JsonValues => json!(value).to_string(),
            Self::JsonKeys => format!("{}:0", json!(value)),
            Self::Xml => {
                let text = percent_encoded(value, |it| it.is_ascii_control());
                let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
                format!(r#"<a b="{text}"/>"#)
            }
            Self::Cookies => {
                format!("a={}", percent_encoded(value, |it| it == ';' || it.is_ascii_control()))
            }
        }
    }
}

/// `is_special` may choose only among ASCII.
fn percent_encoded(text: &str, is_special: impl Fn(char) -> bool) -> String {
    let mut encoded = String::with_capacity(text.len());
    for character in text.chars() {
        if is_special(character) {
            encoded += &format!("%{:02x}", u32::from(character));
        } else {
            encoded.push(character);
        }
    }
    encoded
}
