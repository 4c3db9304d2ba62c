//! The core's model of the library's faulty `@pm` against the installed library.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weir_engine::operator::phrases::{Phrases, split_inline};
use weir_engine::{Deviation, Engine, Request, Verdict};
use weir_modsecurity::Stock;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn with_the_deviation_undone_captures_are_the_librarys(
        list in "[abcAé]{2,6}( [abcAé]{2,6}){0,9}",
        values in prop::collection::vec("[abcBé]{0,16}", 30),
    ) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rule = format!(r#"SecRule REQUEST_HEADERS "@pm {list}" "id:1,phase:1,pass,log,capture,msg:'%{{TX.0}}'""#);
        std::fs::write(&file, format!("SecRuleEngine On\n{rule}\n")).unwrap();
        let library = Stock::load(file.path()).unwrap();
        let phrases = Phrases::new(split_inline(list.as_bytes())).unwrap();
        let undone = [Deviation::PhraseAfterPartialPhrase].into_iter().collect();

        for value in values {
            let mut transaction = library.transaction();
            let verdict = transaction.request_headers(&Request {
                client: "192.0.2.7:4000".parse().unwrap(),
                server: "127.0.0.1:80".parse().unwrap(),
                method: b"GET",
                uri: b"/",
                version: b"1.1",
                headers: &[(b"Value", value.as_bytes())],
            });
            prop_assert_eq!(verdict, Verdict::Pass);
            let theirs = transaction.log().first().map(|entry| &entry.message[..]);
            prop_assert_eq!(phrases.find(value.as_bytes(), undone), theirs, "{}", value);
        }
    }
}
