//! Rule files in a folder of their own.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use weir_engine::Rules;
use weir_loader::{EngineKind, Loaded, Options};
use weir_replay::{Message, Record, play};
use weir_seclang::Diagnostic;

/// The rules start from `main.conf`.
pub struct Site(TempDir);

impl Site {
    pub fn new(main: impl AsRef<[u8]>) -> Self {
        Self(tempfile::tempdir().unwrap()).with("main.conf", main)
    }

    /// `rules`, after a line that turns the engine on.
    pub fn blocking(rules: &str) -> Self {
        Self::new(format!("SecRuleEngine On\n{rules}\n"))
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn load(&self, kind: EngineKind) -> Result<Loaded, weir_loader::Error> {
        weir_loader::load(kind, &self.path("main.conf"), &Options::default())
    }

    pub fn rules(&self) -> Result<Rules, String> {
        Rules::load(&self.path("main.conf")).map_err(|error| self.show(&error))
    }

    /// With paths relative to the folder.
    pub fn show(&self, diagnostic: &Diagnostic) -> String {
        diagnostic.to_string().replace(&format!("{}/", self.0.path().display()), "")
    }

    #[track_caller]
    pub fn assert_verdicts(&self, blocks: &[&str], passes: &[&str]) {
        let text = fs::read(self.path("main.conf")).unwrap().escape_ascii().to_string();
        let loaded = self.load(EngineKind::Core).unwrap_or_else(|error| panic!("{text}\n{error}"));
        let mut transaction = loaded.engine.transaction();
        let mut blocked = [blocks, passes].concat();
        blocked.retain(|uri| play(&mut *transaction, &get(uri)).blocked());
        assert_eq!(blocked, blocks, "{text}");
    }

    /// The error must start with `expected`.
    #[track_caller]
    pub fn assert_refused(&self, expected: &str) {
        let error = self.rules().err().unwrap_or_else(|| panic!("it loads, despite {expected}"));
        assert!(error.starts_with(expected), "expected {expected}\n but got {error}");
    }
}

pub fn get(uri: &str) -> Record {
    Record {
        client: ([127, 0, 0, 1], 49152).into(),
        method: "GET".into(),
        uri: uri.into(),
        version: "1.1".into(),
        request: Message::default(),
        response: None,
    }
}
