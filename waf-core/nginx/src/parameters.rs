//! The `NAME=VALUE` parameters of the `weir_rules` directive.

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use weir_exchange::SiteId;
use weir_loader::{Blocking, EngineKind, Options, Pruning, Stack};

const BLOCKING: &str = "expected complete, early or adaptive";
const PRUNING: &str = "expected off, exact or stack";

#[derive(Default)]
pub struct Parameters {
    pub kind: EngineKind,
    pub options: Options,
    pub name: Option<SiteId>,
    pub plan: Option<PathBuf>,
    pub bans: Option<PathBuf>,
    pub reports: Option<PathBuf>,
    pub rings: Option<PathBuf>,
    pub snapshots: Option<PathBuf>,
}

impl Parameters {
    pub fn parse(words: &[&[u8]]) -> Result<Self, String> {
        let mut parameters = Self::default();
        parameters.options.blocking = Blocking::Adaptive;
        for word in words {
            let fault = |cause| format!("\"{}\": {cause}", word.escape_ascii());
            let equals = word.iter().position(|&byte| byte == b'=');
            let (name, value) =
                equals.map_or((&[][..], *word), |at| (&word[..at], &word[at + 1..]));
            parameters.set(name, value).map_err(fault)?;
        }
        let Options { pruning, stack, .. } = &parameters.options;
        if *pruning != Pruning::Stack && *stack != Stack::default() {
            return Err("without and static_path need pruning=stack".to_owned());
        }
        if parameters.rings.is_some() != parameters.snapshots.is_some() {
            return Err("the parameters rings and snapshots go together".to_owned());
        }
        if parameters.name.is_none() && (parameters.rings.is_some() || parameters.reports.is_some())
        {
            return Err("the parameters reports and rings need site".to_owned());
        }
        Ok(parameters)
    }

    fn set(&mut self, name: &[u8], value: &[u8]) -> Result<(), String> {
        match name {
            b"engine" => self.kind = parse(value)?,
            b"blocking" => self.options.blocking = parse(value).or(Err(BLOCKING))?,
            b"pruning" => self.options.pruning = parse(value).or(Err(PRUNING))?,
            b"without" => self.options.stack.without.push(parse(value)?),
            b"static_path" => self.options.stack.static_paths.push(parse(value)?),
            b"cache" => self.options.cache_dir = Some(path(value)),
            b"state" => self.options.state_dir = Some(path(value)),
            b"site" => self.name = Some(SiteId::of(value)),
            b"plan" => self.plan = Some(path(value)),
            b"bans" => self.bans = Some(path(value)),
            b"reports" => self.reports = Some(path(value)),
            b"rings" => self.rings = Some(path(value)),
            b"snapshots" => self.snapshots = Some(path(value)),
            _ => return Err("unknown parameter".to_owned()),
        }
        Ok(())
    }
}

fn parse<T: FromStr<Err: Display>>(value: &[u8]) -> Result<T, String> {
    String::from_utf8_lossy(value).parse().map_err(|error: T::Err| error.to_string())
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
