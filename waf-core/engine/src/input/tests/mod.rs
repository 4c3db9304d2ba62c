//! What the inputs do where they depart from libmodsecurity. Where they agree with it, the tests
//! in `weir-modsecurity` compare the two.

mod compression;
mod limits;
mod parsing;

use strum::IntoEnumIterator;

use super::*;
use crate::{Deviation, Header};

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const MULTIPART: &str = "multipart/form-data; boundary=b";
const XML: &str = "text/xml";

/// An exchange in which every variable is wanted.
struct Exchange {
    inputs: Inputs,
    /// The refusals that were due at once.
    early: Vec<Refusal>,
    /// The refusal that was due after phase 2.
    late: Option<Refusal>,
}

impl Exchange {
    fn new(settings: Settings, uri: &str, headers: &[(&str, &str)]) -> Self {
        let xpath = |text: &str| XPath { expression: text.into(), namespaces: vec![] };
        let xpaths = ["/*", "//@*", "//a"].map(xpath).into();
        let wanted = Wanted { variables: Variable::iter().collect(), xpaths };
        let mut inputs = Inputs::new(Arc::new(settings), &wanted);
        let bytes: Vec<Header<'_>> =
            headers.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())).collect();
        let refusal = inputs.request_head(&Request {
            client: "192.0.2.7:4000".parse().unwrap(),
            server: "127.0.0.1:80".parse().unwrap(),
            method: b"POST",
            uri: uri.as_bytes(),
            version: b"1.1",
            headers: &bytes,
        });
        match headers.first() {
            Some((_, JSON)) => inputs.set_processor(BodyProcessor::Json),
            Some((_, XML)) => inputs.set_processor(BodyProcessor::Xml),
            _ => {}
        }
        Self { inputs, early: refusal.into_iter().collect(), late: None }
    }

    fn post(settings: Settings, content_type: &str, body: impl AsRef<[u8]>) -> Self {
        Self::new(settings, "/", &[("Content-Type", content_type)]).send(body.as_ref(), 1000)
    }

    /// Sends the whole body, wanted or not.
    fn send(mut self, body: &[u8], chunk_size: usize) -> Self {
        let refusals = body.chunks(chunk_size).filter_map(|chunk| self.inputs.request_body(chunk));
        self.early.extend(refusals);
        self.late = self.inputs.request_end();
        self
    }

    fn statuses(&self) -> (Vec<u16>, Option<u16>) {
        let status = |refusal: &Refusal| refusal.status;
        (self.early.iter().map(status).collect(), self.late.as_ref().map(status))
    }

    fn cause(&self) -> &str {
        &self.early.first().or(self.late.as_ref()).expect("a refusal").cause
    }

    fn scalar(&self, variable: Variable) -> String {
        String::from_utf8_lossy(self.inputs.scalar(variable)).into()
    }

    /// As `key=value`.
    fn pairs(&self, variable: Variable) -> Vec<String> {
        let join = |(key, value)| String::from_utf8_lossy(&[key, value].join(&b'=')).into();
        self.inputs.pairs(variable).iter().map(join).collect()
    }

    fn xml(&self, xpath: usize) -> Vec<String> {
        let text = |(_, value)| String::from_utf8_lossy(value).into();
        self.inputs.xml(xpath).iter().map(text).collect()
    }
}

fn undoing(deviation: Deviation) -> Settings {
    Settings { undone: [deviation].into_iter().collect(), ..Settings::default() }
}

/// A multipart body whose parts have these ends to their `Content-Disposition`, and contents.
fn multipart(parts: &[(&str, &str)]) -> String {
    let part = |(header, content): &(&str, &str)| {
        format!("--b\r\nContent-Disposition: form-data; {header}\r\n\r\n{content}\r\n")
    };
    parts.iter().map(part).collect::<String>() + "--b--\r\n"
}
