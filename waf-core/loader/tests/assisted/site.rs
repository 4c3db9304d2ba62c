//! A folder of rule files, and requests for its engines.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use weir_engine::Engine;
use weir_loader::{EngineKind, Error, Loaded, Options};
use weir_replay::{Outcome, Record, play};

pub struct Site(TempDir);

impl Site {
    /// A site whose `main.conf` turns the engine on in its first line, and then has `rules`.
    pub fn new(rules: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        let rules = rules.replace("$SITE", site.0.path().to_str().unwrap());
        site.with("main.conf", format!("SecRuleEngine On\n{rules}\n"))
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn try_load(&self, kind: EngineKind) -> Result<Loaded, Error> {
        let options = Options { state_dir: Some(self.0.path().into()), ..Options::default() };
        weir_loader::load(kind, &self.path("main.conf"), &options)
    }

    pub fn load(&self, kind: EngineKind) -> Loaded {
        self.try_load(kind).unwrap_or_else(|error| panic!("{kind}: {error}"))
    }

    /// Loads with the default choice, which must fall on the assisted engine.
    pub fn forced(&self) -> Loaded {
        let loaded = self.load(EngineKind::default());
        assert_eq!(loaded.kind, EngineKind::Assisted);
        loaded
    }

    /// Why the assisted engine refuses the rules, without the name of the folder.
    pub fn refusal(&self) -> String {
        let error = self.try_load(EngineKind::Assisted).err().expect("the rules load");
        self.shortened(error)
    }

    pub fn shortened(&self, text: impl ToString) -> String {
        text.to_string().replace(self.path("").to_str().unwrap(), "")
    }
}

pub fn get(uri: &str) -> Record {
    let line = serde_json::json!({"method": "GET", "uri": uri, "headers": [["Host", "site"]]});
    Record::parse(&line.to_string()).unwrap()
}

pub fn post(content_type: &str, body: impl Into<Vec<u8>>) -> Record {
    let mut record = Record { method: "POST".into(), ..get("/") };
    record.request.headers.push(("Content-Type".into(), content_type.into()));
    record.request.body = body.into();
    record
}

/// A multipart request with one part, which has these parameters of `Content-Disposition`.
pub fn multipart(parameters: &str, content: &str) -> Record {
    let part = format!("Content-Disposition: form-data; {parameters}\r\n\r\n{content}");
    post("multipart/form-data; boundary=b", format!("--b\r\n{part}\r\n--b--\r\n"))
}

pub fn outcome(engine: &dyn Engine, record: &Record) -> Outcome {
    play(&mut *engine.transaction(), record)
}

pub fn status(loaded: &Loaded, record: &Record) -> Option<u16> {
    outcome(&*loaded.engine, record).status
}

#[track_caller]
pub fn assert_verdicts(loaded: &Loaded, blocked: &[&str], passed: &[&str]) {
    for (uris, expected) in [(blocked, Some(403)), (passed, None)] {
        for uri in uris {
            assert_eq!(status(loaded, &get(uri)), expected, "{uri} on {}", loaded.kind);
        }
    }
}
