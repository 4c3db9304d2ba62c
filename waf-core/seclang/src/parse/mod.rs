//! From logical lines to the syntax tree.

mod action;
mod directive;
mod operator;
mod setting;
mod target;
mod text;

use std::path::Path;

use crate::lines::{decode, logical_lines};
use crate::{Diagnostic, Directive, Document};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Parses the content of one file, which is named `file` in diagnostics. Includes are not followed.
pub fn parse(bytes: &[u8], file: &Path) -> Result<Document> {
    let mut document = Document { file: file.into(), ..Document::default() };
    for line in logical_lines(&decode(bytes), file) {
        let (words, unclosed) = text::Text::whole(&line).words()?;
        let Some((name, arguments)) = words.split_first() else { continue };
        let directive = directive::parse(*name, arguments, &mut document.warnings);
        if let Some(unclosed) = unclosed {
            // In libmodsecurity, the end of the line closes a list of actions too.
            match &directive {
                Ok(Directive::Rule { actions, .. } | Directive::Action(actions))
                    if !actions.is_empty() =>
                {
                    document.warnings.push(unclosed)
                }
                _ => return Err(unclosed),
            }
        }
        document.directives.push(name.locate(directive?));
    }
    Ok(document)
}
