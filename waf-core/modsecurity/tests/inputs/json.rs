//! JSON bodies, against yajl as the library sets it up.

use fastrand::Rng;
use weir_engine::Settings;
use weir_seclang::{BodyProcessor, Variable};

use crate::random::{mutate, pick, soup, usually};
use crate::twins::{Exchange, Twins};

#[rustfmt::skip]
const TEXT: &[&[u8]] = &[
    b"a", b"key", b"some longer text", b" ", b".", b"\x7f", b"\\n", b"\\b", b"\\f", b"\\r", b"\\t", b"\\\\",
    b"\\\"", b"\\/", b"\\u0000", b"\\u003c", b"\\u00E9", b"\\u20ac", b"\\ud83d", b"\\udbff", b"\\ude00",
    b"\xc3\xa9", b"\xc0\x80", b"\xed\xa0\x80", b"\xf7\xbf\xbf\xbf",
];
const LITERALS: &[&[u8]] =
    &[b"true", b"false", b"null", b"0", b"-0", b"12", b"1.50", b"-2e9", b"3.0E-1", b"1e+999"];
#[rustfmt::skip]
const DAMAGE: &[&[u8]] = &[
    b"{", b"}", b"[", b"]", b",", b":", b"\"", b"\\", b"\\u", b"\\x", b"/*", b"-", b".", b"e", b"0", b"tru",
    b"\n", b"\0", b"\x80", b"\xe2\x82", b"\xf8", b"\xef\xbb\xbf", b" \"open",
];

fn string(rng: &mut Rng) -> Vec<u8> {
    [b"\"", &soup(rng, TEXT, 4)[..], b"\""].concat()
}

fn value(rng: &mut Rng, depth: u8) -> Vec<u8> {
    let space = usually(rng, &[b"", b" ", b"\r\n\t", b"\x0b\x0c"]);
    let list = |rng: &mut Rng, item: &dyn Fn(&mut Rng) -> Vec<u8>| {
        (0..rng.u8(..4)).map(|_| item(rng)).collect::<Vec<_>>().join(&b',')
    };
    let element = |rng: &mut Rng| value(rng, depth - 1);
    let member = |rng: &mut Rng| [&string(rng)[..], space, b":", &element(rng)].concat();
    let value = match rng.u8(..2 + 2 * depth) {
        0 => string(rng),
        1 => pick(rng, LITERALS).into(),
        kind if kind % 2 == 0 => [b"[", &list(rng, &element)[..], b"]"].concat(),
        _ => [b"{", &list(rng, &member)[..], b"}"].concat(),
    };
    [space, &value, space].concat()
}

pub fn exchange(rng: &mut Rng) -> Exchange {
    let document = value(rng, 4);
    Exchange::post(b"application/json", Some(BodyProcessor::Json), mutate(rng, document, DAMAGE))
}

#[test]
fn documents() {
    let exercised = [Variable::Args, Variable::ReqbodyErrorMsg];
    Twins::new("", Settings::default()).compare(1500, &exercised, exchange);
}
