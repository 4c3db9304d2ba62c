//! What the user hands over: files, and secrets, which are never taken from the command line.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use console::Term;

/// A file's content, or for `-`, standard input's.
pub fn bytes(file: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match file == Path::new("-") {
        true => io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        false => fs::read(file),
    };
    read.with_context(|| format!("cannot read {}", file.display()))
}

/// The same as text, from UTF-8 or UTF-16.
pub fn text(file: &Path) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy(&weir_seclang::decode(&bytes(file)?)).into_owned())
}

/// From the terminal without an echo, twice if it `is_new`; or the first line of standard input.
pub fn secret(what: &str, is_new: bool) -> anyhow::Result<String> {
    secrets([what], is_new).map(|[only]| only)
}

/// The same for several, each on a line.
pub fn secrets<const N: usize>(names: [&str; N], is_new: bool) -> anyhow::Result<[String; N]> {
    let piped = (!io::stdin().is_terminal()).then(|| text(Path::new("-"))).transpose()?;
    let mut lines = piped.as_deref().map(str::lines);
    let ask = |prompt: String| {
        Term::stderr().write_str(&prompt).and_then(|()| Term::stderr().read_secure_line())
    };
    let mut secrets = names.map(|_| String::new());
    for (what, secret) in names.into_iter().zip(&mut secrets) {
        if let Some(lines) = &mut lines {
            let missing = || format!("expected the {what} on standard input");
            lines.next().with_context(missing)?.clone_into(secret);
        } else {
            *secret = ask(format!("The {what}: "))?;
            ensure!(!is_new || ask("Again: ".to_owned())? == *secret, "the two differ");
        }
    }
    Ok(secrets)
}
