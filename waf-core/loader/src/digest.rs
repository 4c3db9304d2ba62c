//! Tells whether two processes have loaded the same rules.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use weir_engine::list_files;
use weir_seclang::{
    Action, Directive, Document, Located, OperatorKind, PathSetting, Setting, locate, print,
};

/// A longer data file, such as a database of countries, is not read to see whether it has changed.
const LONGEST_COMPARED: u64 = 1 << 20;

/// A hash of the directives and of the data files that the core reads for them. It holds between
/// the programs of one build. Only the operator chooses its input, so it need not resist attack.
pub fn digest(document: &Document) -> u64 {
    let mut hasher = DefaultHasher::new();
    for directive in &document.directives {
        print(&directive.value).hash(&mut hasher);
        // One that cannot be read is the compiler's to report.
        data_files(directive).iter().for_each(|file| fs::read(file).ok().hash(&mut hasher));
    }
    hasher.finish()
}

/// The state of a document's data files.
#[derive(PartialEq)]
pub(crate) struct DataFiles(Vec<Option<State>>);

#[derive(PartialEq)]
enum State {
    Content(Vec<u8>),
    Stamp { inode: u64, size: u64, changed: (i64, i64) },
}

impl DataFiles {
    pub(crate) fn of(document: &Document) -> Self {
        Self(document.directives.iter().flat_map(data_files).map(|file| state(&file)).collect())
    }
}

fn state(file: &Path) -> Option<State> {
    let metadata = fs::metadata(file).ok()?;
    let (inode, size) = (metadata.ino(), metadata.len());
    if size <= LONGEST_COMPARED {
        return fs::read(file).ok().map(State::Content);
    }
    Some(State::Stamp { inode, size, changed: (metadata.ctime(), metadata.ctime_nsec()) })
}

/// Whether libmodsecurity reads scripts, schemas or servers for it. What those lead to is not
/// known, so only loading it again is sure to see a change.
pub(crate) fn reads_untracked_files(document: &Document) -> bool {
    use OperatorKind::*;
    let executes =
        |all: &[Located<Action>]| all.iter().any(|it| matches!(it.value, Action::Exec(_)));
    document.directives.iter().any(|directive| match &directive.value {
        Directive::Script(..) | Directive::RemoteRules { .. } => true,
        Directive::Rule { operator: Located { value: operator, .. }, actions, .. } => {
            let is_url = operator.parameter.as_text().is_some_and(|it| it.starts_with(b"https://"));
            matches!(operator.kind, InspectFile | FuzzyHash | ValidateDtd | ValidateSchema)
                || matches!(operator.kind, PmFromFile | IpMatchFromFile) && is_url
                || executes(actions)
        }
        Directive::Action(actions)
        | Directive::DefaultAction(actions)
        | Directive::UpdateActions(_, actions) => executes(actions),
        _ => false,
    })
}

fn data_files(directive: &Located<Directive>) -> Vec<PathBuf> {
    match &directive.value {
        Directive::Rule { operator: Located { value, at }, .. }
            if matches!(value.kind, OperatorKind::PmFromFile | OperatorKind::IpMatchFromFile) =>
        {
            list_files(value.parameter.as_text().unwrap_or_default(), at)
        }
        Directive::Setting(
            Setting::UnicodeMapFile(file, _) | Setting::Path(PathSetting::GeoLookupDb, file),
        ) => vec![locate(file, &directive.at)],
        _ => Vec::new(),
    }
}
