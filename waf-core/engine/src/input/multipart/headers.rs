//! The headers of one part.

use memchr::{memchr, memmem};
use weir_seclang::Variable;

use super::disposition::Disposition;
use super::{LINE, Report, without_line_end};
use crate::c_string::is_space;
use crate::input::limits::{self, Overspent};
use crate::input::text::{is_blank, span};
use crate::input::variables::Variables;
use crate::{Deviation, Deviations, Pairs};

/// Reads header lines. A bad one is reported and skipped, and a bad set of them leaves the part
/// among its headers: the body goes on being read either way.
#[derive(Default)]
pub struct Headers {
    pub disposition: Disposition,
    /// The finished lines, each as its value.
    lines: Pairs,
    /// The names so far, kept only to drop repeated headers as libmodsecurity does.
    names: Pairs,
    /// The last header, which a folded line continues.
    name: Vec<u8>,
    value: Vec<u8>,
    /// That header as a line, until it is finished.
    line: Vec<u8>,
    /// The value of the first `Content-Disposition`.
    disposition_value: Vec<u8>,
    has_disposition: bool,
    last_is_disposition: bool,
}

impl Headers {
    pub fn clear(&mut self) {
        self.disposition.clear();
        self.lines.reset();
        self.names.reset();
        [&mut self.name, &mut self.value, &mut self.line, &mut self.disposition_value]
            .into_iter()
            .for_each(limits::recycle);
        self.has_disposition = false;
        self.last_is_disposition = false;
    }

    /// Reads a line that has no NUL, and tells whether the part's content comes next.
    pub fn read(
        &mut self,
        line: &[u8],
        undone: Deviations,
        report: &mut Report,
        variables: &mut Variables,
    ) -> Result<bool, Overspent> {
        if without_line_end(line).is_empty() {
            self.finish_line();
            report.budget.spend(self.disposition_value.len())?;
            return Ok(self.conclude(undone, report, variables));
        }
        if is_space(line[0]) {
            self.continue_header(line, report)?;
        } else {
            self.finish_line();
            self.start_header(line, undone, report);
        }
        Ok(false)
    }

    /// Adds the finished lines to `MULTIPART_PART_HEADERS`.
    pub fn publish(&self, report: &mut Report, variables: &mut Variables) -> Result<(), Overspent> {
        let name = &self.disposition.name;
        report.budget.spend(name.len().saturating_mul(self.lines.len()))?;
        for (_, line) in self.lines.iter() {
            variables.push(Variable::MultipartPartHeaders, name, line);
        }
        Ok(())
    }

    pub fn finish_line(&mut self) {
        if !self.line.is_empty() {
            self.lines.push(b"", &self.line);
            self.line.clear();
        }
    }

    fn start_header(&mut self, line: &[u8], undone: Deviations, report: &mut Report) {
        let Some(colon) = memchr(b':', line) else {
            return report.complain_of("Invalid part header (colon missing): ", line);
        };
        let name = &line[..colon];
        if name.is_empty() {
            return report.complain("Invalid part header (header name missing).");
        }
        if !name.iter().all(u8::is_ascii_graphic) && !undone.contains(Deviation::PartHeaderName) {
            return report.complain("Invalid part header (contains invalid character).");
        }
        if undone.contains(Deviation::RepeatedPartHeader) {
            if self.names.iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                return;
            }
            self.names.push(name, b"");
        }

        let value = chomp(span(&line[colon + 1..], is_blank).1);
        let is_disposition = name.eq_ignore_ascii_case(b"content-disposition");
        self.last_is_disposition = is_disposition && !self.has_disposition;
        if self.last_is_disposition {
            self.has_disposition = true;
            self.disposition_value.extend_from_slice(value);
        } else if is_disposition {
            report.complain("Duplicate part header: Content-Disposition.");
        }
        name.clone_into(&mut self.name);
        value.clone_into(&mut self.value);
        let keeps_end = undone.contains(Deviation::PartHeaderLineEnd);
        self.line.extend_from_slice(if keeps_end { line } else { without_line_end(line) });
    }

    fn continue_header(&mut self, line: &[u8], report: &mut Report) -> Result<(), Overspent> {
        report.flags.header_folding = true;
        report.flags.invalid_header_folding |= !is_blank(line[0]);
        if self.name.is_empty() {
            report.complain("Invalid part header (folding error).");
            return Ok(());
        }
        let (indent, more) = span(line, is_space);
        report.flags.invalid_header_folding |= !indent.iter().copied().all(is_blank);
        let start = self.value.len();
        self.value.push(b' ');
        self.value.extend_from_slice(chomp(more));
        if self.last_is_disposition {
            self.disposition_value.extend_from_slice(&self.value[start..]);
        }
        if self.value.len() > LINE {
            report.complain("Part header too long.");
            return Ok(());
        }
        report.budget.spend(self.name.len() + self.value.len())?;
        self.line.clone_from(&self.name);
        self.line.extend_from_slice(b": ");
        self.line.extend_from_slice(&self.value);
        Ok(())
    }

    /// Whether the headers name the part as they should.
    fn conclude(&mut self, undone: Deviations, report: &mut Report, out: &mut Variables) -> bool {
        let (header, disposition) = (&self.disposition_value, &mut self.disposition);
        if !self.has_disposition {
            report.complain("Part missing Content-Disposition header.");
        } else if let Err(fault) = disposition.parse(header, undone, &mut report.flags, out) {
            let mut number = itoa::Buffer::new();
            let number = number.format(fault as i8).as_bytes();
            report.complain_of("Invalid Content-Disposition header (", number);
            report.message.extend_from_slice(b"): ");
            report.message.extend_from_slice(header);
        } else if disposition.name.is_empty() {
            report.complain("Content-Disposition header missing name field.");
        } else if !disposition.filename.is_empty() && memmem::find(header, b"filename=").is_none() {
            report.complain("Invalid Content-Disposition header (filename).");
        } else {
            return true;
        }
        false
    }
}

/// `text` without the CRs and LFs at its end, unless that leaves nothing.
fn chomp(text: &[u8]) -> &[u8] {
    let last = text.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n'));
    last.map_or(text, |last| &text[..=last])
}
