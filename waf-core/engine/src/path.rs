//! The path of a request, as exclusions and rate limits compare it.
//!
//! Origins disagree about what a path means: one resolves `..` and another routes on it, one
//! decodes `%2f` and another drops `;x`. So a path has a normal form, for what must apply if it may
//! be meant; and it is *plain* if they all read it alike, for what may apply only if it is meant.

use std::str::FromStr;

/// What servers fold to a dot, slash, backslash, percent sign or semicolon.
const LOOKALIKES: [char; 15] = [
    '\u{37e}', '\u{2024}', '\u{2025}', '\u{2026}', '\u{2044}', '\u{2215}', '\u{2216}', '\u{fe30}',
    '\u{fe52}', '\u{fe68}', '\u{ff05}', '\u{ff0e}', '\u{ff0f}', '\u{ff1b}', '\u{ff3c}',
];

/// The path in a request target.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct RequestPath {
    /// Decoded, and without host, query, path parameters, repeated slashes and dot segments.
    pub normal: Vec<u8>,
    /// Whether no origin can take it for another path than `normal`.
    pub is_plain: bool,
}

impl RequestPath {
    /// Reads a request target as it was sent.
    pub fn of(uri: &[u8]) -> Self {
        let written = before(uri, b'?');
        let (decoded, has_plain_escapes) = decode(without_authority(before(written, b'#')));
        let is_plain = written.starts_with(b"/")
            && !written.contains(&b'#')
            && has_plain_escapes
            && str::from_utf8(&decoded).is_ok_and(is_plain);
        Self { normal: if is_plain { decoded } else { normalize(&decoded) }, is_plain }
    }
}

/// One path, or all that start with one.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct PathPattern {
    path: Vec<u8>,
    is_prefix: bool,
}

impl PathPattern {
    /// Whether an origin may take `path` for one of these.
    pub fn may_match(&self, path: &RequestPath) -> bool {
        if self.is_prefix { path.normal.starts_with(&self.path) } else { path.normal == self.path }
    }

    /// Whether every origin does.
    pub fn surely_matches(&self, path: &RequestPath) -> bool {
        path.is_plain && self.may_match(path)
    }
}

/// Reads `/login` or `/api/*`.
impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let written = text.strip_suffix('*').unwrap_or(text);
        let RequestPath { normal, is_plain } = RequestPath::of(written.as_bytes());
        let fault = match () {
            () if !written.starts_with('/') => "does not start with /",
            () if written.contains('*') => "has a * before its end",
            () if written.contains('?') => "has a query, and only paths are compared",
            () if written.ends_with(' ') => "ends with a space",
            () if !is_plain => {
                "can be read in several ways: leave out //, dot segments, ;, #, \\, control \
                 characters and needless % escapes"
            }
            () => return Ok(Self { path: normal, is_prefix: written.len() < text.len() }),
        };
        Err(format!("the path `{}` {fault}", text.escape_debug()))
    }
}

fn before(bytes: &[u8], end: u8) -> &[u8] {
    &bytes[..memchr::memchr(end, bytes).unwrap_or(bytes.len())]
}

fn without_authority(target: &[u8]) -> &[u8] {
    let scheme = before(target, b'/');
    match target[scheme.len()..].strip_prefix(b"//") {
        Some(rest) if scheme.ends_with(b":") => &rest[before(rest, b'/').len()..],
        _ => target,
    }
}

/// Also says whether each escape is whole and stands for what needs one. A router that does not
/// decode takes `/%61dmin` for another path than `/admin`.
fn decode(mut rest: &[u8]) -> (Vec<u8>, bool) {
    let (mut decoded, mut is_plain) = (Vec::with_capacity(rest.len()), true);
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    loop {
        let literal = before(rest, b'%');
        decoded.extend_from_slice(literal);
        let Some(escape) = rest.get(literal.len() + 1..) else { return (decoded, is_plain) };
        let digits = escape.first().and_then(digit).zip(escape.get(1).and_then(digit));
        let byte = digits.map_or(b'%', |(high, low)| (high << 4 | low) as u8);
        is_plain &= !byte.is_ascii_alphanumeric() && !b"-._/%?#".contains(&byte);
        decoded.push(byte);
        rest = &escape[if digits.is_some() { 2 } else { 0 }..];
    }
}

fn is_plain(decoded: &str) -> bool {
    let misleads = |it: char| it.is_control() || matches!(it, '\\' | ';');
    // Windows drops the dots and spaces at the end of a name.
    let is_name = |segment: &str| !segment.trim_matches(['.', ' ']).is_empty();
    !decoded.contains(misleads)
        && (decoded.is_ascii() || !decoded.contains(LOOKALIKES))
        && decoded.split_terminator('/').skip(1).all(is_name)
}

fn normalize(decoded: &[u8]) -> Vec<u8> {
    let (mut names, mut is_folder) = (Vec::new(), true);
    for segment in decoded.split(|byte| b"/\\".contains(byte)) {
        let segment = before(segment, b';');
        is_folder = matches!(segment, b"" | b"." | b"..");
        if segment == b".." {
            names.pop();
        } else if !is_folder {
            names.push(segment);
        }
    }
    names.extend(is_folder.then_some(&b""[..]));
    [&b"/"[..], &names.join(&b'/')].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(uri: &str) -> (String, bool) {
        let path = RequestPath::of(uri.as_bytes());
        (String::from_utf8_lossy(&path.normal).into(), path.is_plain)
    }

    #[test]
    fn ordinary_paths_are_plain() {
        for (uri, normal) in [
            ("/", "/"),
            ("/a/b.html?next=/../x;y#z", "/a/b.html"),
            ("/.well-known/a..b/", "/.well-known/a..b/"),
            ("/caf%C3%a9/a%20b/me%40home", "/café/a b/me@home"),
        ] {
            assert_eq!(read(uri), (normal.into(), true));
        }
    }

    #[test]
    fn a_path_with_several_readings_is_not() {
        for (uri, normal) in [
            ("/admin/../open", "/open"),
            ("/open/../admin", "/admin"),
            ("/open/%2e%2E/admin", "/admin"),
            ("/open/..;/admin", "/admin"),
            ("/open/..%2fadmin", "/admin"),
            (r"/open/..\admin", "/admin"),
            ("/open/..%5cadmin", "/admin"),
            ("/open/..%20/admin", "/open/.. /admin"),
            ("/open/%252e%252e/admin", "/open/%2e%2e/admin"),
            ("/open/%u002e%u002e/admin", "/open/%u002e%u002e/admin"),
            ("/open/..%c0%afadmin", "/open/..\u{fffd}\u{fffd}admin"),
            ("/open/..%ef%bc%8fadmin", "/open/..\u{ff0f}admin"),
            ("/open/.%09./admin", "/open/.\t./admin"),
            ("/open#/../admin", "/open"),
            ("/open;id=1", "/open"),
            ("/open/.", "/open/"),
            ("/open//", "/open/"),
            ("//open", "/open"),
            ("/%6fpen", "/open"),
            ("/open%", "/open%"),
            ("/..", "/"),
            ("http://host/open?q", "/open"),
            ("http://host", "/"),
            ("open", "/open"),
            ("", "/"),
        ] {
            assert_eq!(read(uri), (normal.into(), false), "{uri}");
        }
    }

    #[test]
    fn a_pattern_is_one_path_or_a_prefix() {
        let matches = |pattern: &str, uri: &str| {
            let (pattern, path) = (pattern.parse::<PathPattern>(), RequestPath::of(uri.as_bytes()));
            pattern.map(|pattern| (pattern.may_match(&path), pattern.surely_matches(&path)))
        };
        assert_eq!(matches("/café", "/caf%c3%a9?a"), Ok((true, true)));
        assert_eq!(matches("/a", "/a/"), Ok((false, false)));
        assert_eq!(matches("/a/*", "/a/b/c"), Ok((true, true)));
        assert_eq!(matches("/a/*", "/b/../a/c"), Ok((true, false)));
        assert_eq!(matches("/a%2A", "/ab"), Ok((false, false)));
        for wrong in ["", "*", "a", "/a/*/b", "/a?b", "/a/../b", "/a;b", "/a ", "/a\n"] {
            assert!(matches(wrong, "/").is_err(), "{wrong}");
        }
    }
}
