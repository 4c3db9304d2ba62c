//! Request targets, headers, forms and responses.

use fastrand::Rng;
use weir_engine::Settings;
use weir_seclang::BodyProcessor;
use weir_seclang::Variable::*;

use crate::random::{pick, soup, usually};
use crate::twins::{Exchange, Twins};

#[rustfmt::skip]
pub const FORM: &[&[u8]] = &[
    b"a", b"B", b"id", b"&", b"&", b";", b"=", b"=", b"+", b"%", b"%4", b"%41", b"%3f", b"%3F", b"%2f",
    b"%5c", b"%00", b"%26", b"%3d", b"%23", b"%zz", b"%u0041", b"\xc3\xa9", b"/", b"\\", b".", b":", b"?",
];
const STARTS: &[&[u8]] =
    &[b"/", b"", b"http://h", b"http://h/", b"a:/", b"//h/", b"h%3a%2f/h/", b"*"];
const COOKIES: &[&[u8]] =
    &[b"a", b"B", b"=", b"=", b";", b"; ", b" ", b"\t", b"\x0b", b"\"", b"%41"];
const BASE64: &[&[u8]] = &[b"dTpw", b"dTpw", b"YWJj", b"Og==", b"dTo=", b"dTo", b" ", b"=", b"!"];
#[rustfmt::skip]
const TYPES: &[&[u8]] = &[
    b"application/x-www-form-urlencoded", b"Application/X-WWW-Form-Urlencoded; charset=x",
    b"application/x-www-form-urlencodedx", b" application/x-www-form-urlencoded", b"text/plain",
    b"text/plain; charset=x", b"Text/Plain", b"text/plain ;", b"multipart/form-data; boundary=b", b"", b";",
];

fn header(rng: &mut Rng) -> (Vec<u8>, Vec<u8>) {
    let (name, value): (&[u8], _) = match rng.u8(..6) {
        0 => (b"Host", soup(rng, &[b"h", b":", b"80", b"[::1]"], 3)),
        1 => (b"Cookie", soup(rng, COOKIES, 12)),
        2 => {
            let scheme = usually(rng, &[b"Basic ", b"basic ", b"Bearer ", b"Basic", b" ", b""]);
            (b"Authorization", [scheme, &soup(rng, BASE64, 3)].concat())
        }
        3 | 4 => (b"Content-Type", pick(rng, TYPES).into()),
        _ => (b"X-Other", soup(rng, FORM, 4)),
    };
    (if rng.bool() { name.to_ascii_lowercase() } else { name.into() }, value)
}

pub fn exchange(rng: &mut Rng) -> Exchange {
    let (start, path, query) = (usually(rng, STARTS), soup(rng, FORM, 5), soup(rng, FORM, 12));
    let processors = [BodyProcessor::UrlEncoded, BodyProcessor::Json, BodyProcessor::Xml];
    Exchange {
        uri: [start, &path, usually(rng, &[b"?", b"", b"#", b"?x#"]), &query].concat(),
        headers: (0..rng.u8(..8)).map(|_| header(rng)).collect(),
        processor: processors.get(rng.usize(..12)).copied(),
        body: soup(rng, FORM, 20),
        response_headers: (0..rng.u8(..4)).map(|_| header(rng)).collect(),
        response_body: soup(rng, FORM, 20),
    }
}

#[test]
fn heads_and_forms() {
    let exercised = [
        ArgsGet,
        ArgsPost,
        RemoteUser,
        RequestBasename,
        RequestCookies,
        ResponseContentType,
        ServerName,
        UrlencodedError,
    ];
    Twins::new("", Settings::default()).compare(1500, &exercised, exchange);
}

#[test]
fn another_separator_and_chosen_response_types() {
    let settings = Settings {
        argument_separator: b';',
        response_body_types: Some(vec![b"text/plain".into()]),
        ..Settings::default()
    };
    let directives = "SecArgumentSeparator ;\nSecResponseBodyMimeType text/plain";
    Twins::new(directives, settings).compare(400, &[Args, ResponseBody], exchange);
}
