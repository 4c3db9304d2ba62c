//! Tells whether two processes have loaded the same rules.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use weir_engine::list_files;
use weir_seclang::{
    Directive, Document, Located, OperatorKind, PathSetting, Setting, locate, print,
};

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
