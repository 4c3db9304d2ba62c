//! The section that shows whether cost grows linearly: large requests through an engine alone, at
//! one size and at ten times it.
//!
//! libmodsecurity needs minutes for some of them and cannot be interrupted, so it runs in a child
//! process, which is killed when its time is up.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueEnum};
use fastrand::Rng;
use weir_engine::Transaction;
use weir_loader::{EngineKind, Options};
use weir_replay::Record;

use crate::Setup;
use crate::race::{Subject, spread};

const PATIENCE: Duration = Duration::from_secs(5);
/// The core's time is the median over this many different requests.
const RUNS: u64 = 3;
const RAISED_LIMITS: &str = "
SecRequestBodyLimit 268435456
SecRequestBodyNoFilesLimit 268435456
SecArgumentsLimit 1000000
";
const WORDS: [&str; 16] = [
    "the", "parcel", "arrived", "early,", "and", "its", "colour", "is", "good.", "We", "would",
    "buy", "it", "again", "for", "winter",
];

#[derive(Clone, Copy, ValueEnum)]
enum Shape {
    Arguments,
    Json,
    RandomUpload,
    TextUpload,
}

/// The flags with which this program runs libmodsecurity on one request, for its parent.
#[derive(Args)]
pub struct Child {
    #[arg(long, hide = true, requires = "child_rules")]
    child_shape: Option<Shape>,
    #[arg(long, hide = true, default_value_t = 1)]
    child_scale: usize,
    #[arg(long, hide = true)]
    child_rules: Option<PathBuf>,
}

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let (policy, folder) = (setup.policies[0], tempfile::tempdir()?);
    let rules = folder.path().join("rules.conf");
    std::fs::write(&rules, format!("Include {}{RAISED_LIMITS}", policy.path()?.display()))?;
    let options = Options { cache_dir: weir_loader::default_cache_dir(), ..Options::default() };
    let mut core = weir_loader::load(EngineKind::Core, &rules, &options)?.engine.transaction();

    println!("\nScaling: {policy} with its limits raised, one request that passes; CPU ms");
    let row = |[name, ours, growth, theirs, ratio]: [&str; 5]| {
        println!("  {name:<32}{ours:>10}{growth:>10}{theirs:>16}{ratio:>16}");
    };
    row(["", "core", "growth", "libmodsecurity", "core vs ModSec"]);
    for &shape in Shape::value_variants() {
        let (mut smaller, mut library_finished) = (None, true);
        for scale in [1, 10] {
            let name = shape.describe(scale);
            let times = (0..RUNS).map(|seed| millis(&mut core, shape.request(scale, seed)?));
            let times = times.collect::<anyhow::Result<Vec<_>>>().with_context(|| name.clone())?;
            let ours = spread(&times)[1];
            let growth = smaller.replace(ours).map(|smaller| format!("{:.1}x", ours / smaller));

            let theirs = if library_finished { library(shape, scale, &rules)? } else { None };
            library_finished = theirs.is_some();
            let (theirs, ratio) = match theirs {
                Some(theirs) => (format!("{theirs:.0}"), format!("1/{:.1}", theirs / ours)),
                None => (format!("over {} s", PATIENCE.as_secs()), String::new()),
            };
            row([&name, &format!("{ours:.1}"), &growth.unwrap_or_default(), &theirs, &ratio]);
        }
    }
    println!("  An upload is parsed whole, but REQUEST_BODY holds only the start of a large one.");
    Ok(())
}

/// A request that is refused at its first bytes must not pass for a cheap one.
fn millis(transaction: &mut Box<dyn Transaction>, record: Record) -> anyhow::Result<f64> {
    let run = transaction.run(&[record])?;
    ensure!(run.blocked == [false], "the request was blocked");
    Ok(run.cpu.as_secs_f64() * 1e3)
}

/// libmodsecurity's CPU time in milliseconds, if it finishes in time.
fn library(shape: Shape, scale: usize, rules: &Path) -> anyhow::Result<Option<f64>> {
    let shape = shape.to_possible_value().context("a shape without a name")?;
    let mut child = Command::new(std::env::current_exe()?)
        .args(["--child-shape", shape.get_name(), "--child-scale", &scale.to_string()])
        .args(["--child-rules".as_ref(), rules])
        .stdout(Stdio::piped())
        .spawn()?;
    let (sender, lines) = mpsc::channel();
    let output = BufReader::new(child.stdout.take().context("the child has no output")?);
    std::thread::spawn(move || {
        output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });

    // The first line says that the rules are loaded and the request is made.
    let answer = lines.recv().map_err(Into::into).and_then(|_| lines.recv_timeout(PATIENCE));
    child.kill()?;
    let status = child.wait()?;
    match answer {
        Ok(line) => Ok(Some(line.parse()?)),
        Err(RecvTimeoutError::Timeout) => Ok(None),
        Err(RecvTimeoutError::Disconnected) => bail!("libmodsecurity gave no time ({status})"),
    }
}

impl Child {
    /// Does the child's work, if this process is one.
    pub fn run(&self) -> Option<anyhow::Result<()>> {
        let (shape, rules) = self.child_shape.zip(self.child_rules.as_ref())?;
        let work = || {
            let library = weir_loader::load(EngineKind::Modsecurity, rules, &Options::default())?;
            let record = shape.request(self.child_scale, 0)?;
            println!("ready");
            println!("{}", millis(&mut library.engine.transaction(), record)?);
            Ok(())
        };
        Some(work())
    }
}

impl Shape {
    fn describe(self, scale: usize) -> String {
        match self {
            Self::Arguments => format!("{scale},000 arguments"),
            Self::Json => format!("{scale} MB of JSON, {},000 values", 50 * scale),
            Self::RandomUpload => format!("{} MB upload, random bytes", 10 * scale),
            Self::TextUpload => format!("{} MB upload, text", 10 * scale),
        }
    }

    fn request(self, scale: usize, seed: u64) -> anyhow::Result<Record> {
        let mut rng = Rng::with_seed(seed);
        let file_size = scale * 10_000_000;
        match self {
            Self::Arguments => {
                let fields = (0..1000 * scale).map(|n| format!("field{n}={}", text(&mut rng, '+')));
                let body = fields.collect::<Vec<_>>().join("&");
                post("application/x-www-form-urlencoded", body.into_bytes())
            }
            Self::Json => {
                // Five values in about a hundred bytes.
                let item = |_| {
                    let (id, sku, note) = (rng.u32(..), rng.u64(..), text(&mut rng, ' '));
                    let (price, count) = (rng.u16(..), rng.u8(..));
                    format!(
                        r#"{{"id":{id},"sku":"{sku:016x}","note":"{note}","price":{price}.99,"quantity":{count}}}"#
                    )
                };
                let items = (0..10_000 * scale).map(item).collect::<Vec<_>>().join(",");
                post("application/json", format!(r#"{{"items":[{items}]}}"#).into_bytes())
            }
            Self::RandomUpload => {
                let mut file = vec![0; file_size];
                rng.fill(&mut file);
                upload("photo.jpg", "image/jpeg", &file)
            }
            Self::TextUpload => {
                let mut file = Vec::with_capacity(file_size);
                while file.len() < file_size {
                    file.extend(WORDS[rng.usize(..WORDS.len())].bytes());
                    file.push(if rng.u8(..12) == 0 { b'\n' } else { b' ' });
                }
                upload("notes.txt", "text/plain", &file)
            }
        }
    }
}

/// Two words and a number, so that it seldom repeats.
fn text(rng: &mut Rng, space: char) -> String {
    let [first, second] = [(); 2].map(|()| WORDS[rng.usize(..WORDS.len())]);
    format!("{first}{space}{second}{space}{}", rng.u16(..))
}

fn upload(name: &str, content_type: &str, file: &[u8]) -> anyhow::Result<Record> {
    const BOUNDARY: &str = "----FormBoundary7d1f04a2c9b35e68";
    let head = format!(
        "--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\
         Content-Type: {content_type}\r\n\r\n"
    );
    let body = [head.as_bytes(), file, format!("\r\n--{BOUNDARY}--\r\n").as_bytes()].concat();
    post(&format!("multipart/form-data; boundary={BOUNDARY}"), body)
}

/// A request with this body, and the fewest headers that CRS accepts.
pub fn post(content_type: &str, body: Vec<u8>) -> anyhow::Result<Record> {
    let headers = [
        ("Host", "shop.example.test"),
        ("User-Agent", "weir-bench"),
        ("Accept", "*/*"),
        ("Content-Type", content_type),
        ("Content-Length", &body.len().to_string()),
    ];
    let line = serde_json::json!({"method": "POST", "uri": "/submit", "headers": headers});
    let mut record = Record::parse(&line.to_string()).map_err(anyhow::Error::msg)?;
    record.request.body = body;
    Ok(record)
}
