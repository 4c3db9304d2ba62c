//! Targets whose keys hold what ends a key in the library.

use weir_seclang::{Key, Located, Target};

use super::operator::{literal_pattern, with_hex};
use super::{Result, inexpressible};

pub fn list(targets: &[Located<Target>]) -> Result<Vec<Located<Target>>> {
    let mut targets = targets.to_vec();
    let mut alternations = 0;
    for Located { value, at } in &mut targets {
        let key = &mut value.selection.key;
        match key {
            Some(Key::Name(name)) => {
                if let Some(name) = name.as_text().filter(|name| is_misread(name)) {
                    *key =
                        Some(Key::Pattern([br"\A", &literal_pattern(name)[..], br"\z"].concat()));
                }
            }
            Some(Key::Pattern(pattern)) => {
                *pattern = with_hex(pattern, |rest| b" \t=\"'/".contains(&rest[0]));
                // A pattern with `|` needs quotes, and the library reads on to the last of them.
                alternations += usize::from(pattern.contains(&b'|'));
                if alternations > 1 {
                    return Err(inexpressible(at, "a rule's second key pattern with `|` in it"));
                }
            }
            Some(Key::XPath(expression)) if expression.iter().any(ends_key) => {
                return Err(inexpressible(at, "an XPath with a space, comma, `|` or `\"` in it"));
            }
            Some(Key::XPath(_)) | None => {}
        }
    }
    Ok(targets)
}

fn ends_key(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b"\"|,}".contains(byte)
}

fn is_misread(name: &[u8]) -> bool {
    name.iter().any(ends_key) || matches!(name, [b'/' | b'\'', ..])
}
