use std::fs;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use weir_engine::{Engine, Interpreter, Request, Response, Rules, Transaction, Verdict};
use weir_exchange::{
    Content, Decision, Generation, LARGEST_SAMPLE, Message, Recorder, Sample, Sampler, SiteId,
};

const RULES: &str = r#"
SecRuleEngine On
SecRequestBodyAccess On
SecResponseBodyAccess On
SecResponseBodyMimeType text/plain
SecRule REQUEST_HEADERS:X-Note "@streq hello" "id:1,phase:1,pass,log,chain"
SecRule REMOTE_ADDR "@ipMatch 192.0.2.7"
SecRule ARGS "@contains attack" "id:2,phase:2,deny,status:406,log"
SecRule RESPONSE_BODY "@contains secret" "id:3,phase:4,deny,status:403,log"
"#;

pub fn engine() -> Interpreter {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, RULES).unwrap();
    Interpreter::new(Arc::new(Rules::load(file.path()).unwrap())).unwrap()
}

struct Encoder(bool, Sender<Vec<u8>>);

impl Sampler for Encoder {
    fn wants_request(&mut self) -> bool {
        self.0
    }

    fn request(&mut self, sample: Sample<'_>) {
        let (content, mut record) = (Content::Request(sample), Vec::new());
        Message { site: SiteId::of(b"a"), generation: Generation::now(), rules: 0, content }
            .encode(&mut record);
        self.1.send(record).unwrap();
    }
}

pub fn record(engine: &Interpreter, wanted: bool, body: &[u8], page: &[u8]) -> Option<Vec<u8>> {
    let (sender, records) = channel();
    let mut recorder = Recorder::new(engine.transaction(), Encoder(wanted, sender));
    let request = Request {
        client: "192.0.2.7:4000".parse().unwrap(),
        server: "[::1]:80".parse().unwrap(),
        method: b"POST",
        uri: b"/",
        version: b"1.1",
        headers: &[(b"X-Note", b"hello"), (b"Content-Type", b"application/x-www-form-urlencoded")],
    };
    let response =
        Response { status: 200, version: b"1.1", headers: &[(b"Content-Type", b"text/plain")] };
    let passed = recorder.request_headers(&request) == Verdict::Pass
        && body.chunks(5).all(|chunk| recorder.request_body(chunk) == Verdict::Pass)
        && recorder.request_end() == Verdict::Pass
        && recorder.response_headers(&response) == Verdict::Pass
        && recorder.response_body(page) == Verdict::Pass
        && recorder.response_end() == Verdict::Pass;
    recorder.finish(passed.then_some(200));
    records.try_recv().ok()
}

pub fn sample(record: &[u8]) -> Option<Sample<'_>> {
    let Content::Request(sample) = Message::decode(record)?.content else { return None };
    Some(sample)
}

#[test]
fn a_sample_holds_the_decision_and_plays_to_the_same() {
    let engine = engine();
    for (body, page, blocked, rules) in [
        ("q=fine", "fine", None, vec![1]),
        ("q=an+attack", "fine", Some(406), vec![1, 2]),
        ("q=fine", "a secret", Some(403), vec![1, 3]),
    ] {
        let record = record(&engine, true, body.as_bytes(), page.as_bytes()).unwrap();
        let (sample, expected) =
            (sample(&record).unwrap(), Decision { blocked, rules, partial: false });
        assert_eq!(sample.decision, expected);
        assert_eq!(sample.play(&mut *engine.transaction()), Some(expected));
    }
}

#[test]
fn what_is_unwanted_or_too_large_is_not_sampled() {
    let (engine, large) = (engine(), vec![b'a'; LARGEST_SAMPLE + 1]);
    assert!(record(&engine, false, b"q=1", b"").is_none());
    assert!(record(&engine, true, &large, b"").is_none());
    assert!(record(&engine, true, b"q=1", &large).is_none());
}

#[test]
fn a_damaged_record_is_refused_or_plays_safely() {
    let engine = engine();
    let whole = record(&engine, true, b"q=fine", b"page").unwrap();
    let mut refused_by_play = 0;
    for at in 0..whole.len() {
        assert!(Message::decode(&whole[..at]).is_none());
        for byte in [0, 1, 2, 3, 4, 5, 0x7f, 0xff] {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            let played = sample(&damaged).map(|sample| sample.play(&mut *engine.transaction()));
            refused_by_play += usize::from(played == Some(None));
        }
    }
    assert!(refused_by_play > 0);
}
