//! Phrase and address files that match less than they seem to.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use weir_seclang::{Directive, OperatorKind, Position, list_entries};

use super::Lint;
use crate::rules::operator::list_files;

impl Lint<'_> {
    /// CRS is left out, for its phrases have their spaces on purpose.
    pub fn lists(&mut self) {
        let mut seen = HashSet::new();
        let chains = self.chains.iter().filter(|chain| !chain.is_from_crs());
        for link in chains.flat_map(|chain| &chain.links) {
            if let Directive::Rule { operator, .. } = &link.value
                && let kind @ (OperatorKind::PmFromFile | OperatorKind::IpMatchFromFile) =
                    operator.value.kind
                && let Some(parameter) = operator.value.parameter.as_text()
            {
                for file in list_files(parameter, &operator.at) {
                    if seen.insert(file.clone()) {
                        self.list(&file, kind, &operator.at);
                    }
                }
            }
        }
    }

    fn list(&mut self, file: &Path, kind: OperatorKind, at: &Position) {
        // What cannot be read here is on a server.
        let Ok(bytes) = fs::read(file) else { return };
        let entries = list_entries(&bytes);
        let mut padded = entries.iter().filter(|(_, entry)| entry.trim_ascii() != entry);
        if entries.is_empty() {
            self.warnings.push(at.report(format!("{} has no entries", file.display())));
        } else if let Some(&(line, _)) = padded.next().filter(|_| kind == OperatorKind::PmFromFile)
        {
            let others = match padded.count() {
                0 => String::new(),
                count => format!(", here and on {count} more lines"),
            };
            self.warnings.push(Position { line, ..Position::start_of(file) }.report(format!(
                "the spaces around a phrase are part of it; unless they must match, remove \
                 them{others}"
            )));
        }
    }
}
