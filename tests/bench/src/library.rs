//! Times libmodsecurity on one request. It needs minutes for some and cannot be interrupted, so it
//! runs in a child process, which is killed when its time is up.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use weir_loader::{EngineKind, Options};
use weir_replay::Record;

use crate::race::{Run, Subject};
use crate::traffic;

/// What the request cost, if it is done within `patience`.
pub fn time(rules: &Path, record: &Record, patience: Duration) -> anyhow::Result<Option<Run>> {
    let mut child = Command::new(std::env::current_exe()?)
        .args(["--child-rules".as_ref(), rules])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let line = traffic::request_line(record).to_string();
    child.stdin.take().context("the child has no input")?.write_all(line.as_bytes())?;
    let (sender, lines) = mpsc::channel();
    let output = BufReader::new(child.stdout.take().context("the child has no output")?);
    std::thread::spawn(move || {
        output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });

    // The first line says that the request is read and the rules are loaded.
    let answer = lines.recv().map_err(Into::into).and_then(|_| lines.recv_timeout(patience));
    child.kill()?;
    let status = child.wait()?;
    match answer {
        Ok(line) => Ok(Some(serde_json::from_str(&line)?)),
        Err(RecvTimeoutError::Timeout) => Ok(None),
        Err(RecvTimeoutError::Disconnected) => bail!("libmodsecurity gave no time ({status})"),
    }
}

/// The flag that makes this program such a child.
#[derive(Args)]
pub struct Child {
    #[arg(long, hide = true)]
    child_rules: Option<PathBuf>,
}

impl Child {
    /// Does the child's work, if this process is one.
    pub fn run(&self) -> Option<anyhow::Result<()>> {
        self.child_rules.as_deref().map(|rules| {
            let line = io::read_to_string(io::stdin())?;
            let record = Record::parse(&line).map_err(anyhow::Error::msg)?;
            let library = weir_loader::load(EngineKind::Modsecurity, rules, &Options::default())?;
            println!("ready");
            let run = library.engine.transaction().run(&[record])?;
            println!("{}", serde_json::to_string(&run)?);
            Ok(())
        })
    }
}
