//! Overwrites the secrets in a request with `x`, and leaves every other byte where it is.
//!
//! The scanners are hand-written because the requests of interest are the malformed ones, which a
//! parser would refuse or tidy. Where they are in doubt, they mask.

use memchr::memmem;
use percent_encoding::percent_decode;

/// A field or header is secret if its name contains one of these.
const SECRET_WORDS: &[&str] = &[
    "assertion",
    "auth",
    "bearer",
    "card",
    "code",
    "cookie",
    "cred",
    "csrf",
    "cvc",
    "cvv",
    "iban",
    "jwt",
    "key",
    "nonce",
    "otp",
    "pass",
    "pin",
    "private",
    "pw",
    "saml",
    "secret",
    "sess",
    "sid",
    "sig",
    "ssn",
    "ticket",
    "token",
    "xsrf",
];
/// A word with a digit and this many letters and digits in all is taken for a token.
const SHORTEST_TOKEN: usize = 16;

/// Masks a URI, with or without its query.
pub fn uri(uri: &mut [u8]) {
    // A user and password stand before the host.
    if let Some(scheme) = memmem::find(uri, b"://").filter(|&at| !uri[..at].contains(&b'/')) {
        let rest = &mut uri[scheme + 3..];
        let authority = rest.split(|&byte| byte == b'/').next().unwrap_or_default();
        let end = memchr::memrchr(b'@', authority).unwrap_or(0);
        rest[..end].fill(b'x');
    }
    match memchr::memchr(b'?', uri) {
        Some(query) => {
            uri[..query].split_mut(|&byte| byte == b';').skip(1).for_each(form);
            form(&mut uri[query + 1..]);
        }
        None => uri.split_mut(|&byte| byte == b';').skip(1).for_each(form),
    }
    tokens(uri);
}

/// Masks a header's value.
pub fn header(name: &[u8], value: &mut [u8]) {
    match &name.to_ascii_lowercase()[..] {
        b"cookie" => {
            for cookie in value.split_mut(|&byte| byte == b';') {
                let start = memchr::memchr(b'=', cookie).map_or(0, |equals| equals + 1);
                cookie[start..].fill(b'x');
            }
            tokens(value);
        }
        b"accept-encoding" | b"content-length" => {}
        b"content-type" => tokens(value),
        _ if is_secret(name) => value.fill(b'x'),
        // Many hold an address, such as `Referer` and `Location`.
        _ => uri(value),
    }
}

/// A body that is not what its type says, or of any other type, is masked whole.
pub fn body(content_type: &[u8], body: &mut [u8]) {
    let kind = content_type.split(|&byte| byte == b';').next().unwrap_or_default();
    let kind = kind.trim_ascii().to_ascii_lowercase();
    let first = body.trim_ascii_start().first().copied();
    match (&kind[..], first) {
        (_, Some(b'{' | b'[')) if kind.ends_with(b"json") => json(body),
        (b"application/x-www-form-urlencoded", _) if !matches!(first, Some(b'{' | b'[' | b'<')) => {
            form(body);
        }
        (b"multipart/form-data", _) if body.starts_with(b"--") => multipart(body),
        _ => body.fill(b'x'),
    }
    tokens(body);
}

/// Masks whatever looks like a key or a session's id. Dashes stay, so that a multipart boundary
/// comes out the same in the header and in the body.
pub fn tokens(text: &mut [u8]) {
    for word in text.split_mut(|byte| !byte.is_ascii_alphanumeric() && !b"-_".contains(byte)) {
        let length = word.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
        if length >= SHORTEST_TOKEN && word.iter().any(u8::is_ascii_digit) {
            word.iter_mut().filter(|byte| **byte != b'-').for_each(|byte| *byte = b'x');
        }
    }
}

fn is_secret(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| memmem::find(&name, word.as_bytes()).is_some())
}

/// Whether a value has fields of its own, as JSON or an address does, and one may be secret.
fn holds_secret(value: &[u8]) -> bool {
    let name_ends = |byte: &u8| b"=:".contains(byte);
    value.iter().rposition(name_ends).is_some_and(|last| is_secret(&value[..last]))
}

fn form(fields: &mut [u8]) {
    let decoded = |text: &[u8]| percent_decode(text).collect::<Vec<_>>();
    for field in fields.split_mut(|&byte| byte == b'&') {
        let start = memchr::memchr(b'=', field).map_or(0, |equals| equals + 1);
        let (name, value) = field.split_at_mut(start);
        if is_secret(&decoded(name)) || holds_secret(&decoded(value)) {
            value.fill(b'x');
        }
    }
}

/// Masks each secret member's value, with all that is nested in it.
fn json(text: &mut [u8]) {
    let (mut at, mut depth, mut secret_depth) = (0, 0_usize, None);
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' => {
                let start = at;
                while text.get(at).is_some_and(|&byte| byte != b'"') {
                    at = text.len().min(at + if text[at] == b'\\' { 2 } else { 1 });
                }
                let (string, rest) = text[start..].split_at_mut(at - start);
                let is_name = rest.get(1..).is_some_and(|it| it.trim_ascii().starts_with(b":"));
                if secret_depth.is_some() || !is_name && holds_secret(string) {
                    string.fill(b'x');
                } else if is_name && (is_secret(string) || string.contains(&b'\\')) {
                    secret_depth = Some(depth);
                }
                at += 1;
            }
            b'{' | b'[' => depth += 1,
            b',' | b'}' | b']' => {
                secret_depth.take_if(|secret_depth| *secret_depth == depth);
                depth = depth.saturating_sub((byte != b',').into());
            }
            b':' | b' ' | b'\t' | b'\r' | b'\n' => {}
            // A number stays a number.
            _ if secret_depth.is_some() => text[at - 1] = b'1',
            b'0'..=b'9' | b'+' | b'-' | b'.' | b'E' => {}
            _ if b"truefalsenull".contains(&byte) => {}
            // This is not JSON, so there is no telling what is a name.
            _ => return text[at - 1..].fill(b'x'),
        }
    }
}

/// Masks files, and the parts with secret names. The first line is taken for the boundary.
fn multipart(body: &mut [u8]) {
    let boundary = body.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default().to_vec();
    let starts: Vec<_> = memmem::find_iter(body, &boundary).chain([body.len()]).collect();
    if starts.len() < 3 {
        return body.fill(b'x');
    }
    for bounds in starts.windows(2) {
        let part = &mut body[bounds[0] + boundary.len()..bounds[1]];
        if part.trim_ascii() == b"--" {
            continue;
        }
        let start = memmem::find(part, b"\r\n\r\n").map_or(0, |blank_line| blank_line + 4);
        let (head, content) = part.split_at_mut(start);
        let is_file = memmem::find(&head.to_ascii_lowercase(), b"filename").is_some();
        if head.is_empty() || is_file || is_secret(head) || holds_secret(content) {
            let end = content.strip_suffix(b"\r\n").unwrap_or(content).len();
            content[..end].fill(b'x');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In `marked`, what stands between `«` and `»` is to be masked, and nothing else.
    fn check(marked: &str, mask: impl Fn(&mut [u8])) {
        let pieces = || marked.split(['«', '»']);
        let hide = |(index, piece): (usize, &str)| match index % 2 {
            0 => piece.to_owned(),
            _ => "x".repeat(piece.len()),
        };
        let plain = pieces().collect::<String>().into_bytes();
        let mut masked = plain.clone();
        mask(&mut masked);
        assert_eq!(
            str::from_utf8(&masked).unwrap(),
            pieces().enumerate().map(hide).collect::<String>()
        );
        (0..plain.len()).for_each(|cut| mask(&mut plain[..cut].to_vec()));
    }

    #[test]
    fn heads() {
        check("/author;jsessionid=«a1»?q=<script>&P%61ssword=«a?b;c»&next=«/%3Ftoken%3Da»", uri);
        check("/reset/«0123456789abcdef0123»/internationalisation", uri);
        check("a=«1»; b=«c=d»;« bare»", |value| header(b"Cookie", value));
        check("«Basic YTpi»", |value| header(b"Proxy-Authorization", value));
        check("«a=1; Path=/»", |value| header(b"Set-Cookie", value));
        check("http://«me:it»@a.test/?api_key=«1»&q=2", |value| header(b"Referer", value));
    }

    #[test]
    fn bodies() {
        let typed = |kind: &'static str| move |text: &mut [u8]| body(kind.as_bytes(), text);
        let (form, json) = (typed("application/x-www-form-urlencoded"), typed("application/json"));
        check("user=me&pwd=«1»&data=«%7B%22token%22%3A1%7D»", form);
        check(r#"«{"a": "b=c", "password": "d&e"}»"#, form);
        check(r#"{"secret": {"«a»": ["«b\"}»", 1]}, "q": "' or 1", "p\u0077": "«c»"}"#, json);
        check(r#"{"a": true, «'password': 'b'}»"#, json);
        check("«<password>a</password>»", typed("text/xml"));
        let part =
            |head, content| format!("--b\r\nContent-Disposition: {head}\r\n\r\n{content}\r\n");
        let parts = [("name=q", "<b>"), ("name=pass", "«a\r\nb»"), ("name=f; filename=g", "«h»")];
        let parts = parts.map(|(head, content)| part(head, content)).concat() + "--b--\r\n";
        check(&parts, typed("multipart/form-data; boundary=b"));

        let mut number = *br#"{"pin":2468,"n":2}"#;
        json(&mut number);
        assert_eq!(&number, br#"{"pin":1111,"n":2}"#);
    }
}
