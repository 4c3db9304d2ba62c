//! The core's transformations against the installed library's, on generated values.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use strum::IntoEnumIterator;
use weir_engine::transform::{Transformer, UnicodeMap};
use weir_engine::{Deviation, Engine, Request, Verdict};
use weir_modsecurity::Stock;
use weir_seclang::Transformation;

const UNICODE_MAP: &str = "20127 (US-ASCII)\n0101:61 ff21:21\n";

/// A value is drawn from one family, so that the parts of an escape often meet.
#[rustfmt::skip]
const FAMILIES: &[&[&[u8]]] = &[
    &[b"/", b"/", b".", b"..", b"a", b"\\", b"ab"],
    &[b"\\", b"\\", b"x", b"X", b"u", b"ff", b"0", b"00", b"1", b"4", b"8", b"5e", b"n", b"\n", b" "],
    &[b"%", b"%u", b"%U", b"+", b"ff", b"FF", b"01", b"0", b"21", b"5f", b"g", b"0x", b"0X"],
    &[b"&", b"&#", b"&#x", b"X", b";", b"lt", b"GT", b"amp", b"quot", b"nbsp", b"1", b"9999999999"],
    &[b"/*", b"*/", b"/", b"*", b"-", b"--", b">", b"<!", b"<!--", b"#", b"a"],
    &[b"A", b"QUJD", b"QUJD", b"9", b"=", b"==", b" ", b"\n", b"\r\n", b"\0", b"+", b"/"],
    &[b" ", b" ", b"\t", b"\x0b", b",", b";", b"\"", b"^", b"/", b"(", b"A", b"\xa0", b"\xc2"],
    &[b"\xc0", b"\xc3", b"\xe0", b"\xed", b"\xf0", b"\xf5", b"\x80", b"\x8d", b"\xa0", b"\xbf", b"\0"],
];

fn values() -> impl Strategy<Value = Vec<u8>> {
    select(FAMILIES).prop_flat_map(|family| {
        let piece = prop_oneof![
            20 => select(family).prop_map(Vec::from),
            1 => any::<u8>().prop_map(|byte| vec![byte]),
            1 => Just(b"more than a vector".to_vec()),
        ];
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    })
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Rules that log each transformation of the header that bears its name, in hexadecimal both ways.
fn library() -> Stock {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("unicode.mapping"), UNICODE_MAP).unwrap();
    let mut rules = String::from("SecRuleEngine On\nSecUnicodeMapFile unicode.mapping 20127\n");
    for (transformation, id) in Transformation::iter().zip(1..) {
        rules += &format!(
            "SecRule REQUEST_HEADERS:{transformation} \"@unconditionalMatch\" \"id:{id},phase:1,\
             pass,log,t:hexDecode,t:{transformation},t:hexEncode,msg:'=%{{MATCHED_VAR}}'\"\n"
        );
    }
    let path = directory.path().join("rules.conf");
    std::fs::write(&path, rules).unwrap();
    Stock::load(&path).unwrap()
}

#[test]
fn every_transformation_agrees_with_the_library() {
    let is_3_0_9 = weir_modsecurity::version() == "3.0.9";
    let transformer = Transformer {
        unicode_map: Some(UnicodeMap::parse(UNICODE_MAP.as_bytes(), 20127).unwrap()),
        undone: [Deviation::EntityPrefix, Deviation::BytesAfterNul]
            .into_iter()
            .filter(|_| is_3_0_9)
            .collect(),
    };
    let library = library();
    let config = Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&values(), |value| {
        // 3.0.14's `hexDecode` runs off the end of a single byte, and 3.0.9's `sqlHexDecode`
        // loses the end of nearly every value.
        let asked: Vec<Transformation> = Transformation::iter()
            .filter(|&t| t != Transformation::HexDecode || value.len() != 1)
            .filter(|&t| t != Transformation::SqlHexDecode || !is_3_0_9)
            .collect();
        let (names, encoded): (Vec<String>, _) =
            (asked.iter().map(ToString::to_string).collect(), hex(&value));
        let headers: Vec<_> =
            names.iter().map(|name| (name.as_bytes(), encoded.as_bytes())).collect();
        let mut transaction = library.transaction();
        let verdict = transaction.request_headers(&Request {
            client: "192.0.2.7:4000".parse().unwrap(),
            server: "127.0.0.1:80".parse().unwrap(),
            method: b"GET",
            uri: b"/",
            version: b"1.1",
            headers: &headers,
        });
        prop_assert_eq!((verdict, transaction.log().len()), (Verdict::Pass, asked.len()));

        for (&transformation, entry) in asked.iter().zip(transaction.log()) {
            let mut out = Vec::new();
            let changed = transformer.apply(transformation, &value, &mut out);
            let ours = if changed { out } else { value.clone() };
            let theirs = String::from_utf8_lossy(&entry.message[1..]);
            prop_assert_eq!(hex(&ours), theirs, "{} of {}", transformation, value.escape_ascii());
        }
        Ok(())
    });
    outcome.unwrap();
}
