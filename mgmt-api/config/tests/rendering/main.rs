//! What a configuration is rendered to, and what the real rule sets then do.

mod files;
mod presets;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use weir_config::{Config, Format, Invalid, Machine, Rendered, Resources, RuleFiles, render};
use weir_engine::{Deviations, Engine};
use weir_loader::{EngineKind, Source};
use weir_replay::{Outcome, Record, play};

fn machine() -> Machine {
    Machine {
        module: "/lib/libweir_nginx.so".into(),
        nginx_version: [1, 22, 1],
        worker_cpus: None,
        pid_file: "/run/pid".into(),
        spool_dir: "/run/spool".into(),
        challenge_dir: "/run/challenges".into(),
        cache_dir: "/state/cache".into(),
        state_dir: "/run".into(),
        trusted_certificates: "/etc/ssl/certs/ca-certificates.crt".into(),
        open_files: 1024,
        exchange: None,
        reports: "/run/reports".into(),
        bans: "/run/bans".into(),
    }
}

fn release(major: u8, setup: PathBuf, folder: &Path) -> RuleFiles {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut rules: Vec<_> = files.filter(|it| it.extension() == Some("conf".as_ref())).collect();
    rules.sort();
    RuleFiles::Release { major, setup, rules }
}

/// Debian's CRS 3.3, and as `crs-4` the release beside the checkout, if it is there.
fn resources() -> Resources {
    let mut resources = Resources::default();
    let (setup, rules) =
        ("/etc/modsecurity/crs/crs-setup.conf", "/usr/share/modsecurity-crs/rules");
    resources.rule_sets.insert("debian".into(), release(3, setup.into(), rules.as_ref()));
    match weir_conformance::shared().map(|shared| shared.join("data/crs-4.28.0")) {
        Some(crs) => {
            let files = release(4, crs.join("crs-setup.conf.example"), &crs.join("rules"));
            resources.rule_sets.insert("crs-4".into(), files);
        }
        None => eprintln!("SKIPPED for want of ../shared: the part for CRS 4"),
    }
    resources
}

fn try_render(document: &str, resources: &Resources, folder: &Path) -> Result<Rendered, Invalid> {
    let config = Config::parse(format!("version = 1\n{document}").as_bytes(), Format::Toml)?;
    render(&config, &machine(), resources, folder)
}

/// A policy's files on disk.
struct Staged {
    source: Source,
    rendered: Rendered,
    _folder: TempDir,
}

impl Staged {
    /// `policy` has the keys of one, in TOML.
    fn new(policy: &str, resources: &Resources) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let document = format!("[policies.tested]\n{policy}");
        let rendered = try_render(&document, resources, folder.path()).unwrap();
        for (name, content) in &rendered.files {
            fs::write(folder.path().join(name), content).unwrap();
        }
        Self { source: rendered.policies["tested"].clone(), rendered, _folder: folder }
    }

    /// The policy on each release.
    fn on_each_release(policy: &str) -> Vec<Self> {
        let resources = resources();
        let stage = |name| Self::new(&format!("rule_set = '{name}'\n{policy}"), &resources);
        resources.rule_sets.keys().map(stage).collect()
    }

    /// libmodsecurity, and the core without the matcher that is slow to build.
    fn engines(&self) -> Engines {
        let stock = Source { kind: EngineKind::Modsecurity, ..self.source.clone() };
        let core = weir_loader::interpreter(&self.source.file, Deviations::NONE);
        Engines([stock.load().unwrap().engine, core.unwrap()])
    }
}

struct Engines([Arc<dyn Engine>; 2]);

impl Engines {
    /// What both make of a request.
    #[track_caller]
    fn judge(&self, request: &Value) -> Outcome {
        let record = Record::parse(&request.to_string()).unwrap();
        let [stock, core] = self.0.clone().map(|engine| play(&mut *engine.transaction(), &record));
        assert_eq!((stock.status, &stock.rules), (core.status, &core.rules), "{request}");
        core
    }

    #[track_caller]
    fn expect(&self, request: &Value, status: Option<u16>) {
        let outcome = self.judge(request);
        assert_eq!(outcome.status, status, "{request}: {:?}", outcome.rules);
    }
}

fn get(uri: &str) -> Value {
    let headers = [["Host", "app.test"], ["User-Agent", "curl/8.5.0"], ["Accept", "*/*"]];
    json!({ "method": "GET", "uri": uri, "headers": headers })
}

fn with_header(mut request: Value, name: &str, value: &str) -> Value {
    request["headers"].as_array_mut().unwrap().push(json!([name, value]));
    request
}

fn send(method: &str, content_type: &str, body: &str) -> Value {
    let mut request = with_header(get("/items/7"), "Content-Type", content_type);
    (request["method"], request["body"]) = (method.into(), body.into());
    with_header(request, "Content-Length", &body.len().to_string())
}
