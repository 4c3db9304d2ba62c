//! Multipart bodies.

use fastrand::Rng;
use weir_engine::Settings;
use weir_seclang::Variable::*;

use crate::random::{mutate, pick, soup, usually};
use crate::twins::{Exchange, Twins};

#[rustfmt::skip]
const PARAMETERS: &[&[u8]] = &[
    b"; boundary=Zz", b";boundary=\"Zz\"", b" boundary=Zz", b"; boundary =Zz", b"; boundary= Zz",
    b"; boundary=Zz; charset=x", b"; charset=x; boundary=Zz", b"; Boundary=Zz", b"; boundary=",
    b"; boundary=\"\"", b"; boundary=Z",
];
const IN_PARAMETERS: &[&[u8]] = &[b"boundary", b"=", b";", b"\"", b" ", b"\t", b"*", b"Z"];
#[rustfmt::skip]
const NAMES: &[&[u8]] = &[
    b"; name=\"a\"", b"; name=b", b";name = \"c\\\"d\\\\e\\f\" ", b"; name='g'", b"; name=h'i", b"; name=\"\"",
    b"; name=\"j'k\";", b";\r\n name=\"folded\"", b";\r\n\x0cname=l", b"", b"; name=a; name=b", b"; size=1",
];
#[rustfmt::skip]
const FILENAMES: &[&[u8]] = &[
    b"; filename=\"f.txt\"", b"; filename=\"\"", b"; filename =x", b"; filename='y'", b"; filename*=UTF-8''%41",
    b"; filename=z; filename*=UTF-8'en'a%20b", b"; filename*=a''b; filename*=a''c", b"; filename*=''%4 ",
];
#[rustfmt::skip]
const HEADERS: &[&[u8]] = &[
    b"Content-Type: text/plain\r\n", b"content-type:x\n", b"X:\r\n", b" more\r\n", b" \r\n", b"no colon\r\n",
    b": v\r\n", b"A b: c\r\n", b"N: \0\r\n", b"CONTENT-DISPOSITION: form-data; name=second\r\n",
];
#[rustfmt::skip]
const CONTENT: &[&[u8]] = &[
    b"text", b"text", b"more text", b"\r\n", b"\r\n", b"\n", b"\r", b"\0", b"-", b"--", b"--x", b"x--Zz", b"Z",
];
#[rustfmt::skip]
const DAMAGE: &[&[u8]] = &[
    b"\r\n", b"\n", b"\r", b"--", b"--Zz", b"--Zz\r\n", b"--Zz--\r\n", b"\n-- Zz\n", b"\n--\"Zz\"\n", b" ", b";",
    b"=", b"\"", b"'", b"\\", b":", b"\0", b"%",
];

/// Now and then, enough to bring what follows to the edge of the library's line buffer.
fn padding(rng: &mut Rng, one_in: u8) -> Vec<u8> {
    let length = [4096, 8192][rng.usize(..2)] - rng.usize(..8);
    vec![b'p'; if rng.u8(..one_in) == 0 { length } else { 0 }]
}

fn body(rng: &mut Rng) -> Vec<u8> {
    let usual_end = usually(rng, &[b"\r\n", b"\n"]);
    let end = |rng: &mut Rng| if rng.u8(..40) == 0 { b"\n" } else { usual_end };
    let mut body = usually(rng, &[b"", b"preamble\r\n", b"\n", b"--\r\n"]).to_vec();
    for _ in 0..rng.u8(..4) {
        let name = usually(rng, NAMES);
        let filename = if rng.bool() { usually(rng, FILENAMES) } else { b"" };
        body.extend(
            [b"--Zz", end(rng), b"Content-Disposition: form-data", name, filename].concat(),
        );
        body.extend(end(rng));
        for _ in 0..rng.u8(..3) {
            body.extend(usually(rng, HEADERS));
        }
        if let long @ [_, ..] = &padding(rng, 40)[..] {
            body.extend([pick(rng, &[b"L:", b" "]), long, b"\r\n"].concat());
        }
        body.extend(end(rng));
        if rng.u8(..20) > 0 {
            body.extend([&padding(rng, 6), &soup(rng, CONTENT, 8), end(rng)].concat());
        }
    }
    body.extend(b"--Zz--");
    body.extend(if rng.bool() {
        end(rng)
    } else {
        usually(rng, &[b"", b"\r\nafter", b"\r", b" "])
    });
    mutate(rng, body, DAMAGE)
}

/// Whether a line may open a quoted value that it does not close. The library then reads past
/// the end of the header, and what it makes of the body is a matter of chance.
fn may_leave_a_quote_open(body: &[u8]) -> bool {
    let closes = |quote: u8, rest: &[u8]| {
        let mut escaped = false;
        rest.iter().any(|&byte| {
            let closing = byte == quote && !escaped;
            escaped = byte == b'\\' && !escaped;
            closing
        })
    };
    body.split(|&byte| byte == b'\n').any(|line| {
        line.windows(2).enumerate().any(|(at, pair)| match *pair {
            [b'=' | b' ' | b'\t'..=b'\r', quote @ (b'"' | b'\'')] => {
                !closes(quote, &line[at + 2..])
            }
            _ => false,
        })
    })
}

pub fn exchange(rng: &mut Rng) -> Exchange {
    let mut parameters = usually(rng, PARAMETERS).to_vec();
    if rng.u8(..6) == 0 {
        parameters = mutate(rng, parameters, IN_PARAMETERS);
    }
    let body = std::iter::repeat_with(|| body(rng)).find(|body| !may_leave_a_quote_open(body));
    Exchange::post(&[&b"multipart/form-data"[..], &parameters].concat(), None, body.unwrap())
}

#[test]
fn bodies() {
    let exercised = [
        ArgsPost,
        FilesSizes,
        MultipartBoundaryQuoted,
        MultipartBoundaryWhitespace,
        MultipartCrlfLfLines,
        MultipartDataAfter,
        MultipartDataBefore,
        MultipartHeaderFolding,
        MultipartInvalidHeaderFolding,
        MultipartInvalidPart,
        MultipartInvalidQuoting,
        MultipartMissingSemicolon,
        MultipartUnmatchedBoundary,
        ReqbodyErrorMsg,
    ];
    Twins::new("", Settings::default()).compare(3000, &exercised, exchange);
}
