//! Masks what rules say of a request: excerpts of its values, and messages.
//!
//! An excerpt is cut out of a value and transformed, so the name that would show it to be secret
//! may be gone. It is judged by its target, and by the part of the request that it comes from.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use crate::decoded::Decoded;
use crate::shown::{MASK, Shown, visible};
use crate::{Masker, fields};

/// Shorter secrets turn up in any text by chance.
const SHORTEST_SECRET: usize = 4;
/// Of a text whose fields have no names, a longer match shows more than an attack's signature.
const LONGEST_BARE_MATCH: usize = 40;

/// A piece of a value that a rule matched.
#[derive(Clone)]
pub struct Excerpt<'a> {
    /// Such as `ARGS:q`.
    pub target: &'a [u8],
    /// As the rule saw it.
    pub text: &'a [u8],
    /// Where the match is in `text`.
    pub span: Option<Range<usize>>,
}

/// One request, and the secrets that it is known to hold. Call [`note`](Self::note) with every
/// excerpt before asking for any.
pub struct Request<'a> {
    masker: &'a Masker,
    uri: Part<'a>,
    headers: Vec<(&'a [u8], Part<'a>)>,
    /// Folded as by [`Decoded::folded`].
    secrets: Vec<Vec<u8>>,
    /// Whether a rule matched a value with a secret, and so may have copied it.
    is_tainted: bool,
    /// NDJSON is read as a form, so its text is cut into names and values at any `&` and `=`.
    has_ndjson: bool,
}

struct Part<'a> {
    text: &'a [u8],
    secrets: Vec<Range<usize>>,
}

/// What a target's values are.
enum Kind<'t> {
    /// A count, a status or a name.
    Harmless,
    Secret,
    /// One field, whose name is no secret's.
    Field,
    /// The URI, or a text that holds some of it.
    Uri,
    Header(&'t [u8]),
    /// Many fields, with their names.
    Body,
    /// Text that cannot be told apart.
    Nameless,
    /// Whatever a rule has put there.
    Copy,
}

impl<'a> Request<'a> {
    pub(crate) fn new(masker: &'a Masker, uri: &'a [u8], headers: &[(&'a [u8], &'a [u8])]) -> Self {
        let header = |&(name, text): &(&'a [u8], &'a [u8])| {
            (name, Part { text, secrets: masker.secrets_in_header(name, text) })
        };
        let has_ndjson = headers.iter().any(|(name, value)| {
            name.eq_ignore_ascii_case(b"content-type")
                && value.to_ascii_lowercase().starts_with(b"application/x-ndjson")
        });
        let uri = Part { text: uri, secrets: masker.secrets_in_uri(uri) };
        let headers: Vec<_> = headers.iter().map(header).collect();
        let parts = headers.iter().map(|(_, part)| part).chain([&uri]);
        let secrets = parts.flat_map(|part| part.secrets.iter().map(|it| &part.text[it.clone()]));
        let secrets = secrets.map(|secret| Decoded::new(secret).folded()).collect();
        Self { masker, uri, headers, secrets, is_tainted: has_ndjson, has_ndjson }
    }

    /// With its query.
    pub fn uri(&self) -> String {
        self.uri.shown().text
    }

    /// Names and values, in the order given.
    pub fn headers(&self) -> impl Iterator<Item = (String, String)> {
        self.headers.iter().map(|(name, value)| (visible(name), value.shown().text))
    }

    /// Learns what secrets an excerpt holds.
    pub fn note(&mut self, excerpt: &Excerpt<'_>) {
        self.is_tainted |= self.excerpt(excerpt).is_masked;
        if matches!(self.kind(excerpt.target), Kind::Secret) {
            self.secrets.push(Decoded::new(excerpt.text).folded());
        }
    }

    /// What may be shown of a target. Its key is the client's, and is not always a name.
    pub fn target<'t>(&self, target: &'t [u8]) -> Cow<'t, [u8]> {
        let (variable, key) = split(target);
        let tells = if variable.starts_with("REQUEST_COOKIES") {
            let places = self.header(b"cookie").and_then(|it| it.secrets_in_piece(key));
            places.iter().flatten().any(|it| !it.is_empty())
        } else {
            self.is_body_text(&variable, key) || !self.masker.secrets_in(key).is_empty()
        };
        if tells { format!("{variable}:{MASK}").into_bytes().into() } else { target.into() }
    }

    /// What may be shown of an excerpt.
    pub fn excerpt(&self, excerpt: &Excerpt<'_>) -> Shown {
        let Excerpt { target, text, .. } = *excerpt;
        let span = excerpt.span.clone().filter(|it| it.start < it.end && it.end <= text.len());
        let mut secrets = self.masker.secrets_in(text);
        let mut source = None;
        match self.kind(target) {
            Kind::Harmless | Kind::Field => {}
            Kind::Uri => source = Some(&self.uri),
            Kind::Header(name) => source = self.header(name),
            Kind::Body => {
                let match_start = span.as_ref().map_or(text.len(), |it| it.start);
                let nameless = fields::nameless_start(text);
                secrets.push(0..nameless.min(match_start));
                let match_end = span.as_ref().filter(|it| it.len() <= LONGEST_BARE_MATCH);
                secrets.push(match_end.map_or(0, |it| it.end).min(nameless)..nameless);
            }
            Kind::Nameless => {
                let is_bare =
                    |it: &Range<usize>| it.len() <= LONGEST_BARE_MATCH.min(text.len() - 1);
                let kept = span.clone().filter(is_bare).unwrap_or_default();
                secrets.extend([0..kept.start, kept.end..text.len()]);
            }
            Kind::Copy if !self.is_tainted => secrets.extend(self.known_secrets(text)),
            Kind::Copy | Kind::Secret => secrets.push(0..text.len()),
        }
        if let Some(source) = source.filter(|it| !it.secrets.is_empty()) {
            match source.secrets_in_piece(text) {
                Some(found) => secrets.extend(found),
                None => return source.shown(),
            }
        }
        Shown::new(text, &secrets, span)
    }

    /// What may be shown of a message. `written` is the rule's, before its macros were expanded.
    pub fn message(&self, message: &[u8], written: Option<&str>) -> String {
        let Some(written) = written else {
            let secrets = [self.known_secrets(message), self.masker.secrets_in(message)].concat();
            return Shown::new(message, &secrets, None).text;
        };
        let mut pieces = written.split("%{");
        let (mut blanked, mut may_tell) = (pieces.next().unwrap_or_default().to_owned(), false);
        if blanked.as_bytes() == message {
            return visible(message);
        }
        for piece in pieces {
            let (variable, rest) = piece.split_once('}').unwrap_or((piece, ""));
            may_tell |= match self.kind(variable.replacen('.', ":", 1).as_bytes()) {
                Kind::Secret | Kind::Body | Kind::Nameless => true,
                Kind::Copy => self.is_tainted,
                Kind::Harmless | Kind::Field | Kind::Uri | Kind::Header(_) => false,
            };
            blanked.extend([MASK, rest]);
        }
        if may_tell { visible(blanked.as_bytes()) } else { self.message(message, None) }
    }

    /// The first of that name to hold a secret.
    fn header(&self, wanted: &[u8]) -> Option<&Part<'a>> {
        let named = self.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted));
        named.map(|(_, part)| part).find(|part| !part.secrets.is_empty())
    }

    /// Whether an argument's name is in truth a piece of JSON that was read as a form.
    fn is_body_text(&self, variable: &str, key: &[u8]) -> bool {
        let looks_so =
            || [b"\":", b"\",", b"\"}"].iter().any(|it| memmem::find(key, *it).is_some());
        let is_in_query = || {
            let name = [&Decoded::new(key).folded()[..], b"="].concat();
            memmem::find(&Decoded::new(self.uri.text).folded(), &name).is_some()
        };
        variable.starts_with("ARGS")
            && !key.is_empty()
            && (looks_so() || self.has_ndjson && !is_in_query())
    }

    fn known_secrets(&self, text: &[u8]) -> Vec<Range<usize>> {
        let decoded = Decoded::new(text);
        let (folded, mut found) = (decoded.folded(), Vec::new());
        for secret in self.secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET) {
            let places = memmem::find_iter(&folded, secret);
            found.extend(places.map(|start| decoded.original(start..start + secret.len())));
        }
        found
    }

    fn kind<'t>(&self, target: &'t [u8]) -> Kind<'t> {
        let (variable, key) = split(target);
        let lower_key = String::from_utf8_lossy(key).to_ascii_lowercase();
        let is_tally = ["score", "threshold", "paranoia"].iter().any(|it| lower_key.contains(it));
        match &*variable {
            it if it.starts_with('&') || it.ends_with("_NAME") => Kind::Harmless,
            it if self.is_body_text(it, key) => Kind::Nameless,
            // A cookie may have no name, and is then taken for one.
            "REQUEST_COOKIES_NAMES" => Kind::Header(b"cookie"),
            it if it.ends_with("_NAMES") => Kind::Harmless,
            "REQUEST_COOKIES" | "SESSIONID" => Kind::Secret,
            _ if self.masker.is_secret(key) || lower_key.contains("request_cookies") => {
                Kind::Secret
            }
            "TX" if is_tally => Kind::Harmless,
            "REQUEST_URI" | "REQUEST_URI_RAW" | "REQUEST_LINE" | "QUERY_STRING" => Kind::Uri,
            "REQUEST_HEADERS" => Kind::Header(key),
            "REQUEST_BODY" => Kind::Body,
            "XML" | "FULL_REQUEST" | "RESPONSE_BODY" | "FILES_TMP_CONTENT" => Kind::Nameless,
            "MATCHED_VAR" | "MATCHED_VARS" | "TX" | "IP" | "GLOBAL" | "SESSION" | "USER"
            | "RESOURCE" | "ENV" => Kind::Copy,
            _ => Kind::Field,
        }
    }
}

/// The variable, in upper case, and the key.
fn split(target: &[u8]) -> (String, &[u8]) {
    let colon = memchr::memchr(b':', target).unwrap_or(target.len());
    let variable = String::from_utf8_lossy(&target[..colon]).to_ascii_uppercase();
    (variable, target.get(colon + 1..).unwrap_or_default())
}

impl Part<'_> {
    fn shown(&self) -> Shown {
        Shown::new(self.text, &self.secrets, None)
    }

    /// Where this part's secrets are in a piece of it. None if it cannot be told to be one.
    fn secrets_in_piece(&self, piece: &[u8]) -> Option<Vec<Range<usize>>> {
        let (whole, piece) = (Decoded::new(self.text), Decoded::new(piece));
        let start = memmem::find(&whole.folded(), &piece.folded())?;
        let within = |at: usize| at.saturating_sub(start).min(piece.bytes.len());
        let secrets = self.secrets.iter().map(|secret| whole.decoded(secret));
        Some(secrets.map(|it| piece.original(within(it.start)..within(it.end))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const URI: &[u8] = b"/login?password=Hunter%262+x&q=%3Cscript%3E";
    const HEADERS: &[(&[u8], &[u8])] = &[(b"Cookie", b"id=Crumb-1"), (b"Accept", b"text/html")];

    /// The match is between `«` and `»`, in the excerpt and in the result.
    fn shown(request: &mut Request<'_>, target: &str, marked: &str) -> String {
        let text = marked.replace(['«', '»'], "");
        let span = marked.find('«').zip(marked.find('»')).map(|(start, end)| start..end - 2);
        let excerpt = Excerpt { target: target.as_bytes(), text: text.as_bytes(), span };
        request.note(&excerpt);
        let Shown { mut text, span, .. } = request.excerpt(&excerpt);
        if let Some(span) = span {
            text.insert(span.end, '»');
            text.insert(span.start, '«');
        }
        text
    }

    #[test]
    fn excerpts() {
        let masker = Masker::default();
        for (target, excerpt, expected) in [
            ("ARGS:author", "a «<script>»", "a «<script>»"),
            ("ARGS:json.user.password", "a «' or» 1", "«[masked]»"),
            ("ARGS_NAMES:password<", "password«<»", "password«<»"),
            ("ARGS:next", "«../»?token=abc", "«../»?token=[masked]"),
            ("REQUEST_COOKIES:theme", "«<b>»", "«[masked]»"),
            ("REQUEST_HEADERS:cookie", "umb-1", "[masked]"),
            ("REQUEST_HEADERS:Accept", "«text»/html", "«text»/html"),
            ("REQUEST_URI", "ter&2 x&q=«<script>»", "[masked]&q=«<script>»"),
            ("QUERY_STRING", "ter2xq«script»", "/login?password=[masked]&q=%3Cscript%3E"),
            ("REQUEST_BODY", "ter2&q=«<b>»&pwd=1", "[masked]&q=«<b>»&pwd=[masked]"),
            ("REQUEST_BODY", "ter«<b>»2\",\"q\":1", "[masked]«<b>»[masked]\",\"q\":1"),
            ("REQUEST_BODY", "q=«<b>»", "q=«<b>»"),
            ("XML:/*", "me hunter2 «<script>» 1", "[masked]«<script>»[masked]"),
            ("XML://@*", "«hunter2»", "«[masked]»"),
            ("TX:0", "«<b>»", "«<b>»"),
            ("MATCHED_VAR", "crumb-1", "[masked]"),
        ] {
            assert_eq!(shown(&mut masker.request(URI, HEADERS), target, excerpt), expected);
        }
    }

    #[test]
    fn keys_that_are_no_names() {
        let masker = Masker::default();
        let target = |request: &Request<'_>, it: &str| visible(&request.target(it.as_bytes()));
        let mut form = masker.request(URI, &[(b"Cookie", b"id=1; Crumb<b>")]);
        for name in ["ARGS:password", "ARGS_NAMES:a\"><b>", "REQUEST_COOKIES:id", "XML:/*"] {
            assert_eq!(target(&form, name), name);
        }
        assert_eq!(target(&form, r#"ARGS_NAMES:{"pass":"hunter<b>"}"#), "ARGS_NAMES:[masked]");
        let cookie = "REQUEST_COOKIES_NAMES:Crumb<b>";
        assert_eq!(target(&form, cookie), "REQUEST_COOKIES_NAMES:[masked]");
        assert_eq!(shown(&mut form, cookie, "Crumb«<b>»"), "«[masked]»");

        let mut lines = masker.request(URI, &[(b"Content-Type", b"application/x-ndjson")]);
        assert_eq!(target(&lines, "ARGS:q"), "ARGS:q");
        assert_eq!(target(&lines, "ARGS_NAMES:ter2<b>"), "ARGS_NAMES:[masked]");
        assert_eq!(shown(&mut lines, "TX:1", "hunter2«' or 1»"), "«[masked]»");
        assert_eq!(shown(&mut lines, "ARGS_NAMES:ter2<b>", "ter2«<b>»"), "[masked]«<b>»");
    }

    #[test]
    fn what_is_copied_from_a_secret_is_secret() {
        let masker = Masker::default();
        let mut request = masker.request(URI, HEADERS);
        let message = |request: &Request<'_>, message: &str, written| {
            request.message(message.as_bytes(), written)
        };
        assert_eq!(message(&request, "Saw <b>", Some("Saw %{MATCHED_VAR}")), "Saw <b>");
        assert_eq!(message(&request, "Saw CRUMB-1.", None), "Saw [masked].");
        assert_eq!(message(&request, "By 12!", Some("By %{args.pin}!")), "By [masked]!");
        assert_eq!(message(&request, "Bad token: 1", Some("Bad token: 1")), "Bad token: 1");

        shown(&mut request, "ARGS:pass", "in the body");
        assert_eq!(shown(&mut request, "TX:1", "the"), "[masked]");
        assert_eq!(message(&request, "Saw the", Some("Saw %{TX.0}")), "Saw [masked]");
        assert_eq!(message(&request, "Score 5", Some("Score %{TX.ANOMALY_SCORE}")), "Score 5");
    }
}
