//! Reads a rule file and all that it includes, and the lists that rules refer to.

use std::fs;
use std::path::{Path, PathBuf};

use crate::lines::{decode, physical_lines};
use crate::{Diagnostic, Directive, Located, Position, parse};

/// The directives of a rule file, in order.
#[derive(Clone, Debug, Default)]
pub struct Document {
    /// The file that was named; the others are included from it.
    pub file: PathBuf,
    /// What the text says.
    pub directives: Vec<Located<Directive>>,
    /// What it may not mean to say.
    pub warnings: Vec<Diagnostic>,
}

/// The text that a [`Document`] was made of.
#[derive(Debug, Default)]
pub struct Sources {
    /// With their content, the named one first.
    files: Vec<(PathBuf, Vec<u8>)>,
    /// Each `Include`'s pattern and place, and the files that it found.
    includes: Vec<(PathBuf, Position, Vec<PathBuf>)>,
}

impl Sources {
    /// Whether loading `file` now would read the same. It must be in the folder of the one that
    /// was loaded. This costs a small part of what parsing does.
    pub fn are_those_of(&self, file: &Path) -> bool {
        let holds = |file: &Path, bytes: &Vec<u8>| fs::read(file).is_ok_and(|now| now == *bytes);
        let Some(((_, first), included)) = self.files.split_first() else { return false };
        holds(file, first)
            && included.iter().all(|(file, bytes)| holds(file, bytes))
            && (self.includes.iter())
                .all(|(pattern, at, files)| expand(pattern, at).as_ref() == Ok(files))
    }
}

/// Parses `file`, with each `Include` replaced by the directives that it brings in.
pub fn load(file: &Path) -> Result<Document, Diagnostic> {
    load_with_sources(file).map(|(document, _)| document)
}

/// The same, and what was read for it.
pub fn load_with_sources(file: &Path) -> Result<(Document, Sources), Diagnostic> {
    let mut document = Document { file: file.into(), ..Document::default() };
    let mut sources = Sources::default();
    include(file, &Position::start_of(file), &mut Vec::new(), &mut document, &mut sources)?;
    Ok((document, sources))
}

/// `open` holds the files that are being included, outermost first.
fn include(
    file: &Path,
    from: &Position,
    open: &mut Vec<PathBuf>,
    document: &mut Document,
    sources: &mut Sources,
) -> Result<(), Diagnostic> {
    let bytes = fs::read(file)
        .map_err(|error| from.report(format!("cannot read {}: {error}", file.display())))?;
    let identity = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    if let Some(first) = open.iter().position(|outer| *outer == identity) {
        let cycle = open[first..].iter().chain([&identity]).map(|path| path.display().to_string());
        let cycle = cycle.collect::<Vec<_>>().join(" includes ");
        return Err(from.report(format!("include cycle: {cycle}")));
    }

    open.push(identity);
    let parsed = parse(&bytes, file)?;
    sources.files.push((file.into(), bytes));
    document.warnings.extend(parsed.warnings);
    for directive in parsed.directives {
        let Directive::Include { pattern, optional } = &directive.value else {
            document.directives.push(directive);
            continue;
        };
        let files = expand(pattern, &directive.at)?;
        if files.is_empty() && !optional {
            return Err(directive.at.report(format!(
                "no file matches {}; use IncludeOptional if it may be absent",
                folder_of(&directive.at).join(pattern).display()
            )));
        }
        for file in &files {
            include(file, &directive.at, open, document, sources)?;
        }
        sources.includes.push((pattern.clone(), directive.at, files));
    }
    open.pop();
    Ok(())
}

/// The files that an `Include` names, in the byte order of their paths.
fn expand(pattern: &Path, at: &Position) -> Result<Vec<PathBuf>, Diagnostic> {
    let literal = locate(pattern, at);
    if literal.is_file() {
        return Ok(vec![literal]);
    }
    let pattern = if literal.is_dir() { pattern.join("*.conf") } else { pattern.to_owned() };
    // As in a shell, `*` skips hidden files, among which are editors' locks and `._` files.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let options = glob::MatchOptions { case_sensitive: true, ..options };
    for folder in [folder_of(at), Path::new("")] {
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        let full = Path::new(&folder).join(&pattern);
        let mut files = glob::glob_with(&full.to_string_lossy(), options)
            .map_err(|error| at.report(format!("bad wildcard in {}: {error}", pattern.display())))?
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| at.report(error.to_string()))?;
        files.retain(|file| !file.is_dir());
        files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        if !files.is_empty() {
            return Ok(files);
        }
    }
    Ok(Vec::new())
}

fn folder_of(at: &Position) -> &Path {
    at.file.parent().unwrap_or(Path::new(""))
}

/// The file that `path` means when written at `at`: the one beside that rule file, or failing
/// that, the one in the working directory, where libmodsecurity also looks.
pub fn locate(path: &Path, at: &Position) -> PathBuf {
    let beside = folder_of(at).join(path);
    if !beside.exists() && path.exists() { path.to_owned() } else { beside }
}

/// The entries of a phrase or address file with their line numbers, whatever its encoding and
/// line ends. Blank lines and comments are left out; spaces around an entry are kept.
pub fn list_entries(bytes: &[u8]) -> Vec<(usize, Vec<u8>)> {
    physical_lines(&decode(bytes))
        .filter(|(_, line)| line.trim_ascii().first().is_some_and(|&first| first != b'#'))
        .map(|(number, line)| (number, line.to_vec()))
        .collect()
}
