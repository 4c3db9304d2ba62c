//! Sends one exchange to the library and to the core's inputs, and compares every variable.

use std::fmt::Write;
use std::sync::Arc;

use fastrand::Rng;
use strum::IntoEnumIterator;
use weir_engine::input::{Inputs, Wanted, XPath, provides};
use weir_engine::{Deviation, Engine, Header, Request, Response, Settings, Transaction, Verdict};
use weir_modsecurity::Stock;
use weir_seclang::{BodyProcessor, Variable};

use crate::random::chunks;

const XPATHS: [&str; 5] = ["/*", "//@*", "//b", "//p:c/text()", "count(//*)"];
const PROCESSORS: [BodyProcessor; 3] =
    [BodyProcessor::Json, BodyProcessor::UrlEncoded, BodyProcessor::Xml];

#[derive(Default)]
pub struct Exchange {
    pub uri: Vec<u8>,
    pub headers: Vec<(Vec<u8>, Vec<u8>)>,
    /// Chosen by `ctl` in phase 1.
    pub processor: Option<BodyProcessor>,
    pub body: Vec<u8>,
    pub response_headers: Vec<(Vec<u8>, Vec<u8>)>,
    pub response_body: Vec<u8>,
}

impl Exchange {
    pub fn post(content_type: &[u8], processor: Option<BodyProcessor>, body: Vec<u8>) -> Self {
        let headers = vec![(b"Content-Type".into(), content_type.into())];
        Self { uri: b"/?q=1".into(), headers, processor, body, ..Self::default() }
    }
}

/// Each variable's keys and values, sorted, for the library has an order of its own.
type Values = Vec<Vec<(Vec<u8>, Vec<u8>)>>;

pub struct Twins {
    /// With the index of its XPath for `XML`.
    targets: Vec<(Variable, usize)>,
    library: Box<dyn Transaction>,
    core: Inputs,
}

impl Twins {
    /// `directives` must say to the library what `settings` says to the core.
    pub fn new(directives: &str, settings: Settings) -> Self {
        // One is random, and the other has the headers in the library's order.
        let compared = |&variable: &Variable| {
            provides(variable) && ![Variable::UniqueId, Variable::FullRequest].contains(&variable)
        };
        let targets: Vec<_> = Variable::iter()
            .filter(compared)
            .flat_map(|variable| {
                let selectors = if variable == Variable::Xml { XPATHS.len() } else { 1 };
                (0..selectors).map(move |xpath| (variable, xpath))
            })
            .collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, rules(directives, &targets)).unwrap();

        let namespaces = vec![(b"p".to_vec(), b"http://p/".to_vec())];
        let xpath = |text: &str| XPath { expression: text.into(), namespaces: namespaces.clone() };
        let variables = targets.iter().map(|target| target.0).collect();
        let wanted = Wanted { variables, xpaths: XPATHS.map(xpath).into() };
        let undone = Deviation::iter().filter(|&deviation| library_has_fault(deviation)).collect();
        Self {
            targets,
            library: Stock::load(file.path()).unwrap().transaction(),
            core: Inputs::new(Arc::new(Settings { undone, ..settings }), &wanted),
        }
    }

    /// Compares on generated exchanges. Each of `exercised` must take several values among them,
    /// or the generator has missed what it is for.
    pub fn compare(
        &mut self,
        cases: u64,
        exercised: &[Variable],
        generate: impl Fn(&mut Rng) -> Exchange,
    ) {
        let cases = std::env::var("WEIR_CASES").map_or(cases, |cases| cases.parse().unwrap());
        let mut first = None;
        let mut constant = exercised.to_vec();
        for seed in 0..cases {
            let rng = &mut Rng::with_seed(seed);
            let exchange = generate(rng);
            self.send(&exchange, rng);
            let (library, core) = (self.library_values(), self.core_values());
            let first = first.get_or_insert_with(|| library.clone());
            for (index, &(variable, xpath)) in self.targets.iter().enumerate() {
                assert!(
                    library[index] == core[index],
                    "{variable} ({xpath}), seed {seed}\nlibrary {}\ncore    {}\nuri {}\nheaders {}\nbody {}",
                    show(&library[index]),
                    show(&core[index]),
                    exchange.uri.escape_ascii(),
                    show(&exchange.headers),
                    exchange.body.escape_ascii(),
                );
                constant.retain(|&other| other != variable || library[index] == first[index]);
            }
        }
        assert_eq!(constant, [], "these never changed");
    }

    /// Goes on after a refusal, as in `DetectionOnly`.
    fn send(&mut self, exchange: &Exchange, rng: &mut Rng) {
        let Self { library, core, .. } = self;
        library.reset();
        core.reset();
        let request = Request {
            client: "[2001:db8::7]:4000".parse().unwrap(),
            server: "192.0.2.10:80".parse().unwrap(),
            method: exchange.processor.map_or("POST", <&str>::from).as_bytes(),
            uri: &exchange.uri,
            version: b"1.1",
            headers: &borrow(&exchange.headers),
        };
        assert_eq!(status(library.request_headers(&request)), None);
        assert_eq!(core.request_head(&request), None);
        exchange.processor.inspect(|&processor| core.set_processor(processor));

        let (mut expected, mut got) = (None, None);
        for chunk in chunks(rng, &exchange.body) {
            assert_eq!(core.wants_request_body(), library.wants_request_body());
            if core.wants_request_body() {
                expected = expected.or(status(library.request_body(chunk)));
                got = got.or(core.request_body(chunk).map(|refusal| refusal.status));
            }
        }
        assert_eq!(status(library.request_end()), None);
        assert_eq!(core.request_end(), None);
        assert_eq!(got.take(), expected.take());

        let headers = borrow(&exchange.response_headers);
        let response = Response { status: 201, version: b"1.1", headers: &headers };
        assert_eq!(status(library.response_headers(&response)), None);
        core.response_head(&response);
        for chunk in chunks(rng, &exchange.response_body) {
            assert_eq!(core.wants_response_body(), library.wants_response_body());
            if core.wants_response_body() {
                expected = expected.or(status(library.response_body(chunk)));
                got = got.or(core.response_body(chunk).map(|refusal| refusal.status));
            }
        }
        assert_eq!(got, expected);
        assert_eq!(status(library.response_end()), None);
        core.response_end();
        library.finish(Some(502));
        core.set_status(502);
    }

    fn library_values(&self) -> Values {
        let mut values = vec![Vec::new(); self.targets.len()];
        for entry in self.library.log() {
            let Some(index) = entry.rule.map(|id| id as usize - 1) else { continue };
            let variable = self.targets[index].0;
            let keyed = variable.is_collection() && variable != Variable::Xml;
            let key = entry.target.splitn(2, |&byte| byte == b':').nth(1).filter(|_| keyed);
            values[index].push((key.unwrap_or_default().to_vec(), entry.message.clone()));
        }
        values.iter_mut().for_each(|pairs| pairs.sort());
        values
    }

    fn core_values(&self) -> Values {
        let values = |&(variable, xpath): &(Variable, usize)| {
            let mut pairs: Vec<(&[u8], &[u8])> = match variable {
                Variable::Xml => self.core.xml(xpath).iter().collect(),
                _ if variable.names_of().is_some() => {
                    self.core.pairs(variable).iter().map(|(key, _)| (key, key)).collect()
                }
                _ if variable.is_collection() => self.core.pairs(variable).iter().collect(),
                _ if self.core.has_value(variable) => vec![(b"", self.core.scalar(variable))],
                _ => vec![],
            };
            pairs.sort();
            pairs.into_iter().map(|(key, value)| (key.to_vec(), value.to_vec())).collect()
        };
        self.targets.iter().map(values).collect()
    }
}

/// Rules that log every value of every target, and choose the processor that the method names.
fn rules(directives: &str, targets: &[(Variable, usize)]) -> String {
    let mut rules = format!(
        "SecRuleEngine On\nSecRequestBodyAccess On\nSecResponseBodyAccess On\n{directives}\n"
    );
    for (id, processor) in (1000..).zip(PROCESSORS) {
        let actions = format!("id:{id},phase:1,pass,nolog,ctl:requestBodyProcessor={processor}");
        writeln!(rules, r#"SecRule REQUEST_METHOD "@streq {processor}" "{actions}""#).unwrap();
    }
    for (id, &(variable, xpath)) in (1..).zip(targets) {
        let (target, more) = match variable {
            Variable::Xml => (format!("XML:{}", XPATHS[xpath]), ",xmlns:p='http://p/'"),
            _ => (variable.to_string(), ""),
        };
        let actions = format!("id:{id},phase:5,pass,log,multiMatch,msg:'%{{MATCHED_VAR}}'{more}");
        writeln!(rules, r#"SecRule {target} "@unconditionalMatch" "{actions}""#).unwrap();
    }
    rules
}

fn library_has_fault(deviation: Deviation) -> bool {
    use Deviation::*;
    let old = weir_modsecurity::version() == "3.0.9";
    match deviation {
        EncodedQuestionMark | PartHeaderLineEnd | PartHeaderName => old,
        BadEscapeInName => !old,
        _ => true,
    }
}

fn status(verdict: Verdict) -> Option<u16> {
    match verdict {
        Verdict::Pass => None,
        Verdict::Block(block) => Some(block.status),
    }
}

fn borrow(headers: &[(Vec<u8>, Vec<u8>)]) -> Vec<Header<'_>> {
    headers.iter().map(|(name, value)| (&name[..], &value[..])).collect()
}

fn show(pairs: &[(Vec<u8>, Vec<u8>)]) -> String {
    let show = |(key, value): &(Vec<u8>, Vec<u8>)| {
        format!("[{} = {}]", key.escape_ascii(), value.escape_ascii())
    };
    pairs.iter().map(show).collect()
}
