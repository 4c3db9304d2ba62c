//! Other projects' engines. Each is a small program under `peers/`, built when it is first needed.
//!
//! A peer gets a rule file as its argument. Each line of its input is a JSON array of requests, as
//! in a traffic file. It answers each with a line that holds a [`Run`], for which it has timed
//! phases 1, 2 and 5 and not the reading of the requests.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;
use weir_replay::Record;

use crate::race::{Contender, Pace, Run, Subject};
use crate::traffic;

/// CRS blocks this at every paranoia level.
const ATTACK: &str = "/?file=../../../etc/passwd";

pub struct Peer {
    pub name: &'static str,
    program: PathBuf,
}

/// Builds them in a folder beside this program.
pub fn build() -> anyhow::Result<Vec<Peer>> {
    let folder = std::env::current_exe()?.with_file_name("peers");
    let (coraza, zentinel) = (folder.join("coraza-peer"), folder.join("release/zentinel-peer"));
    // `.ci/setup bench` puts it there, for the system's may be too old.
    let go = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/go/bin/go");
    compile("coraza", Command::new(go).args(["build", "-buildvcs=false", "-o"]).arg(&coraza))?;
    let cargo = ["build", "--quiet", "--release", "--locked", "--target-dir"];
    compile("zentinel", Command::new("cargo").args(cargo).arg(&folder))?;
    Ok(vec![
        Peer { name: "Coraza", program: coraza },
        Peer { name: "zentinel-modsec", program: zentinel },
    ])
}

fn compile(peer: &str, command: &mut Command) -> anyhow::Result<()> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(peer);
    let tool = command.get_program().display().to_string();
    let status = command.current_dir(&source).status();
    let status =
        status.with_context(|| format!("cannot run {tool}, which `.ci/setup bench` provides"))?;
    ensure!(status.success(), "{tool} cannot build {}", source.display());
    Ok(())
}

impl Peer {
    pub fn contender(&self, rules: &Path) -> anyhow::Result<Contender> {
        let rules = with_absolute_includes(rules)?;
        let mut command = Command::new(&self.program);
        command.arg(rules.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let output = BufReader::new(child.stdout.take().context("the peer has no output")?);
        let mut running = Running { child, output };

        // A peer that has loaded no rules must not pass for a quick one.
        let attack = Record { uri: ATTACK.into(), ..traffic::get()? };
        let run = running.run(&[attack]).context(self.name)?;
        ensure!(run.blocked == [true], "{} lets {ATTACK} pass", self.name);
        Ok(Contender::new(self.name, Pace::Slow, running))
    }
}

/// A copy of a rule file that both peers read as it is meant. Coraza looks for a relative wildcard
/// in its working folder, and zentinel-modsec beside the file that it read last. Where they find
/// nothing, they go on without an error.
fn with_absolute_includes(rules: &Path) -> anyhow::Result<NamedTempFile> {
    let mut copy = NamedTempFile::new()?;
    for line in std::fs::read_to_string(rules)?.lines() {
        match line.strip_prefix("Include ") {
            Some(path) => writeln!(copy, "Include {}", rules.with_file_name(path).display())?,
            None => writeln!(copy, "{line}")?,
        }
    }
    Ok(copy)
}

struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Subject for Running {
    fn run(&mut self, records: &[Record]) -> anyhow::Result<Run> {
        let batch: Value = records.iter().map(traffic::request_line).collect();
        let input = self.child.stdin.as_mut().context("the peer has no input")?;
        input.write_all(format!("{batch}\n").as_bytes()).context("the peer has ended")?;
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "the peer has ended");
        let run: Run = serde_json::from_str(&line)?;
        ensure!(run.blocked.len() == records.len(), "the peer has left out requests");
        Ok(run)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // This closes its input first, upon which it ends.
        let _ = self.child.wait();
    }
}
