//! ModSecurity's own vectors for the transformations, from `../shared` beside the checkout.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use serde_json::Value;
use strum::EnumCount;
use weir_engine::transform::Transformer;
use weir_seclang::Transformation;

/// Files that do not apply: libmodsecurity 3.0.14 has no transformation of that name.
const NOT_IN_THE_LIBRARY: [&str; 1] = ["phpArgsNames"];

/// The ends of the inputs for which libmodsecurity 3.0.14 itself gives another output.
const NOT_AS_IN_THE_LIBRARY: [&[u8]; 2] = [
    // `cssDecode` swallows a space only after hexadecimal digits, not after an escaped NUL.
    b"\\\0  string",
    // `escapeSeqDecode` drops the backslash of a malformed `\x`.
    br"\xag\xga\0123",
];

/// Decodes the `\xHH` and `\u00HH` with which the vectors spell bytes inside JSON strings.
fn bytes(text: &Value) -> Vec<u8> {
    let mut rest = text.as_str().unwrap().as_bytes();
    let mut bytes = Vec::new();
    while let [first, after @ ..] = rest {
        let escape = rest.strip_prefix(b"\\x").or(rest.strip_prefix(b"\\u00")).and_then(|text| {
            let (digits, after) = text.split_at_checked(2)?;
            Some((u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?, after))
        });
        let byte;
        (byte, rest) = escape.unwrap_or((*first, after));
        bytes.push(byte);
    }
    bytes
}

#[test]
fn every_vector_gives_its_output() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../../shared/data/seclang-vectors/transformations");
    let Ok(files) = directory.read_dir() else {
        // Written directly, since the test harness would swallow `eprintln!`.
        writeln!(std::io::stderr(), "SKIPPED: {} is missing", directory.display()).unwrap();
        return;
    };
    let (mut covered, mut failures) = (BTreeSet::new(), Vec::new());
    for file in files {
        let text = std::fs::read(file.unwrap().path()).unwrap();
        for vector in serde_json::from_slice::<Vec<Value>>(&text).unwrap() {
            let name = vector["name"].as_str().unwrap();
            let (input, mut out) = (bytes(&vector["input"]), Vec::new());
            if NOT_IN_THE_LIBRARY.contains(&name)
                || NOT_AS_IN_THE_LIBRARY.iter().any(|end| input.ends_with(end))
            {
                continue;
            }
            let transformation: Transformation = name.replace('_', "").parse().expect(name);
            let changed = Transformer::default().apply(transformation, &input, &mut out);
            let output = if changed { out } else { input };
            if output != bytes(&vector["output"]) {
                failures.push(format!("{vector} gave {}", output.escape_ascii()));
            }
            covered.insert(transformation);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    // There are no vectors for `uppercase`.
    assert_eq!(covered.len(), Transformation::COUNT - 1);
}
