//! Where a user's compiled matchers are kept.
//!
//! A matcher is loaded without being checked against its rules, so whoever can write one can
//! switch rules off. The directory must therefore be out of every other user's reach.

use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};

const STICKY: u32 = 0o1000;
const GROUP_WRITES: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;

/// This user's cache directory, created if need be: the first safe one of `$XDG_CACHE_HOME/weir`,
/// `~/.cache/weir` and `weir-cache-UID` in the temporary directory.
pub fn default_cache_dir() -> Option<PathBuf> {
    let under = |variable, rest| env::var_os(variable).map(|base| Path::new(&base).join(rest));
    let temporary = env::temp_dir().join(format!("weir-cache-{}", geteuid().as_raw()));
    [under("XDG_CACHE_HOME", "weir"), under("HOME", ".cache/weir"), Some(temporary)]
        .into_iter()
        .flatten()
        .filter(|dir| dir.is_absolute())
        .find_map(|dir| claim(&dir))
}

/// Creates `dir` and resolves its links, unless another user could change what is in it.
fn claim(dir: &Path) -> Option<PathBuf> {
    // Look first, so that root, run with a user's HOME, leaves nothing there.
    let existing = dir.ancestors().find_map(|ancestor| ancestor.canonicalize().ok())?;
    if !existing.ancestors().all(keeps_its_entries) {
        return None;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(dir).ok()?;
    let dir = dir.canonicalize().ok()?;
    let metadata = fs::metadata(&dir).ok()?;
    let private = metadata.uid() == geteuid().as_raw()
        && metadata.mode() & (GROUP_WRITES | OTHERS_WRITE) == 0;
    (private && dir.ancestors().all(keeps_its_entries)).then_some(dir)
}

/// Whether only this user and root can rename or remove this user's entries in `dir`.
fn keeps_its_entries(dir: &Path) -> bool {
    let Ok(metadata) = fs::metadata(dir) else { return false };
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // Debian gives each user a group of the same number, and lets it write by default.
    let own_group = metadata.gid() == group && group == user;
    let strangers = if own_group { OTHERS_WRITE } else { GROUP_WRITES | OTHERS_WRITE };
    [0, user].contains(&metadata.uid())
        && (metadata.mode() & strangers == 0 || metadata.mode() & STICKY != 0)
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn dir_with_mode(mode: u32) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        fs::set_permissions(&dir, Permissions::from_mode(mode)).unwrap();
        dir
    }

    #[test]
    fn a_new_directory_is_private() {
        for mode in [0o755, 0o1777] {
            let parent = dir_with_mode(mode);
            let dir = claim(&parent.path().join(".cache/weir")).unwrap();
            assert_eq!(fs::metadata(dir).unwrap().mode() & 0o777, 0o700);
        }
    }

    #[test]
    fn a_directory_that_others_can_write_is_refused() {
        for mode in [0o777, 0o1777, 0o770] {
            assert_eq!(claim(dir_with_mode(mode).path()), None, "{mode:o}");
        }
    }

    #[test]
    fn nothing_is_made_where_others_could_swap_it() {
        let parent = dir_with_mode(0o777);
        let dir = parent.path().join("weir");
        assert_eq!(claim(&dir), None);
        assert!(!dir.exists());
    }
}
