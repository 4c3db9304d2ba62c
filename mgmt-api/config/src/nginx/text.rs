//! The syntax of `nginx.conf`.

use std::fmt::{Display, Write};
use std::path::Path;

use crate::Invalid;

/// Directives inside the `http` block.
pub struct Text {
    text: String,
    depth: usize,
}

impl Text {
    pub fn new() -> Self {
        Self { text: String::new(), depth: 1 }
    }

    pub fn finish(self) -> String {
        self.text
    }

    fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "{}{line}", "    ".repeat(self.depth));
    }

    /// Starts a paragraph.
    pub fn heading(&mut self, comment: impl Display) {
        self.text.push('\n');
        self.line(format_args!("# {comment}"));
    }

    pub fn put(&mut self, directive: impl Display) {
        self.line(format_args!("{directive};"));
    }

    pub fn block<T>(&mut self, head: impl Display, body: impl FnOnce(&mut Self) -> T) -> T {
        self.line(format_args!("{head} {{"));
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        self.line("}");
        result
    }
}

/// `prefix` and `path` as one word. Inside quotes only the quote and the backslash are special.
/// `$` has no escape, so the word must go to a directive that takes no variables.
pub fn quote(prefix: &str, path: impl AsRef<Path>) -> Result<String, Invalid> {
    let text = path.as_ref().to_str().ok_or_else(|| unusable(path.as_ref(), "is not UTF-8"))?;
    Ok(format!("\"{prefix}{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// `path` as one word, for a directive that takes variables.
pub fn quote_constant(path: &Path) -> Result<String, Invalid> {
    let word = quote("", path)?;
    if word.contains('$') {
        Err(unusable(path, "has a `$`, which nginx expands"))
    } else {
        Ok(word)
    }
}

fn unusable(path: &Path, fault: &str) -> Invalid {
    Invalid::new("", format!("the path {} {fault}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word() {
        let word = quote("cache=", r#"/a b"; include \"#).unwrap();
        assert_eq!(word, r#""cache=/a b\"; include \\""#);
        assert!(quote_constant(Path::new("/keys/$host")).is_err());
    }
}
