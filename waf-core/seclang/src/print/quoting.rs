//! Words, templates and targets, with the quotes and escapes that each needs.

use crate::{Key, Located, Piece, Selection, Target, TargetMode, Template};

/// `bytes` with a backslash before each of `quotes`.
pub fn escaped(bytes: &[u8], quotes: &[u8]) -> Vec<u8> {
    let each = |&byte| quotes.contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    bytes.iter().flat_map(each).collect()
}

pub fn quoted(bytes: &[u8]) -> Vec<u8> {
    [b"\"", &escaped(bytes, b"\"")[..], b"\""].concat()
}

/// A directive's argument, in quotes only if it needs them.
pub fn word(bytes: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'#\\".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) { bytes.to_vec() } else { quoted(bytes) }
}

pub fn template(template: &Template, quotes: &[u8]) -> Vec<u8> {
    let piece = |(index, piece): (usize, &Piece)| match piece {
        // It follows a macro, which would take one `%` for a part of its end.
        Piece::Text(text) if index > 0 && text.starts_with(b"%") && !text.starts_with(b"%{") => {
            [b"%", &escaped(text, quotes)[..]].concat()
        }
        Piece::Text(text) => escaped(text, quotes),
        Piece::Macro(selected) => [b"%{", &selection(selected, b'.')[..], b"}"].concat(),
    };
    template.0.iter().enumerate().flat_map(piece).collect()
}

/// Whether an action's value is printed without quotes. That is kept for a value with `%` or `'`
/// in it, which libmodsecurity misreads inside quotes.
pub fn is_printed_bare(value: &Template) -> bool {
    let has = |bytes: &[u8]| {
        let is_in = |text: &[u8]| text.iter().any(|byte| bytes.contains(byte));
        value.0.iter().any(|piece| matches!(piece, Piece::Text(text) if is_in(text)))
    };
    let text = template(value, b"");
    has(b"%'") && !has(b",;\"\\") && text.trim_ascii() == text && !text.starts_with(b"'")
}

pub fn selection(selection: &Selection, separator: u8) -> Vec<u8> {
    let ends_key = |byte: &u8| byte.is_ascii_whitespace() || b"|,".contains(byte);
    let in_quotes = |key: &[u8]| [b"'", key, b"'"].concat();
    let key = match &selection.key {
        None => return selection.variable.name().into(),
        Some(Key::Pattern(pattern)) => {
            let key = [b"/", &pattern[..], b"/"].concat();
            let ends_early = key.windows(2).any(|pair| pair[0] == b'/' && ends_key(&pair[1]));
            let has_bar = key.contains(&b'|') && !key.contains(&b'\'');
            if ends_early || has_bar { in_quotes(&key) } else { key }
        }
        Some(Key::XPath(expression)) => match escaped(expression, b"\"") {
            key if key.iter().any(ends_key) => in_quotes(&key),
            key => key,
        },
        Some(Key::Name(name)) => match template(name, b"\"") {
            key if key.iter().any(ends_key) || matches!(key[..], [b'/' | b'\'', ..]) => {
                in_quotes(&template(name, b"\"'"))
            }
            key => key,
        },
    };
    [selection.variable.name().as_bytes(), &[separator], &key].concat()
}

pub fn targets(targets: &[Located<Target>]) -> Vec<u8> {
    let target = |Located { value, .. }: &Located<Target>| {
        let mark: &[u8] = match value.mode {
            TargetMode::Inspect => b"",
            TargetMode::Count => b"&",
            TargetMode::Exclude => b"!",
        };
        [mark, &selection(&value.selection, b':')].concat()
    };
    let list = targets.iter().map(target).collect::<Vec<_>>().join(&b'|');
    let is_one_word = !list.iter().any(|&byte| byte.is_ascii_whitespace() || byte == b'"');
    if is_one_word { list } else { [b"\"", &list[..], b"\""].concat() }
}
