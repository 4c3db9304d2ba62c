//! The `MULTIPART_*` variables that tell how a body strays from the standard.

use weir_seclang::Variable;

use crate::input::variables::Variables;

#[derive(Debug, Default)]
pub struct Flags {
    /// Parsing could not start or go on. A bad part header does not set this.
    pub aborted: bool,
    pub boundary_quoted: bool,
    pub boundary_whitespace: bool,
    pub crlf_line: bool,
    pub data_after: bool,
    pub data_before: bool,
    pub header_folding: bool,
    pub invalid_header_folding: bool,
    pub invalid_part: bool,
    pub invalid_quoting: bool,
    pub lf_line: bool,
    pub missing_semicolon: bool,
    pub last_dashes: Dashes,
}

/// What the last line that looked like a boundary was: `MULTIPART_UNMATCHED_BOUNDARY`.
#[derive(Clone, Copy, Debug, Default)]
pub enum Dashes {
    /// There was none, or only the first boundary.
    #[default]
    None = 0,
    Lookalike = 1,
    Boundary = 2,
}

impl Flags {
    pub fn publish(&self, variables: &mut Variables) {
        let strict = [
            (Variable::MultipartBoundaryQuoted, self.boundary_quoted),
            (Variable::MultipartBoundaryWhitespace, self.boundary_whitespace),
            (Variable::MultipartDataAfter, self.data_after),
            (Variable::MultipartDataBefore, self.data_before),
            (Variable::MultipartHeaderFolding, self.header_folding),
            (Variable::MultipartInvalidHeaderFolding, self.invalid_header_folding),
            (Variable::MultipartInvalidPart, self.invalid_part),
            (Variable::MultipartInvalidQuoting, self.invalid_quoting),
            (Variable::MultipartLfLine, self.lf_line),
            (Variable::MultipartMissingSemicolon, self.missing_semicolon),
        ];
        for (variable, flag) in strict {
            variables.set_flag(variable, flag);
        }
        let any = self.aborted || strict.iter().any(|&(_, flag)| flag);
        variables.set_flag(Variable::MultipartStrictError, any);
        variables.set_flag(Variable::MultipartCrlfLfLines, self.crlf_line && self.lf_line);
        variables.set_number(Variable::MultipartUnmatchedBoundary, self.last_dashes as u8);
    }
}
