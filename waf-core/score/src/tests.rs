use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sha2::{Digest, Sha256};

use super::*;

const ATTACK: &str = "1' union select name,pass from users--";

fn overall(value: &str) -> u8 {
    Model::built_in().score(value.as_bytes()).overall
}

/// The built-in model with a change, and a checksum to match.
fn forged(change: impl FnOnce(&mut Vec<u8>)) -> Result<Model, BadModel> {
    let mut body = BUILT_IN[..BUILT_IN.len() - 32].to_vec();
    change(&mut body);
    Model::parse(&[&body[..], &Sha256::digest(&body)].concat())
}

#[test]
fn the_kernels_agree_with_the_plain_twin() {
    let pieces = r#"(union|select| or |<script>|alert\(|;cat |/etc/|%2[57]|&#?x?6|&lt;|\\x3c|[ -~]{0,9}|[!-$(-Za-z]{0,40}|\PC|\s+|(?s-u:.)){0,40}"#;
    let model = Model::built_in();
    let plain = Plain::new(&model);
    let seeded = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(3000)
    };
    proptest!(seeded, |(value in proptest::string::bytes_regex(pieces).unwrap())| {
        let (mut best, mut scalar) = (Vec::new(), Vec::new());
        model.each_window(&value, |outputs, window| best.push((outputs, window)));
        model.each_window_by(Scalar, &value, |outputs, window| scalar.push((outputs, window)));
        prop_assert_eq!(best, scalar);
        prop_assert_eq!(model.score(&value), plain.score(&value));
    });
}

#[test]
fn each_kind_of_attack_has_its_score() {
    for (kind, attack) in
        [(1, ATTACK), (2, "<img src=x onerror=alert(1)>"), (3, ";cat /etc/passwd")]
    {
        let scores = Model::built_in().score(attack.as_bytes()).to_array();
        let flagged = Vec::from_iter((0..4).filter(|&it| scores[it] <= 20));
        assert_eq!(flagged, [0, kind], "{attack}: {scores:?}");
    }
    for harmless in ["", "Siobhán O'Connor", "Please select a table by the window.", "日本語"] {
        assert!(overall(harmless) > 80, "{harmless}");
    }
}

#[test]
fn spelling_makes_no_difference() {
    let symbols = |text: &str| {
        let rest = &mut text.as_bytes();
        Vec::from_iter(std::iter::repeat_with(|| symbols::next(rest)).take_while(|&it| it != 0))
    };
    for other in ["<A'", "%3Ca%2527", "&lt;&#x61&#39;", r"\x3c\u0041%u0027", "＜ａ&amp;apos;"] {
        assert_eq!(symbols(other), symbols("<a'"), "{other}");
    }
    assert_eq!(symbols("%3 &lt &# \\u12").len(), 14);
}

#[test]
fn padding_hides_no_attack() {
    for length in 0..70 {
        let padding = &"The parcel came on time, and all was as described. ".repeat(40)[length..];
        let value = format!("{padding}{ATTACK} {padding}");
        assert!(overall(padding) > 20 && overall(&value) <= 20, "{length}");
        let window = Model::built_in().worst_window(value.as_bytes());
        assert!(window.start < padding.len() + ATTACK.len() && window.end > padding.len());
    }
}

#[test]
fn a_damaged_file_is_refused() {
    let refusal = |file: &[u8]| Model::parse(file).err();
    for place in (8..BUILT_IN.len()).step_by(997) {
        let mut file = BUILT_IN.to_vec();
        file[place] ^= 1;
        assert_eq!(refusal(&file), Some(BadModel::Damaged));
        assert_eq!(refusal(&BUILT_IN[..place]), Some(BadModel::Damaged));
    }
    assert_eq!(refusal(b"<html>"), Some(BadModel::Foreign));
}

#[test]
fn a_sound_checksum_excuses_nothing() {
    assert_eq!(forged(|_| ()).unwrap().version(), Model::built_in().version());
    assert_eq!(forged(|body| body[8] = 2).err(), Some(BadModel::Format(2)));
    let cuts = BUILT_IN.len() - 32 - 4 * network::CUTS;
    type Change<'a> = &'a dyn Fn(&mut Vec<u8>);
    let changes: [Change<'_>; 7] = [
        &|body| body.truncate(10),
        &|body| body.push(0),
        &|body| body[15] = 1,
        &|body| body[19] = 1,
        &|body| body.copy_within(16..20, 20),
        &|body| body[cuts - 21] = 0x7f,
        &|body| body[cuts + 3] = 0x7f,
    ];
    for change in changes {
        assert!(matches!(forged(change), Err(BadModel::Malformed(_))));
    }
}
