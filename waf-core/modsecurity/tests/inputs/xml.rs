//! XML bodies.

use fastrand::Rng;
use weir_engine::Settings;
use weir_seclang::{BodyProcessor, Variable};

use crate::random::{mutate, pick, soup};
use crate::twins::{Exchange, Twins};

const PROLOGUES: &[&[u8]] = &[
    b"",
    b"<?xml version=\"1.0\"?>\n",
    b"<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>",
    b"\xef\xbb\xbf",
    b"<!DOCTYPE a [<!ENTITY e 'in <b>side</b>'><!ENTITY f '&e;&e;'><!ENTITY t 'text'>]>",
    b"<!DOCTYPE a [<!ENTITY t 'x'><!ENTITY e SYSTEM 'absent'><!ATTLIST b y CDATA 'default'>]>",
    b"<!DOCTYPE a SYSTEM 'absent.dtd'>",
];
#[rustfmt::skip]
const TEXT: &[&[u8]] = &[
    b"text", b" ", b"\r\n", b"&lt;", b"&#65;", b"\xc3\xa9", b"<![CDATA[<x>]]>", b"<!-- note -->", b"<?pi x?>",
];
const ATTRIBUTES: &[&[u8]] = &[b"", b"", b" x='1'", b" x=\"a\tb&amp;\" p:y=''", b" xml:id='same'"];
const DAMAGE: &[&[u8]] =
    &[b"<", b">", b"/", b"&", b"&e;", b"&f;", b"&t;", b"&t;", b"'", b"\0", b"\xff", b"]]>", b"q:"];

fn element(rng: &mut Rng, depth: u8) -> Vec<u8> {
    let name = pick(rng, &[b"a", b"b", b"p:c"]);
    let mut out = [b"<", name, b" xmlns:p='http://p/'", pick(rng, ATTRIBUTES), b">"].concat();
    for _ in 0..rng.u8(..4) {
        out.extend(match rng.u8(..12) {
            0..5 if depth > 0 => element(rng, depth - 1),
            5 => pick(rng, &[b"&e;", b"&f;", b"&t;"]).into(),
            _ => soup(rng, TEXT, 3),
        });
    }
    [&out, &b"</"[..], name, b">"].concat()
}

pub fn exchange(rng: &mut Rng) -> Exchange {
    let document = [pick(rng, PROLOGUES), &element(rng, 3)].concat();
    let mut body = mutate(rng, document, DAMAGE);
    if rng.u8(..10) == 0 {
        body = [0xff, 0xfe].into_iter().chain(body.iter().flat_map(|&byte| [byte, 0])).collect();
    }
    Exchange::post(b"text/xml", Some(BodyProcessor::Xml), body)
}

#[test]
fn documents() {
    let exercised = [Variable::Xml, Variable::ReqbodyError];
    Twins::new("", Settings::default()).compare(800, &exercised, exchange);
}
