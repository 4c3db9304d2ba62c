//! ModSecurity's regression cases: their expectations of status, error log and refusal to load.
//!
//! Most of them expect only lines in the library's debug log, which we do not write. So each that
//! runs in the core is also compared with the library itself.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use serde_json::{Map, Value};
use weir_engine::{Deviation, Deviations};
use weir_loader::EngineKind;
use weir_replay::{Comparer, Message, Outcome, Record, RecordedResponse, play};

use crate::site::{Site, get};

#[derive(Deserialize)]
struct Case {
    title: String,
    rules: Vec<String>,
    expected: Expected,
    client: Option<Client>,
    request: Option<Half>,
    response: Option<Half>,
}

#[derive(Deserialize)]
struct Expected {
    http_code: Option<u16>,
    #[serde(default)]
    error_log: String,
    parser_error: Option<String>,
}

#[derive(Deserialize)]
struct Client {
    ip: IpAddr,
    port: u16,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Half {
    method: String,
    uri: String,
    http_version: Option<f64>,
    headers: Map<String, Value>,
    body: Value,
}

impl Half {
    fn message(&self) -> Message {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let lines = self.body.as_array().into_iter().flatten().map(|line| text(line) + "\n");
        Message {
            headers: self.headers.iter().map(|(name, value)| (name.clone(), text(value))).collect(),
            body: lines.collect::<String>().into(),
        }
    }
}

impl Case {
    fn record(&self) -> Record {
        let mut record = get("/");
        if let (Some(client), Some(request)) = (&self.client, &self.request) {
            record.client = (client.ip, client.port).into();
            (record.method, record.uri) = (request.method.clone(), request.uri.clone());
            record.version = format!("{:.1}", request.http_version.unwrap_or(1.1));
            record.request = request.message();
        }
        let message = self.response.as_ref().map(Half::message).unwrap_or_default();
        Record { response: Some(RecordedResponse { status: 200, message }), ..record }
    }

    /// The log is expected in the library's words, which say either the status, or that the last
    /// rule matched.
    fn is_met_by(&self, outcome: &Outcome) -> bool {
        let status = outcome.status.unwrap_or(200);
        let log = &self.expected.error_log;
        let last_id = |rule: &u32| self.rules.last().unwrap().contains(&format!("\"id:{rule},"));
        self.expected.http_code.is_none_or(|expected| expected == status)
            && match log.strip_prefix("Access denied with code ") {
                Some(code) => code == status.to_string(),
                None => log.is_empty() || outcome.rules.iter().any(last_id),
            }
    }

    /// The deviations that a case about one of the library's limits may contradict.
    fn contradicts(&self) -> Deviations {
        let sets = |directive| self.rules.iter().any(|rule| rule.starts_with(directive));
        [
            ("SecPcreMatchLimit", Deviation::BacktrackingBudget),
            ("SecArgumentsLimit", Deviation::ArgumentLimit),
            ("SecRequestBodyJsonDepthLimit", Deviation::ArgumentLimit),
            ("SecRequestBodyLimit", Deviation::BodyLimit),
            ("SecRequestBodyNoFilesLimit", Deviation::BodyLimit),
            ("SecResponseBodyLimit", Deviation::BodyAccessOff),
        ]
        .into_iter()
        .filter_map(|(directive, deviation)| sets(directive).then_some(deviation))
        .collect()
    }

    /// What became of the case, or how it failed.
    fn run(&self) -> Result<&'static str, String> {
        if self.rules.iter().any(|rule| rule.contains("test-cases/data/")) {
            return Ok("need a script or schema that the selection lacks");
        }
        // One case keeps its uploads, which should not outlive the test.
        let site = Site::new("");
        let uploads = format!("SecUploadDir {}", site.path("").display());
        let rules = self.rules.join("\n").replace("SecUploadDir /tmp", &uploads);
        let site = site.with("main.conf", rules + "\n");
        let engine = match (site.load(EngineKind::Core), &self.expected.parser_error) {
            (Err(_), Some(_)) => return Ok("are refused as expected"),
            (Ok(_), Some(error)) => return Err(format!("it loads, despite: {error}")),
            (Err(error), None) if error.to_string().contains("bad regular expression") => {
                return Ok("expect a broken pattern to load, which we refuse");
            }
            (Err(error), None) => return Err(error.to_string()),
            (Ok(loaded), None) => loaded.engine,
        };
        let (record, file) = (self.record(), site.path("main.conf"));
        let outcome = play(&mut *engine.transaction(), &record);
        let interpreter = move |undone| weir_loader::interpreter(&file, undone);
        if !self.is_met_by(&outcome) {
            let engine = interpreter(self.contradicts()).map_err(|error| error.to_string())?;
            return match self.is_met_by(&play(&mut *engine.transaction(), &record)) {
                true => Ok("are met once the deviation for their limit is undone"),
                false => Err(format!("it gives {outcome}")),
            };
        }
        if !site.rules()?.beyond_core().is_empty() {
            return Ok("are met on the assisted engine");
        }
        let library = site.load(EngineKind::Modsecurity).map_err(|error| error.to_string())?;
        let theirs = play(&mut *library.engine.transaction(), &record);
        match Comparer::new(interpreter).compare(&record, &outcome, &theirs).unwrap().fault() {
            Some(fault) => Err(format!("{outcome}, but the library gives {theirs}: {fault}")),
            None => Ok("are met, and agree with the library"),
        }
    }
}

#[test]
fn every_case_that_applies_is_met() {
    let Some(folder) = crate::shared("data/modsecurity-cases") else { return };
    let (mut counts, mut failures) = (BTreeMap::<_, usize>::new(), Vec::new());
    for case in crate::json_lists::<Case>(&folder) {
        match case.run() {
            Ok(fate) => *counts.entry(fate).or_default() += 1,
            Err(fault) => failures.push(format!("{}: {fault}\n  {:?}", case.title, case.rules)),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(!counts.is_empty());
    let counts: Vec<_> = counts.iter().map(|(fate, count)| format!("{count} {fate}")).collect();
    crate::announce(&format!("ModSecurity's cases: {}", counts.join("; ")));
}
