//! The decoded request body: its limits, its processor, and the variables that describe it whole.

use weir_seclang::{BodyProcessor, Variable};

use super::form::Form;
use super::json::Json;
use super::limits::{self, Overspent, fitting};
use super::multipart::{self, Multipart};
use super::variables::Variables;
use super::xml::{self, XPath, Xml};
use crate::{Deviation, LimitAction, Pairs, Refusal, Settings};

/// Collects a body within its limits and has it parsed: multipart as it comes, the rest at its end.
pub struct Content {
    /// `SecRequestBodyLimit`, if it is set.
    size_limit: Option<u64>,
    no_files_limit: u64,
    action: Option<LimitAction>,
    /// Whether limits work as in libmodsecurity, with [`Deviation::BodyLimit`] undone.
    stock_limits: bool,
    /// Whether a rule reads the text of the body.
    text_wanted: bool,
    content_type: Vec<u8>,
    text: Vec<u8>,
    /// All that has been accepted, files included, if it is asked for.
    pub copy: Option<Vec<u8>>,
    form: Form,
    json: Json,
    xml: Xml,
    multipart: Multipart,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    processor: Option<BodyProcessor>,
    /// The limit on this body's size.
    limit: u64,
    length: u64,
    /// Whether the rest of the body is ignored.
    truncated: bool,
    over_limit: bool,
    over_no_files_limit: bool,
    /// A refusal that is due at once and has not been handed over.
    refusal: Option<Refusal>,
}

impl Content {
    pub fn new(settings: &Settings, variables: &Variables, xpaths: &[XPath]) -> Self {
        let stock_limits = settings.undone.contains(Deviation::BodyLimit);
        let default_no_files_limit = if stock_limits { u64::MAX } else { limits::NO_FILES };
        Self {
            size_limit: settings.request_body.size.filter(|&size| size > 0),
            no_files_limit: settings.request_body_no_files_limit.unwrap_or(default_no_files_limit),
            action: settings.request_body.action,
            stock_limits,
            text_wanted: variables.wants(Variable::RequestBody)
                || variables.wants(Variable::FullRequest),
            content_type: Vec::new(),
            text: Vec::new(),
            copy: None,
            form: Form::new(settings),
            json: Json::new(settings),
            xml: Xml::new(settings, xpaths),
            multipart: Multipart::new(settings),
            progress: Progress::default(),
        }
    }

    pub fn reset(&mut self) {
        match self.progress.processor {
            Some(BodyProcessor::Multipart) => self.multipart.reset(),
            Some(BodyProcessor::Xml) => self.xml.reset(),
            _ => {}
        }
        limits::recycle(&mut self.content_type);
        limits::recycle(&mut self.text);
        self.copy = None;
        self.progress = Progress::default();
    }

    pub fn set_type(&mut self, header: &[u8]) {
        header.clone_into(&mut self.content_type);
    }

    pub fn set_processor(&mut self, processor: BodyProcessor) {
        let wins = |processor| matches!(processor, BodyProcessor::Json | BodyProcessor::Xml);
        if wins(processor) || !self.progress.processor.is_some_and(wins) {
            self.progress.processor = Some(processor);
        }
    }

    pub fn begin(&mut self, decompressed: bool) {
        let unset = if self.stock_limits { u64::MAX } else { limits::REQUEST_BODY };
        let most = if decompressed { limits::DECOMPRESSED_BODY } else { u64::MAX };
        self.progress.limit = self.size_limit.unwrap_or(unset).min(most);
        if self.progress.processor == Some(BodyProcessor::Multipart) {
            self.multipart.begin(&self.content_type, self.no_files_room());
        }
    }

    pub fn limit(&self) -> u64 {
        self.progress.limit
    }

    pub fn wants_more(&self) -> bool {
        !self.progress.truncated
    }

    pub fn size(&self) -> u64 {
        self.progress.length
    }

    pub fn is_empty(&self) -> bool {
        self.progress.length == 0
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn xml(&self, xpath: usize) -> &Pairs {
        self.xml.values(xpath)
    }

    pub fn take_refusal(&mut self) -> Option<Refusal> {
        self.progress.refusal.take()
    }

    pub fn push(&mut self, chunk: &[u8], variables: &mut Variables) {
        if self.progress.truncated {
            return;
        }
        let start = fitting(chunk, self.progress.limit - self.progress.length);
        let fits = start.len() == chunk.len();
        if fits || !self.skips_chunks() {
            self.accept(start, variables);
        }
        if !fits && !self.progress.truncated {
            self.pass_limit(variables);
        }
    }

    /// Acts on a body that has turned out longer than `SecRequestBodyLimit`.
    pub fn pass_limit(&mut self, variables: &mut Variables) {
        self.progress.truncated = !self.skips_chunks();
        if std::mem::replace(&mut self.progress.over_limit, true) {
            return;
        }
        variables.set_flag(Variable::InboundDataError, true);
        let status = match (self.action, self.stock_limits) {
            (Some(LimitAction::ProcessPartial), _) | (None, true) => return,
            (Some(LimitAction::Reject), true) => 403,
            (Some(LimitAction::Reject) | None, false) => 413,
        };
        let limit = self.progress.limit;
        let cause = format!("the request body is over {limit} bytes (SecRequestBodyLimit)");
        self.progress.refusal = Some(Refusal { status, cause });
    }

    /// libmodsecurity skips a chunk that passes the limit, and takes any later one that fits.
    fn skips_chunks(&self) -> bool {
        self.stock_limits && self.action != Some(LimitAction::ProcessPartial)
    }

    /// How much is read of a body, files aside. Without an action, phase 2 is to see a body over
    /// `SecRequestBodyNoFilesLimit` as libmodsecurity shows it, as far as memory allows.
    fn no_files_room(&self) -> u64 {
        match self.action {
            _ if self.stock_limits => u64::MAX,
            Some(_) => self.no_files_limit,
            None => self.no_files_limit.max(limits::KEPT_BODY),
        }
    }

    fn accept(&mut self, bytes: &[u8], variables: &mut Variables) {
        let length = self.progress.length;
        let (taken, kept, no_files_length) = match self.progress.processor {
            None => (bytes, if self.text_wanted { bytes } else { &[] }, 0),
            Some(BodyProcessor::Multipart) => {
                let taken = &bytes[..self.multipart.push(bytes, variables)];
                let room = match self.text_wanted {
                    false => 0,
                    true if self.stock_limits => u64::MAX,
                    true => limits::KEPT_BODY.saturating_sub(length),
                };
                (taken, fitting(taken, room), self.multipart.no_files_length())
            }
            Some(_) => {
                let taken = fitting(bytes, self.no_files_room() - length);
                (taken, taken, length + bytes.len() as u64)
            }
        };
        self.text.extend_from_slice(kept);
        if let Some(copy) = &mut self.copy {
            copy.extend_from_slice(taken);
        }
        self.progress.length += taken.len() as u64;
        self.progress.over_no_files_limit = no_files_length > self.no_files_limit;
        if no_files_length > self.no_files_room() {
            self.progress.truncated = true;
            variables.set_flag(Variable::InboundDataError, true);
            if self.action == Some(LimitAction::Reject) {
                self.progress.refusal = Some(self.no_files_refusal());
            }
        }
    }

    fn no_files_refusal(&self) -> Refusal {
        let limit = self.no_files_limit;
        let cause = format!(
            "the request body is over {limit} bytes without its files (SecRequestBodyNoFilesLimit)"
        );
        Refusal { status: 413, cause }
    }

    pub fn end(&mut self, variables: &mut Variables) -> Option<Refusal> {
        let Progress { length, over_limit, over_no_files_limit, processor, .. } = self.progress;
        // With an action, the start of a body over the limit is parsed like any other start.
        let oversized = over_no_files_limit && (self.stock_limits || self.action.is_none());
        let unparsed = oversized && processor != Some(BodyProcessor::Multipart);
        let outcome = if unparsed { Outcome::Unflagged } else { self.parse(variables) };

        // A multipart error takes the place of the complaint about size.
        let too_long = over_no_files_limit && !matches!(outcome, Outcome::Failed(_));
        let cut = over_limit || self.progress.truncated;
        variables.set_flag(Variable::InboundDataError, cut || too_long);

        let mut refusal = self.take_refusal();
        match outcome {
            Outcome::Failed(cause) => {
                variables.set_flag(Variable::ReqbodyError, true);
                variables.set_flag(Variable::ReqbodyProcessorError, true);
                refusal = refusal.or(cause);
            }
            _ if oversized => {
                variables.set_flag(Variable::ReqbodyError, true);
                let message = b"Request body excluding files is bigger than the maximum expected.";
                variables.set(Variable::ReqbodyErrorMsg, message);
            }
            Outcome::Parsed => {
                variables.set_flag(Variable::ReqbodyError, false);
                variables.set_flag(Variable::ReqbodyProcessorError, false);
            }
            Outcome::Unflagged => {}
        }
        if length > 0 {
            variables.set_number(Variable::RequestBodyLength, length);
        }
        variables.set_full_request(&self.text, length);

        let too_large = (oversized && !self.stock_limits).then(|| self.no_files_refusal());
        too_large.or(refusal).or_else(|| variables.take_argument_refusal())
    }

    fn parse(&mut self, variables: &mut Variables) -> Outcome {
        let truncated = self.progress.truncated && !self.stock_limits;
        let Some(processor) = self.progress.processor else { return Outcome::Parsed };
        match processor {
            BodyProcessor::UrlEncoded => {
                self.form.parse(&self.text, Variable::ArgsPost, variables);
                Outcome::Unflagged
            }
            BodyProcessor::Json if self.text.is_empty() => Outcome::Parsed,
            BodyProcessor::Json => match self.json.parse(&self.text, truncated, variables) {
                Ok(()) => Outcome::Parsed,
                Err(error) => fail(variables, |out| error.describe(out), self.json.refusal(error)),
            },
            BodyProcessor::Xml => match self.xml.parse(&self.text, truncated) {
                Ok(()) => Outcome::Parsed,
                Err(error) => fail(variables, xml::Error::describe, error.refusal()),
            },
            BodyProcessor::Multipart => match self.multipart.end(truncated, variables) {
                Ok(()) => Outcome::Parsed,
                Err(multipart::Error { message, overspent }) => {
                    let describe = |out: &mut Vec<u8>| {
                        out.extend_from_slice(b"Multipart parsing error: Multipart: ");
                        out.extend_from_slice(message);
                    };
                    let refusal = overspent.then(|| Overspent.refusal("the multipart headers"));
                    fail(variables, describe, refusal)
                }
            },
        }
    }

    /// Accounts for an origin that ignores `Content-Encoding` and parses the bytes as `sent`.
    /// The form parsers skip noise, so an attack can be hidden in a stream that decompresses to
    /// something else. Returns whether all that such an origin would find is inspected.
    pub fn read_compressed(&mut self, sent: &[u8], whole: bool, variables: &mut Variables) -> bool {
        match self.progress.processor {
            Some(BodyProcessor::UrlEncoded) => {
                self.form.parse_compressed(sent, variables);
                whole
            }
            Some(BodyProcessor::Multipart) => {
                whole && self.multipart.read_compressed(&self.content_type, sent, variables)
            }
            _ => true,
        }
    }
}

/// What a processor made of the body.
enum Outcome {
    Parsed,
    /// The error flags stay unset, which is how libmodsecurity leaves them for a form.
    Unflagged,
    /// With the refusal, if the cause is a limit.
    Failed(Option<Refusal>),
}

fn fail(
    variables: &mut Variables,
    describe: impl Fn(&mut Vec<u8>),
    refusal: Option<Refusal>,
) -> Outcome {
    variables.set_with(Variable::ReqbodyErrorMsg, &describe);
    variables.set_with(Variable::ReqbodyProcessorErrorMsg, &describe);
    Outcome::Failed(refusal)
}
