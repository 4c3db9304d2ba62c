//! `multipart/form-data` bodies, parsed as they come. The content of files is only measured.
//!
//! libmodsecurity reads such a body through a buffer of [`LINE`] bytes. A longer line is taken in
//! pieces, of which only the first is searched for the boundary, and so it is here.

mod boundary;
mod disposition;
mod flags;
mod headers;

use std::collections::HashSet;

use memchr::memmem::{self, Finder};
use memchr::{memchr, memrchr};
use weir_seclang::Variable;

use self::flags::{Dashes, Flags};
use self::headers::Headers;
use super::limits::{self, Budget, Overspent};
use super::variables::Variables;
use crate::c_string::trim_start;
use crate::{Deviation, Deviations, Pairs, Settings};

const LINE: usize = 4096;

/// The last thing that was wrong with a body.
pub struct Error<'a> {
    /// In libmodsecurity's words.
    pub message: &'a [u8],
    /// Whether parsing stopped because its [`Budget`] ran out.
    pub overspent: bool,
}

/// What has been found amiss so far.
struct Report {
    flags: Flags,
    /// The last complaint; empty if there was none.
    message: Vec<u8>,
    budget: Budget,
}

impl Report {
    fn complain(&mut self, message: &str) {
        self.complain_of(message, b"");
    }

    fn complain_of(&mut self, message: &str, subject: &[u8]) {
        message.as_bytes().clone_into(&mut self.message);
        self.message.extend_from_slice(subject);
    }
}

/// Where in the body the parser is.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
enum Place {
    /// The `Content-Type` gave no boundary, so nothing is parsed.
    #[default]
    Nowhere,
    Preamble,
    Headers,
    Field,
    File,
    Epilogue,
}

#[derive(Default)]
struct Progress {
    place: Place,
    has_data: bool,
    overspent: bool,
    /// Whether the next piece continues a line longer than [`LINE`].
    mid_line: bool,
    /// Whether the last line ended with a bare LF.
    after_lf: bool,
    no_files_length: u64,
    no_files_room: u64,
    /// Whether the part has had a line of content. Without one, no boundary ends it.
    has_content: bool,
    /// The length of the part's content so far, and of the line break at its end, which belongs
    /// to the content only if more follows.
    content_length: u64,
    line_break: usize,
    files_length: u64,
}

/// A parser that takes a body in chunks split anywhere.
pub struct Multipart {
    undone: Deviations,
    fresh_budget: Budget,
    dashes: Finder<'static>,
    /// Two dashes and the boundary.
    delimiter: Vec<u8>,
    /// The start of a line that is split between chunks.
    pending: Vec<u8>,
    headers: Headers,
    /// The current field's value.
    value: Vec<u8>,
    /// The finished parts. They become variables only if the body ends properly.
    fields: Pairs,
    files: Pairs,
    file_sizes: Vec<u64>,
    report: Report,
    progress: Progress,
}

impl Multipart {
    pub fn new(settings: &Settings) -> Self {
        let budget = Budget::new(settings);
        Self {
            undone: settings.undone,
            fresh_budget: budget,
            dashes: Finder::new(b"--"),
            delimiter: Vec::new(),
            pending: Vec::new(),
            headers: Headers::default(),
            value: Vec::new(),
            fields: Pairs::default(),
            files: Pairs::default(),
            file_sizes: Vec::new(),
            report: Report { flags: Flags::default(), message: Vec::new(), budget },
            progress: Progress::default(),
        }
    }

    pub fn reset(&mut self) {
        [&mut self.delimiter, &mut self.pending, &mut self.value, &mut self.report.message]
            .into_iter()
            .for_each(limits::recycle);
        self.headers.clear();
        self.fields.reset();
        self.files.reset();
        limits::recycle(&mut self.file_sizes);
        self.report.flags = Flags::default();
        self.report.budget = self.fresh_budget;
        self.progress = Progress::default();
    }

    /// Starts a body, which is read until its headers and fields come to over `no_files_room`.
    pub fn begin(&mut self, content_type: &[u8], no_files_room: u64) {
        self.progress.no_files_room = no_files_room;
        match boundary::find(content_type, &mut self.report.flags) {
            Ok([]) if self.undone.contains(Deviation::EmptyBoundary) => {}
            Ok([]) => self.abort(boundary::EMPTY),
            Ok(boundary) => {
                self.delimiter.extend_from_slice(b"--");
                self.delimiter.extend_from_slice(boundary);
                self.progress.place = Place::Preamble;
            }
            Err(message) => self.abort(message),
        }
    }

    /// What counts against `SecRequestBodyNoFilesLimit`.
    pub fn no_files_length(&self) -> u64 {
        self.progress.no_files_length
    }

    /// Reads `chunk`, and returns how much of it there was room for.
    pub fn push(&mut self, chunk: &[u8], variables: &mut Variables) -> usize {
        self.progress.has_data |= !chunk.is_empty();
        let mut pending = std::mem::take(&mut self.pending);
        let mut rest = chunk;
        while !rest.is_empty() && !self.is_full() {
            if self.report.flags.aborted
                || matches!(self.progress.place, Place::Nowhere | Place::Epilogue)
            {
                self.report.flags.data_after |= self.progress.place == Place::Epilogue;
                rest = &[];
                break;
            }
            if self.progress.place == Place::File && !self.progress.mid_line && pending.is_empty() {
                rest = self.skip_file_lines(rest);
            }
            let Some(length) = piece_length(rest, LINE - pending.len()) else {
                pending.extend_from_slice(std::mem::take(&mut rest));
                break;
            };
            let mut piece;
            (piece, rest) = rest.split_at(length);
            if !pending.is_empty() {
                pending.extend_from_slice(piece);
                piece = &pending;
            }
            if self.read_piece(piece, variables).is_err() {
                self.overspend();
            }
            pending.clear();
        }
        self.pending = pending;
        chunk.len() - rest.len()
    }

    /// Ends the body and fills the variables. If it is `truncated`, ending early is no error.
    pub fn end(&mut self, truncated: bool, variables: &mut Variables) -> Result<(), Error<'_>> {
        let open = !matches!(self.progress.place, Place::Nowhere | Place::Epilogue);
        if open && self.progress.has_data {
            if !self.report.flags.aborted && self.close(truncated, variables).is_err() {
                self.overspend();
            }
            match self.progress.place {
                Place::Epilogue => {}
                Place::Preamble => self.report.complain("No boundaries found in payload."),
                _ => self.report.complain("Final boundary missing."),
            }
        }
        self.report.flags.publish(variables);
        if self.progress.place == Place::Epilogue {
            self.publish_parts(variables);
        }
        match &self.report.message[..] {
            [] => Ok(()),
            message => Err(Error { message, overspent: self.progress.overspent }),
        }
    }

    /// After a decompressed body, adds the further parts that can be made out in it as it was
    /// `sent`, and tells whether all of those could be read. An honest stream shows parts too,
    /// where it stores data as it is, but they are known already.
    pub fn read_compressed(
        &mut self,
        content_type: &[u8],
        sent: &[u8],
        out: &mut Variables,
    ) -> bool {
        let length = self.delimiter.len();
        let starts_a_part =
            |&at: &usize| sent[..at].ends_with(b"\n") && !sent[at + length..].starts_with(b"--");
        let parts = memmem::find_iter(sent, &self.delimiter).filter(starts_a_part).count();
        if length == 0 || parts == 0 {
            return true;
        }
        let known = [&mut self.fields, &mut self.files].map(std::mem::take);
        self.reset();
        self.begin(content_type, u64::MAX);
        self.push(sent, out);
        if self.progress.place != Place::Epilogue && !self.report.flags.aborted {
            _ = self.close(true, out);
        }
        let [fields, files] = known.each_ref().map(|known| known.iter().collect::<HashSet<_>>());
        for (name, value) in self.fields.iter().filter(|field| !fields.contains(field)) {
            out.push(Variable::Args, name, value);
            out.push(Variable::ArgsPost, name, value);
        }
        for (name, filename) in self.files.iter().filter(|file| !files.contains(file)) {
            out.push(Variable::Files, name, filename);
        }
        self.fields.len() + self.files.len() >= parts
    }

    fn is_full(&self) -> bool {
        self.progress.no_files_length > self.progress.no_files_room
    }

    fn abort(&mut self, message: &str) {
        self.report.flags.aborted = true;
        self.report.complain(message);
    }

    fn overspend(&mut self) {
        self.progress.overspent = true;
        self.abort("Part headers too large.");
    }

    /// Counts the whole lines of a file that come before the next `--`, and returns the rest.
    ///
    /// A line without two dashes in a row is neither a boundary nor like one, so read by itself
    /// it would only be counted too.
    fn skip_file_lines<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let plain = &bytes[..self.dashes.find(bytes).unwrap_or(bytes.len())];
        let Some(last) = memrchr(b'\n', plain) else { return bytes };
        let (lines, rest) = bytes.split_at(last + 1);
        self.read_content(lines);
        self.progress.after_lf = self.progress.line_break == 1;
        rest
    }

    /// Reads a line, or a buffer's worth of a longer one.
    fn read_piece(&mut self, piece: &[u8], variables: &mut Variables) -> Result<(), Overspent> {
        if self.progress.mid_line || !self.read_boundary(piece, variables)? {
            match self.progress.place {
                Place::Headers => self.read_header(piece, variables)?,
                Place::Field | Place::File => self.read_content(piece),
                _ => self.report.flags.data_before = true,
            }
        }
        self.progress.mid_line = !piece.ends_with(b"\n");
        self.progress.after_lf = !self.progress.mid_line && !piece.ends_with(b"\r\n");
        Ok(())
    }

    /// Acts on a boundary, be it a malformed one, and tells whether `line` was one.
    fn read_boundary(&mut self, line: &[u8], variables: &mut Variables) -> Result<bool, Overspent> {
        let flags = &mut self.report.flags;
        if !matches!(line, [b'-', b'-', 1..=255, 1..=255, ..]) {
            if memmem::find(line, &self.delimiter).is_some() {
                flags.last_dashes = Dashes::Lookalike;
            }
            return Ok(false);
        }
        let Some(end) = line.strip_prefix(&self.delimiter[..]) else {
            let (boundary, after_dashes) = (&self.delimiter[2..], &line[2..]);
            let quoted = after_dashes.strip_prefix(b"\"").filter(|_| flags.boundary_quoted);
            let disguised = quoted.unwrap_or(trim_start(after_dashes)).starts_with(boundary);
            if disguised {
                flags.aborted = true;
            } else {
                flags.last_dashes = Dashes::Lookalike;
            }
            return Ok(disguised);
        };

        flags.lf_line |= self.progress.after_lf;
        if self.progress.place != Place::Preamble {
            if !self.progress.has_content {
                flags.invalid_part = true;
                return Ok(false);
            }
            flags.last_dashes = Dashes::Boundary;
        }
        let (next, end) = match end.strip_prefix(b"--") {
            Some(end) => (Place::Epilogue, end),
            None => (Place::Headers, end),
        };
        match end {
            b"\r\n" => flags.crlf_line = true,
            b"\n" => flags.lf_line = true,
            _ => {
                flags.aborted = true;
                return Ok(true);
            }
        }
        self.finish_part(next, variables)?;
        Ok(true)
    }

    fn read_header(&mut self, line: &[u8], variables: &mut Variables) -> Result<(), Overspent> {
        if line.len() == LINE || !line.ends_with(b"\n") {
            self.report.flags.aborted = true;
            return Ok(());
        }
        if memchr(0, line).is_some() {
            self.report.complain("Nul byte in part headers.");
            return Ok(());
        }
        self.progress.no_files_length += line.len() as u64;
        self.report.budget.earn(line.len());
        let flags = &mut self.report.flags;
        *if line.ends_with(b"\r\n") { &mut flags.crlf_line } else { &mut flags.lf_line } = true;
        if self.headers.read(line, self.undone, &mut self.report, variables)? {
            let is_file = !self.headers.disposition.filename.is_empty();
            self.progress.place = if is_file { Place::File } else { Place::Field };
        }
        Ok(())
    }

    fn read_content(&mut self, bytes: &[u8]) {
        let progress = &mut self.progress;
        let text = without_line_end(bytes);
        if progress.place == Place::Field {
            progress.no_files_length += (progress.line_break + text.len()) as u64;
            if !self.undone.contains(Deviation::MultipartLineBreaks) {
                self.value.extend_from_slice(&b"\r\n"[2 - progress.line_break..]);
            }
            self.value.extend_from_slice(text);
        }
        progress.has_content = true;
        progress.content_length += (progress.line_break + text.len()) as u64;
        progress.line_break = bytes.len() - text.len();
    }

    fn finish_part(&mut self, next: Place, variables: &mut Variables) -> Result<(), Overspent> {
        self.headers.publish(&mut self.report, variables)?;
        let progress = &mut self.progress;
        let disposition = &self.headers.disposition;
        if progress.place == Place::File {
            self.files.push(&disposition.name, &disposition.filename);
            self.file_sizes.push(progress.content_length);
            progress.files_length += progress.content_length;
        } else if !disposition.name.is_empty() {
            self.fields.push(&disposition.name, &self.value);
        }
        self.headers.clear();
        self.value.clear();
        (progress.has_content, progress.content_length, progress.line_break) = (false, 0, 0);
        progress.place = next;
        Ok(())
    }

    /// Deals with the unfinished line at the end of a body that has had no final boundary.
    fn close(&mut self, truncated: bool, variables: &mut Variables) -> Result<(), Overspent> {
        let pending = std::mem::take(&mut self.pending);
        let is_final = !self.progress.mid_line
            && self.progress.place != Place::Preamble
            && pending.strip_prefix(&self.delimiter[..]) == Some(b"--");
        let mut result = Ok(());
        if is_final {
            self.report.flags.lf_line |= self.progress.after_lf;
            self.report.flags.invalid_part |= !self.progress.has_content;
        } else if truncated {
            result = self.read_cut_line(&pending, variables);
        }
        self.pending = pending;
        result?;
        if is_final || truncated { self.finish_part(Place::Epilogue, variables) } else { Ok(()) }
    }

    /// Takes what can be had from the line in which a limit fell, and blames nothing on the cut.
    fn read_cut_line(&mut self, line: &[u8], variables: &mut Variables) -> Result<(), Overspent> {
        let may_be_boundary = !self.progress.mid_line
            && match line.strip_prefix(&self.delimiter[..]) {
                Some(end) => matches!(end, b"" | b"\r" | b"-" | b"--" | b"--\r"),
                None => self.delimiter.starts_with(line),
            };
        match self.progress.place {
            Place::Headers => self.headers.finish_line(),
            _ if may_be_boundary || line.is_empty() => {}
            _ => self.read_piece(line.strip_suffix(b"\r").unwrap_or(line), variables)?,
        }
        Ok(())
    }

    /// The fields count neither against `SecArgumentsLimit` nor in `ARGS_COMBINED_SIZE`.
    fn publish_parts(&self, variables: &mut Variables) {
        for (name, value) in self.fields.iter() {
            variables.push(Variable::Args, name, value);
            variables.push(Variable::ArgsPost, name, value);
        }
        for ((name, filename), &size) in self.files.iter().zip(&self.file_sizes) {
            variables.push(Variable::Files, name, filename);
            variables.push(Variable::FilesSizes, name, itoa::Buffer::new().format(size).as_bytes());
        }
        if !self.files.is_empty() {
            variables.set_number(Variable::FilesCombinedSize, self.progress.files_length);
        }
    }
}

/// How much of `bytes` completes a piece that has `room` left, if they complete it.
fn piece_length(bytes: &[u8], room: usize) -> Option<usize> {
    if let Some(at) = memchr(b'\n', &bytes[..bytes.len().min(room)]) {
        return Some(at + 1);
    }
    // A CR in the last place goes to the next piece, so that a CRLF is never split.
    bytes.get(room - 1).map(|&last| if last == b'\r' { room - 1 } else { room })
}

fn without_line_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line))
}
