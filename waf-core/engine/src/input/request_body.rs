//! The request body as it is sent: in pieces, and perhaps compressed.

use std::ops::ControlFlow;

use weir_seclang::{BodyProcessor, Variable};

use super::content::Content;
use super::inflate::{Coding, Inflater};
use super::limits::{self, fitting};
use super::variables::Variables;
use super::xml::XPath;
use crate::{Deviation, Pairs, Refusal, Settings};

/// Takes a request body as it was sent, and hands it decoded to its [`Content`].
pub struct RequestBody {
    decompresses: bool,
    content: Content,
    /// Made when the first compressed body comes.
    inflater: Option<Inflater>,
    /// The start of a compressed body, as it was sent.
    sent: Vec<u8>,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    coding: Coding,
    begun: bool,
    ended: bool,
    /// The length of a compressed body.
    sent: u64,
    corrupt: bool,
}

impl RequestBody {
    pub fn new(settings: &Settings, variables: &Variables, xpaths: &[XPath]) -> Self {
        Self {
            decompresses: !settings.undone.contains(Deviation::CompressedBody),
            content: Content::new(settings, variables, xpaths),
            inflater: None,
            sent: Vec::new(),
            progress: Progress::default(),
        }
    }

    pub fn reset(&mut self) {
        self.content.reset();
        limits::recycle(&mut self.sent);
        self.progress = Progress::default();
    }

    /// An empty buffer to borrow before the body begins, and to leave empty.
    pub fn scratch(&mut self) -> &mut Vec<u8> {
        &mut self.sent
    }

    pub fn set_content_type(&mut self, header: &[u8]) {
        self.content.set_type(header);
    }

    pub fn add_content_encoding(&mut self, header: &[u8]) {
        if self.decompresses {
            self.progress.coding = self.progress.coding.and(header);
        }
    }

    pub fn set_processor(&mut self, processor: BodyProcessor, variables: &mut Variables) {
        variables.set(Variable::ReqbodyProcessor, <&str>::from(processor).as_bytes());
        if !self.progress.begun {
            self.content.set_processor(processor);
        }
    }

    pub fn wants_more(&self) -> bool {
        !self.progress.ended && self.content.wants_more()
    }

    pub fn size(&self) -> u64 {
        self.content.size()
    }

    /// `REQUEST_BODY`.
    pub fn text(&self) -> &[u8] {
        if self.progress.ended { self.content.text() } else { &[] }
    }

    pub fn copy(&mut self) -> &mut Option<Vec<u8>> {
        &mut self.content.copy
    }

    pub fn is_as_sent(&self) -> bool {
        self.progress.sent == 0 && self.content.wants_more()
    }

    pub fn xml(&self, xpath: usize) -> &Pairs {
        self.content.xml(xpath)
    }

    pub fn push(&mut self, chunk: &[u8], variables: &mut Variables) -> Option<Refusal> {
        if chunk.is_empty() || !self.wants_more() {
            return None;
        }
        self.begin();
        if self.progress.coding.is_inflated() {
            self.push_compressed(chunk, variables);
        } else {
            self.content.push(chunk, variables);
        }
        self.content.take_refusal()
    }

    pub fn end(&mut self, variables: &mut Variables) -> Option<Refusal> {
        if self.progress.ended {
            return None;
        }
        self.begin();
        self.progress.ended = true;
        if self.progress.sent == 0 {
            return self.content.end(variables);
        }

        let complete = self.inflater.as_ref().is_some_and(Inflater::is_complete);
        let corrupt = self.progress.corrupt || (!complete && self.content.wants_more());
        if corrupt && self.content.is_empty() {
            self.content.push(&self.sent, variables);
        }
        let refusal = self.content.end(variables);
        let whole = self.sent.len() as u64 == self.progress.sent;
        let cause = if corrupt {
            "the request body does not decompress as its Content-Encoding says"
        } else if !self.content.read_compressed(&self.sent, whole, variables) {
            "the compressed request body may also be read as a form without decompressing it"
        } else {
            return refusal.or_else(|| variables.take_argument_refusal());
        };
        variables.set_flag(Variable::ReqbodyError, true);
        variables.set(Variable::ReqbodyErrorMsg, cause.as_bytes());
        refusal.or_else(|| Some(Refusal { status: 400, cause: cause.into() }))
    }

    fn begin(&mut self) {
        if !std::mem::replace(&mut self.progress.begun, true) {
            let coding = self.progress.coding;
            self.content.begin(coding.is_inflated());
            if coding.is_inflated() {
                self.inflater.get_or_insert_with(Inflater::new).begin(coding);
            }
        }
    }

    fn push_compressed(&mut self, chunk: &[u8], variables: &mut Variables) {
        // The limit holds for the bytes as sent too, or empty blocks could go on for ever.
        let start = fitting(chunk, self.content.limit() - self.progress.sent);
        self.progress.sent += start.len() as u64;
        self.sent.extend_from_slice(fitting(start, limits::KEPT_BODY - self.sent.len() as u64));

        if let Some(inflater) = self.inflater.as_mut().filter(|_| !self.progress.corrupt) {
            let content = &mut self.content;
            let result = inflater.push(start, &mut |decoded| {
                content.push(decoded, variables);
                if content.wants_more() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            self.progress.corrupt = result.is_err();
        }
        if start.len() < chunk.len() && self.content.wants_more() {
            self.content.pass_limit(variables);
        }
    }
}
