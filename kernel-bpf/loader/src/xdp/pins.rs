//! The folder that keeps programs and maps in the kernel: `program-ID`, and `NAME-vLAYOUT`.

use std::fs;
use std::path::{Path, PathBuf};

use libbpf_rs::ProgramHandle;
use rustix::fs::statfs;
use rustix::mount::{MountFlags, mount};
use weir_filter::layout::LAYOUT;

use super::program::refusal;
use crate::Error;

const BPF_FS_MAGIC: u32 = 0xcafe_4a11;
const PROGRAM: &str = "program-";

/// A folder on a BPF file system.
pub struct Pins(PathBuf);

impl Pins {
    pub(super) fn open(folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        if Self::existing(folder).is_none() {
            const DEED: &str = "mount a BPF file system";
            mount("bpf", folder, "bpf", MountFlags::empty(), c"mode=0700").map_err(|error| {
                match error {
                    rustix::io::Errno::PERM => Error::Forbidden(DEED),
                    other => Error::Refused(DEED, other.to_string()),
                }
            })?;
        }
        Ok(Self(folder.to_owned()))
    }

    pub(super) fn existing(folder: &Path) -> Option<Self> {
        let is_bpf = statfs(folder).is_ok_and(|found| found.f_type as u32 == BPF_FS_MAGIC);
        is_bpf.then(|| Self(folder.to_owned()))
    }

    pub(super) fn map(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}-v{LAYOUT}"))
    }

    /// The last that was pinned.
    pub(super) fn program(&self) -> Option<ProgramHandle> {
        let id = self.names().filter_map(|it| it.strip_prefix(PROGRAM)?.parse().ok()).max()?;
        ProgramHandle::from_pinned_path(self.program_path(id)).ok()
    }

    pub(super) fn has_had(&self, id: u32) -> bool {
        self.program_path(id).exists()
    }

    pub(super) fn pin(&self, program: ProgramHandle) -> Result<ProgramHandle, Error> {
        program
            .pin(self.program_path(program.id()))
            .map_err(|it| refusal("pin the filter", &it))?;
        Ok(program)
    }

    /// Lets older programs go, and the maps of other layouts.
    pub(super) fn release_all_but(&self, program: &ProgramHandle) {
        let (program, layout) = (format!("{PROGRAM}{}", program.id()), format!("-v{LAYOUT}"));
        self.release(|name| name != program && !name.ends_with(&layout));
    }

    pub(super) fn release_all(&self) {
        self.release(|_| true);
    }

    fn release(&self, is_meant: impl Fn(&str) -> bool) {
        let is_version = |it: &str| it.parse::<u32>().is_ok();
        let is_own = |name: &str| {
            name.starts_with(PROGRAM) || name.rsplit_once("-v").is_some_and(|it| is_version(it.1))
        };
        for name in self.names().filter(|name| is_own(name) && is_meant(name)) {
            // What stays only takes memory.
            _ = fs::remove_file(self.0.join(name));
        }
    }

    fn program_path(&self, id: u32) -> PathBuf {
        self.0.join(format!("{PROGRAM}{id}"))
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }
}
