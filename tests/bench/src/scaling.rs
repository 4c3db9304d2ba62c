//! The section that shows whether cost grows linearly: large requests through an engine alone, at
//! one size and at ten times it.

use std::time::Duration;

use anyhow::{Context, ensure};
use fastrand::Rng;
use weir_loader::EngineKind;
use weir_replay::Record;

use crate::engine::{self, Caches};
use crate::race::{Run, Subject, spread};
use crate::traffic::post;
use crate::{Setup, library};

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

#[derive(Clone, Copy)]
enum Shape {
    Arguments,
    Json,
    RandomUpload,
    TextUpload,
}

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let policy = setup.policies[0];
    let rules = engine::amended(policy, RAISED_LIMITS)?;
    let mut core = engine::transaction(EngineKind::Core, rules.path(), Caches::On)?;

    println!("\nScaling: {policy} with its limits raised, one request that passes; CPU ms");
    let row = |[name, ours, growth, theirs, ratio]: [&str; 5]| {
        println!("  {name:<32}{ours:>10}{growth:>10}{theirs:>16}{ratio:>16}");
    };
    row(["", "core", "growth", "libmodsecurity", "core vs ModSec"]);
    for shape in [Shape::Arguments, Shape::Json, Shape::RandomUpload, Shape::TextUpload] {
        let (mut smaller, mut library_finished) = (None, true);
        for scale in [1, 10] {
            let name = shape.describe(scale);
            let times = (0..RUNS).map(|seed| millis(core.run(&[shape.request(scale, seed)?])?));
            let times = times.collect::<anyhow::Result<Vec<_>>>().with_context(|| name.clone())?;
            let ours = spread(&times)[1];
            let growth = smaller.replace(ours).map(|smaller| format!("{:.1}x", ours / smaller));

            let mut theirs = None;
            if library_finished {
                let run = library::time(rules.path(), &shape.request(scale, 0)?, PATIENCE)?;
                theirs = run.map(millis).transpose()?;
            }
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
fn millis(run: Run) -> anyhow::Result<f64> {
    ensure!(run.blocked == [false], "the request was blocked");
    Ok(run.millis())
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
