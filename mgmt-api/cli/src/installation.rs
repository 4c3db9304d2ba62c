//! Finds the files that come with this program.

use std::env;
use std::path::PathBuf;

/// Beside the program in a build, and in `lib/weir` in an installation. An error has the first.
pub fn find(name: &str) -> Result<PathBuf, PathBuf> {
    let program = env::current_exe().unwrap_or_default();
    let built = program.with_file_name(name);
    let installed = program.ancestors().nth(2).map(|prefix| prefix.join("lib/weir").join(name));
    std::iter::once(built.clone()).chain(installed).find(|file| file.is_file()).ok_or(built)
}
