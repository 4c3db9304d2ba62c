//! Compiles operators, and reads the files that they name.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_seclang::{
    self as syntax, Diagnostic, Located, OperatorKind, Position, list_entries, locate,
};

use super::Config;
use super::config::read_file;
use super::model::Check;
use super::names::Names;
use crate::operator::Operator;
use crate::operator::addresses::Addresses;
use crate::operator::phrases::Phrases;
use crate::operator::rbl::Blocklist;

/// The operators compiled so far, by kind, parameter and the files that it names.
#[derive(Default)]
pub struct Operators(HashMap<(OperatorKind, Vec<u8>, Vec<PathBuf>), Arc<Operator>>);

impl Operators {
    pub fn compile(
        &mut self,
        written: &Located<syntax::Operator>,
        names: &mut Names,
        config: &Config,
    ) -> Result<Check, Diagnostic> {
        use OperatorKind::*;
        let (kind, at) = (written.value.kind, &written.at);
        let Some(parameter) = written.value.parameter.as_text() else {
            return Ok(Check::Expanded(kind, names.template(&written.value.parameter, at)?));
        };
        let mut foreign = |reason: &str| {
            names.beyond_core.push(at.report(format!("@{kind} {reason}")));
            Ok(Check::Foreign)
        };
        let files = match kind {
            InspectFile => return foreign("runs a program or a script"),
            FuzzyHash => return foreign("needs ssdeep"),
            ValidateDtd | ValidateSchema => return foreign("validates XML"),
            PmFromFile | IpMatchFromFile if parameter.starts_with(b"https://") => {
                return foreign("fetches its list from a server");
            }
            PmFromFile | IpMatchFromFile => list_files(parameter, at),
            GeoLookup => return Ok(Check::GeoLookup),
            Rbl => {
                let key = config.blocklist_key.as_deref();
                return Ok(Check::Blocklist(Blocklist::new(parameter, key)));
            }
            _ => Vec::new(),
        };

        let key = (kind, parameter.to_vec(), files);
        if let Some(known) = self.0.get(&key) {
            return Ok(Check::Pure(known.clone()));
        }
        let operator = Arc::new(match kind {
            PmFromFile => phrases(&key.2, at)?,
            IpMatchFromFile => addresses(&key.2, at)?,
            _ => Operator::new(kind, parameter).map_err(|error| at.report(error))?,
        });
        self.0.insert(key, operator.clone());
        Ok(Check::Pure(operator))
    }
}

/// The files that a parameter names: one, even with spaces in its name, or several.
pub fn list_files(parameter: &[u8], at: &Position) -> Vec<PathBuf> {
    let located = |name| locate(Path::new(OsStr::from_bytes(name)), at);
    if located(parameter).exists() {
        return vec![located(parameter)];
    }
    parameter.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()).map(located).collect()
}

fn phrases(files: &[PathBuf], at: &Position) -> Result<Operator, Diagnostic> {
    let mut phrases = Vec::new();
    for file in files {
        phrases.extend(list_entries(&read_file(file, at)?).into_iter().map(|(_, phrase)| phrase));
    }
    Phrases::new(phrases).map(Operator::Phrases).map_err(|error| at.report(error))
}

fn addresses(files: &[PathBuf], at: &Position) -> Result<Operator, Diagnostic> {
    let mut addresses = Addresses::default();
    for file in files {
        for (line, entry) in list_entries(&read_file(file, at)?) {
            let entry = entry.split(|&byte| byte == b'#').next().unwrap_or_default();
            let place = Position { line, ..Position::start_of(file) };
            crate::operator::add_addresses(&mut addresses, entry).map_err(|e| place.report(e))?;
        }
    }
    Ok(Operator::Addresses(addresses))
}
