//! ModSecurity's vectors for the operators.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use strum::IntoEnumIterator;
use weir_engine::operator::phrases::Phrases;
use weir_engine::operator::{Manner, Operator};
use weir_seclang::OperatorKind::{self, *};
use weir_seclang::list_entries;

/// The operators that no vector tests. Those for `@geoLookup` bring no database, and all expect
/// no match.
const UNTESTED: [OperatorKind; 7] =
    [FuzzyHash, GeoLookup, InspectFile, IpMatchFromFile, Rbl, ValidateDtd, ValidateSchema];

/// Parameters that we refuse. The library's test ignores their errors, and runs what is left.
const MALFORMED: [(OperatorKind, &str); 3] =
    [(IpMatch, "10.0.0.0/100"), (ValidateByteRange, ""), (ValidateByteRange, "xxx")];

#[derive(Debug, Deserialize)]
struct Vector {
    name: String,
    #[serde(default)]
    param: String,
    input: String,
    ret: u8,
    re_groups: Option<Vec<String>>,
}

/// Decodes the `\xHH` with which the vectors spell bytes inside JSON strings.
fn bytes(text: &str) -> Vec<u8> {
    let mut pieces = text.split("\\x");
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"\\x".iter().chain(piece.as_bytes())),
        }
    }
    bytes
}

fn compile(kind: OperatorKind, parameter: &str, folder: &Path) -> Result<Operator, String> {
    if kind != PmFromFile {
        return Operator::new(kind, parameter.as_bytes());
    }
    let file = folder.join("op").join(Path::new(parameter).file_name().unwrap());
    let entries = list_entries(&fs::read(file).unwrap());
    Phrases::new(entries.into_iter().map(|(_, phrase)| phrase).collect()).map(Operator::Phrases)
}

/// For `@rxGlobal`, some vectors list only the first match, and some leave out the empty ones.
fn has_groups(kind: OperatorKind, found: &[String], expected: &[String]) -> bool {
    let filled: Vec<_> = found.iter().filter(|group| !group.is_empty()).cloned().collect();
    found == expected || kind == RxGlobal && filled.starts_with(expected)
}

#[test]
fn every_vector_gives_its_result() {
    let Some(folder) = crate::shared("data/seclang-vectors/operators") else { return };
    let (mut covered, mut failures, mut refused) = (BTreeSet::new(), Vec::new(), 0);
    let vectors: Vec<Vector> = crate::json_lists(&folder);
    for vector in &vectors {
        let kind: OperatorKind = vector.name.parse().unwrap();
        if UNTESTED.contains(&kind) {
            continue;
        }
        covered.insert(kind.to_string());
        let operator = match compile(kind, &vector.param, &folder) {
            Ok(operator) => operator,
            Err(_) if MALFORMED.contains(&(kind, &vector.param)) => {
                refused += 1;
                continue;
            }
            Err(error) => {
                failures.push(format!("{vector:?}: {error}"));
                continue;
            }
        };
        let mut groups = Vec::new();
        let matches = operator.test(&bytes(&vector.input), Manner::default(), |_, text| {
            groups.push(String::from_utf8_lossy(text).into_owned());
        });
        if matches != Ok(vector.ret == 1)
            || vector.re_groups.as_ref().is_some_and(|it| !has_groups(kind, &groups, it))
        {
            failures.push(format!("{vector:?} gave {matches:?}, {groups:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(covered.len() + UNTESTED.len(), OperatorKind::iter().count());
    let total = vectors.len();
    crate::announce(&format!("operator vectors: {total}, {refused} of them refused as malformed"));
}
