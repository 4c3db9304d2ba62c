//! Masks the parts of a request that speak for themselves.

use std::ops::Range;

use crate::shown::Shown;
use crate::{Request, fields, names};

/// Makes text for people from a client's bytes, without the secrets in them.
#[derive(Clone, Debug, Default)]
pub struct Masker {
    more_names: Vec<String>,
}

impl Masker {
    /// A header or field is also secret if its name contains one of `more_names`, in any case.
    pub fn new(more_names: &[String]) -> Self {
        let names = more_names.iter().map(|name| name.trim().to_lowercase());
        Self { more_names: names.filter(|name| !name.is_empty()).collect() }
    }

    /// Finds the secrets in a request's head, so as to know them again in what rules say of it.
    pub fn request<'a>(&'a self, uri: &'a [u8], headers: &[(&'a [u8], &'a [u8])]) -> Request<'a> {
        Request::new(self, uri, headers)
    }

    /// A URI, with or without its query.
    pub fn uri(&self, uri: &[u8]) -> String {
        Shown::new(uri, &self.secrets_in_uri(uri), None).text
    }

    pub(crate) fn is_secret(&self, name: &[u8]) -> bool {
        names::is_secret(name, &self.more_names)
    }

    pub(crate) fn secrets_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        fields::secrets(text, |name| self.is_secret(name))
    }

    /// A parameter of the path, such as `;jsessionid=`, ends where the query starts.
    pub(crate) fn secrets_in_uri(&self, uri: &[u8]) -> Vec<Range<usize>> {
        let (path, query) = uri.split_at(memchr::memchr(b'?', uri).unwrap_or(uri.len()));
        let in_query = self.secrets_in(query).into_iter();
        let in_query = in_query.map(|it| it.start + path.len()..it.end + path.len());
        self.secrets_in(path).into_iter().chain(in_query).collect()
    }

    pub(crate) fn secrets_in_header(&self, name: &[u8], value: &[u8]) -> Vec<Range<usize>> {
        if name.eq_ignore_ascii_case(b"cookie") {
            return cookie_values(value);
        }
        match self.is_secret(name) {
            true => std::iter::once(0..value.len()).collect(),
            // Many hold an address, as `Referer` does.
            false => self.secrets_in_uri(value),
        }
    }
}

fn cookie_values(header: &[u8]) -> Vec<Range<usize>> {
    let mut start = 0;
    let value = |cookie: &[u8]| {
        // Without a name, the first `=` may be the padding of base64.
        let is_named = |&equals: &usize| cookie.get(equals + 1).is_some_and(|&next| next != b'=');
        let name = memchr::memchr(b'=', cookie).filter(is_named).map_or(0, |equals| equals + 1);
        let value = start + name..start + cookie.len();
        start = value.end + 1;
        value
    };
    header.split(|&byte| byte == b';').map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MASK;

    /// In `marked`, what stands between `«` and `»` is to be masked, and nothing else.
    fn check(marked: &str, find: impl Fn(&Masker, &[u8]) -> Vec<Range<usize>>) {
        let pieces = || marked.split(['«', '»']);
        let hide = |(index, piece)| {
            crate::visible(str::as_bytes(if index % 2 == 0 { piece } else { MASK }))
        };
        let mask = |text: &[u8]| Shown::new(text, &find(&Masker::default(), text), None).text;
        let plain = pieces().collect::<String>().into_bytes();
        assert_eq!(mask(&plain), pieces().enumerate().map(hide).collect::<String>());
        (0..plain.len()).for_each(|cut| drop((mask(&plain[..cut]), mask(&plain[cut..]))));
    }

    #[test]
    fn heads() {
        let uri = Masker::secrets_in_uri;
        check("/a;jsessionid=«a1»?author=<script>&P%61ssword=«a%26b?c;d»&postcode=1", uri);
        check("/?next=%2F%3Ftoken%3D«a%2526b»%26q%3D1&user%5Bpass%5D=«'or 1»&t=«eyJhb.eyJ.c»", uri);
        check("/?data=%7B%22pin%22%3A«12»%2C%22n%22%3A3%7D&pwd=&q=token", uri);
        let header = |name: &'static [u8]| {
            move |it: &Masker, value: &[u8]| it.secrets_in_header(name, value)
        };
        check("a=«1»; b=«c=d»;« YQ==»", header(b"Cookie"));
        check("«Basic YTpi»", header(b"Proxy-Authorization"));
        check("http://«me:it»@a.test/?api_key=«1»&q=2", header(b"Referer"));
    }

    #[test]
    fn bodies() {
        let any = Masker::secrets_in;
        check(r#"{"secret": «{"a": ["b\"}", 1]}», "q": "' or 1", "pw" : "«c\"d»"}"#, any);
        check(r#"{"inner": "{\"token\":«\"a\"}", "q": 1}»"#, any);
        check("{'password': «'a, b'}»", any);
        check("<a><ns:Password>«b<c/>»</ns:Password><q>1</q><pin« v='1'/></a>»", any);
        check("--b\r\nA: b; name=\"pass\"«\r\n\r\nc»\r\n--b\r\nA: b; name=\"q\"\r\n\r\nd", any);
    }
}
