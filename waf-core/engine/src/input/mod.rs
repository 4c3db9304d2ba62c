//! From the bytes of an HTTP exchange to the variables that rules read.
//!
//! The parsers here are hand-written because a rule must see exactly what it would see in
//! libmodsecurity, on malformed input above all. Where they differ, a [`Deviation`] names it.
//!
//! [`Deviation`]: crate::Deviation

mod content;
mod form;
mod inflate;
mod json;
mod limits;
mod multipart;
mod request_body;
mod request_head;
mod response;
mod stage;
#[cfg(test)]
mod tests;
mod text;
mod unique_id;
mod variables;
mod xml;

use std::collections::BTreeSet;
use std::sync::Arc;

use weir_seclang::{BodyProcessor, Variable};

use self::request_body::RequestBody;
use self::response::ResponseBody;
pub use self::stage::{Stage, provides, settled_at};
use self::variables::Variables;
pub use self::xml::XPath;
use crate::{Pairs, Refusal, Request, Response, Settings};

/// What a rule set reads. Anything else may be left empty.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// A `*_NAMES` variable stands for the collection whose keys it holds.
    pub variables: BTreeSet<Variable>,
    /// The selectors of `XML` targets.
    pub xpaths: Vec<XPath>,
}

/// The variables of one exchange, filled as its pieces arrive.
///
/// Each cause of a [`Refusal`] is reported once. The caller may go on after it, and the rules
/// then see what fitted within the limit.
pub struct Inputs {
    settings: Arc<Settings>,
    variables: Variables,
    request_body: RequestBody,
    response_body: ResponseBody,
    /// Of the request's target and headers.
    head_size: usize,
}

impl Inputs {
    /// Makes empty inputs, which can serve one exchange after another.
    pub fn new(settings: Arc<Settings>, wanted: &Wanted) -> Self {
        let variables = Variables::new(&settings, &wanted.variables);
        Self {
            request_body: RequestBody::new(&settings, &variables, &wanted.xpaths),
            response_body: ResponseBody::new(&settings, &variables),
            variables,
            settings,
            head_size: 0,
        }
    }

    /// Forgets the exchange, at whatever stage, and keeps the buffers.
    pub fn reset(&mut self) {
        self.variables.reset();
        self.request_body.reset();
        self.response_body.reset();
    }

    /// A collection, in request order. A `*_NAMES` variable gives the collection whose keys it holds.
    pub fn pairs(&self, variable: Variable) -> &Pairs {
        self.variables.pairs(variable.names_of().unwrap_or(variable))
    }

    /// The value of a variable that is not a collection; empty while it is unset.
    pub fn scalar(&self, variable: Variable) -> &[u8] {
        match variable {
            Variable::RequestBody => self.request_body.text(),
            Variable::ResponseBody => self.response_body.text(),
            _ => self.variables.scalar(variable),
        }
    }

    /// Whether a variable that is not a collection gives a rule any value to test or count.
    /// All do, if only an empty one, except `REMOTE_USER` in a request without credentials.
    pub fn has_value(&self, variable: Variable) -> bool {
        variable != Variable::RemoteUser || self.variables.is_set(variable)
    }

    /// The values that [`Wanted::xpaths`] selects at this index, under empty keys.
    pub fn xml(&self, xpath: usize) -> &Pairs {
        self.request_body.xml(xpath)
    }

    /// The bytes of the request's head, and of both bodies as far as they are read and decoded.
    pub fn size(&self) -> u64 {
        (self.head_size + self.response_body.text().len()) as u64 + self.request_body.size()
    }

    /// Reads the request line and headers.
    pub fn request_head(&mut self, request: &Request<'_>) -> Option<Refusal> {
        let headers = request.headers.iter().map(|(name, value)| name.len() + value.len());
        self.head_size = request.uri.len() + headers.sum::<usize>();
        request_head::read(request, &self.settings, &mut self.variables, &mut self.request_body);
        self.variables.take_argument_refusal()
    }

    /// Does `ctl:requestBodyProcessor`. JSON and XML win over the other two, in whichever order
    /// they are set. Once the body has begun, only `REQBODY_PROCESSOR` changes.
    pub fn set_processor(&mut self, processor: BodyProcessor) {
        self.request_body.set_processor(processor, &mut self.variables);
    }

    /// Whether more of the request body would be read.
    pub fn wants_request_body(&self) -> bool {
        self.request_body.wants_more()
    }

    /// Takes the next piece of the request body. A refusal is due at once.
    pub fn request_body(&mut self, chunk: &[u8]) -> Option<Refusal> {
        self.request_body.push(chunk, &mut self.variables)
    }

    /// Ends the request body, which may be absent. A refusal is due after phase 2, unless a rule
    /// has blocked by then.
    pub fn request_end(&mut self) -> Option<Refusal> {
        self.request_body.end(&mut self.variables)
    }

    /// Starts a copy of this exchange's request body as it is read: decoded, and within its limits.
    pub fn copy_request_body(&mut self) {
        *self.request_body.copy() = Some(Vec::new());
    }

    /// Ends the copy, and hands it over.
    pub fn take_request_body(&mut self) -> Vec<u8> {
        self.request_body.copy().take().unwrap_or_default()
    }

    /// Whether the request body has been read as it was sent: neither decompressed nor cut short.
    pub fn is_request_body_as_sent(&self) -> bool {
        self.request_body.is_as_sent()
    }

    /// Reads the status and headers of the response.
    pub fn response_head(&mut self, response: &Response<'_>) {
        let content_type = response::read_head(response, &mut self.variables);
        let types = self.settings.response_body_types.as_deref();
        let inspected = types.is_none_or(|types| types.iter().any(|known| known == content_type));
        self.response_body.begin(inspected);
    }

    /// Whether `SecResponseBodyMimeType` takes in this response.
    pub fn inspects_response_body(&self) -> bool {
        self.response_body.is_inspected()
    }

    /// Whether more of the response body can change a variable or cause a refusal.
    pub fn wants_response_body(&self) -> bool {
        self.response_body.wants_more()
    }

    /// Takes the next piece of the response body. A refusal is due at once.
    pub fn response_body(&mut self, chunk: &[u8]) -> Option<Refusal> {
        self.response_body.push(chunk, &mut self.variables)
    }

    /// Ends the response body.
    pub fn response_end(&mut self) {
        self.response_body.end(&mut self.variables);
    }

    /// Records the status that the client got.
    pub fn set_status(&mut self, status: u16) {
        self.variables.set_number(Variable::ResponseStatus, status);
    }
}
