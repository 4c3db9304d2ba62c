//! Runs the system's programs, and writes its files.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

pub const PUBLIC: u32 = 0o644;
pub const SECRET: u32 = 0o600;

/// Its output. An error has its last words.
pub fn run(program: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).env_remove("NOTIFY_SOCKET").stdin(Stdio::null());
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let last = complaint.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    ensure!(output.status.success(), "{program} has failed ({}): {last}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Does not wait, for the unit may be ordered after this one.
pub fn systemctl(verb: &str, unit: &str) -> anyhow::Result<()> {
    run("systemctl", &["--no-block", verb, unit]).map(drop)
}

/// Gives `file` this text in one step that outlasts a power cut. Returns whether it had another, or,
/// if it was not there, whether the text is not empty.
pub fn put(file: impl AsRef<Path>, text: &str, mode: u32) -> anyhow::Result<bool> {
    let file = file.as_ref();
    if read(file) == text {
        return Ok(false);
    }
    let write = || {
        let folder = file.parent().unwrap_or(file);
        fs::create_dir_all(folder)?;
        let mut fresh = NamedTempFile::new_in(folder)?;
        fresh.write_all(text.as_bytes())?;
        fresh.as_file().set_permissions(Permissions::from_mode(mode))?;
        fresh.as_file().sync_all()?;
        fresh.persist(file)?;
        File::open(folder)?.sync_all()
    };
    write().map(|()| true).with_context(|| format!("cannot write {}", file.display()))
}

/// Writes to a file of the kernel's.
pub fn set(file: impl AsRef<Path>, value: impl ToString) -> anyhow::Result<()> {
    let (file, value) = (file.as_ref(), value.to_string());
    fs::write(file, &value).with_context(|| format!("cannot set {} to {value}", file.display()))
}

/// Empty if it cannot be read.
pub fn read(file: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

/// The names in a folder, sorted. None if it cannot be read.
pub fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
    names.sort();
    names
}

/// The first word after `name` at the start of a line.
pub fn field<'a>(text: &'a str, name: &str) -> &'a str {
    let rest = text.lines().find_map(|line| line.strip_prefix(name));
    rest.and_then(|it| it.split_whitespace().next()).unwrap_or_default()
}
