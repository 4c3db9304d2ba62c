//! The variables of the response.

use weir_seclang::Variable;

use super::limits::{self, fitting};
use super::text::cut;
use super::variables::Variables;
use crate::{Deviation, LimitAction, Refusal, Response, Settings};

/// Fills the variables of the head, and returns the media type.
pub fn read_head<'a>(response: &Response<'a>, variables: &mut Variables) -> &'a [u8] {
    variables.set_number(Variable::ResponseStatus, response.status);
    // With a space, as ModSecurity's nginx connector has it.
    variables.set_with(Variable::ResponseProtocol, |out| {
        out.extend_from_slice(b"HTTP ");
        out.extend_from_slice(response.version);
    });
    let mut media_type = &[][..];
    for &(name, value) in response.headers {
        variables.push(Variable::ResponseHeaders, name, value);
        if name.eq_ignore_ascii_case(b"content-type") {
            media_type = cut(value, b';').0;
        }
    }
    variables.set(Variable::ResponseContentType, media_type);
    media_type
}

/// Collects a response body up to its limit.
pub struct ResponseBody {
    limit: u64,
    rejects: bool,
    /// Whether a chunk that passes the limit is skipped whole, as libmodsecurity does.
    skips_chunks: bool,
    /// Whether a rule reads the text.
    keeps: bool,
    /// Whether a rule or the limit depends on the body at all.
    matters: bool,
    text: Vec<u8>,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    inspected: bool,
    length: u64,
    over_limit: bool,
    ended: bool,
}

impl ResponseBody {
    pub fn new(settings: &Settings, variables: &Variables) -> Self {
        let undone = settings.undone.contains(Deviation::BodyLimit);
        let action = settings.response_body.action;
        let size = settings.response_body.size.filter(|&size| size > 0);
        // Only a limit that the operator chose is a reason to refuse the origin's own answer.
        let rejects = size.is_some() && action == Some(LimitAction::Reject);
        let keeps = variables.wants(Variable::ResponseBody);
        let measures = variables.wants(Variable::ResponseContentLength)
            || variables.wants(Variable::OutboundDataError);
        Self {
            limit: size.unwrap_or(if undone { u64::MAX } else { limits::RESPONSE_BODY }),
            rejects,
            skips_chunks: undone && action != Some(LimitAction::ProcessPartial),
            keeps,
            matters: keeps || measures || rejects,
            text: Vec::new(),
            progress: Progress::default(),
        }
    }

    pub fn reset(&mut self) {
        limits::recycle(&mut self.text);
        self.progress = Progress::default();
    }

    pub fn begin(&mut self, inspected: bool) {
        self.progress.inspected = inspected;
    }

    pub fn is_inspected(&self) -> bool {
        self.progress.inspected
    }

    pub fn wants_more(&self) -> bool {
        let Progress { inspected, over_limit, ended, .. } = self.progress;
        inspected && self.matters && !ended && (!over_limit || self.skips_chunks)
    }

    pub fn text(&self) -> &[u8] {
        if self.progress.ended { &self.text } else { &[] }
    }

    pub fn push(&mut self, chunk: &[u8], variables: &mut Variables) -> Option<Refusal> {
        if !self.wants_more() {
            return None;
        }
        let start = fitting(chunk, self.limit - self.progress.length);
        let fits = start.len() == chunk.len();
        if fits || !self.skips_chunks {
            self.progress.length += start.len() as u64;
            if self.keeps {
                self.text.extend_from_slice(start);
            }
        }
        if fits || std::mem::replace(&mut self.progress.over_limit, true) {
            return None;
        }
        variables.set_flag(Variable::OutboundDataError, true);
        self.rejects.then(|| Refusal {
            status: 403,
            cause: format!("the response body is over {} bytes (SecResponseBodyLimit)", self.limit),
        })
    }

    pub fn end(&mut self, variables: &mut Variables) {
        if self.progress.inspected {
            self.progress.ended = true;
            variables.set_flag(Variable::OutboundDataError, self.progress.over_limit);
            variables.set_number(Variable::ResponseContentLength, self.progress.length);
        }
    }
}
