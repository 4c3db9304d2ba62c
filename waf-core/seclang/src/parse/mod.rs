//! From logical lines to the syntax tree.

mod action;
mod directive;
mod operator;
mod setting;
mod target;
mod text;

use std::path::Path;

use crate::lines::{decode, logical_lines};
use crate::{Diagnostic, Document};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Parses the content of one file, which is named `file` in diagnostics. Includes are not followed.
pub fn parse(bytes: &[u8], file: &Path) -> Result<Document> {
    let mut document = Document { file: file.into(), ..Document::default() };
    for line in logical_lines(&decode(bytes), file) {
        if let Some((name, arguments)) = text::Text::whole(&line).words()?.split_first() {
            let directive = directive::parse(*name, arguments, &mut document.warnings)?;
            document.directives.push(name.locate(directive));
        }
    }
    Ok(document)
}
