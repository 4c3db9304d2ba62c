//! Shuts the process in: it parses clients' bytes with a large C++ library.

use std::fs::File;
use std::io;
use std::path::Path;

use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetError, RulesetStatus};
use rustix::process::geteuid;
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Enough to compute, to fork and to use the descriptors that are open. None makes a socket, runs
/// a program or touches another process.
#[rustfmt::skip]
const SYSTEM_CALLS: &[libc::c_long] = {
    use libc::*;
    &[
        SYS_brk, SYS_madvise, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap, SYS_memfd_create,
        SYS_openat, SYS_close, SYS_fcntl, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_ftruncate,
        SYS_lseek, SYS_read, SYS_pread64, SYS_recvfrom, SYS_write, SYS_writev, SYS_pipe2,
        SYS_clone, SYS_set_robust_list, SYS_prctl, SYS_setitimer, SYS_wait4, SYS_exit_group,
        SYS_futex, SYS_sched_yield, SYS_restart_syscall, SYS_sigaltstack,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,
        SYS_clock_gettime, SYS_getrusage, SYS_getrandom, SYS_getpid, SYS_gettid, SYS_geteuid,
    ]
};

/// The protections that hold.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct Sandbox {
    /// The id of the user that it runs as.
    user: u32,
    /// No file on any file system can be opened, nor anything of another process.
    landlock: bool,
    /// There is no network, and no other program can be run or signalled.
    seccomp: bool,
    /// Whether opening the forbidden paths was tried and failed.
    pub is_isolated: bool,
}

impl Sandbox {
    /// Takes every protection that the kernel has, for good. The process must have one thread.
    pub fn enter(forbidden: &[&Path]) -> io::Result<Self> {
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        set_no_new_privs(true)?;
        Ok(Self {
            user: geteuid().as_raw(),
            landlock: forbid_files().is_ok_and(|status| status != RulesetStatus::NotEnforced),
            seccomp: filter_system_calls().is_ok(),
            is_isolated: forbidden.iter().all(|path| File::open(path).is_err()),
        })
    }
}

fn forbid_files() -> Result<RulesetStatus, RulesetError> {
    let rules = Ruleset::default().handle_access(AccessFs::from_all(ABI::V5))?;
    Ok(rules.create()?.restrict_self()?.ruleset)
}

fn filter_system_calls() -> Result<(), seccompiler::Error> {
    let allowed = SYSTEM_CALLS.iter().map(|&call| (call, Vec::new())).collect();
    // The C library falls back from a call that seems not to exist.
    let otherwise = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
    let machine = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(allowed, otherwise, SeccompAction::Allow, machine)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;
    use std::time::Duration;

    use super::*;
    use crate::child;

    #[test]
    fn what_it_reports_holds() {
        let own_file = tempfile::NamedTempFile::new().unwrap();
        let inside = child::run(Duration::from_secs(60), || {
            let sandbox = Sandbox::enter(&[own_file.path()]).unwrap();
            let has_no_socket = UdpSocket::bind("127.0.0.1:0").is_err();
            ([sandbox.landlock, sandbox.seccomp], [sandbox.is_isolated, has_no_socket])
        });
        let (reported, found) = inside.unwrap();
        assert_eq!(reported, found);
        assert!(reported[1], "the kernel should have seccomp");
    }
}
