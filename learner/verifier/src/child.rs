//! Runs work in a forked process, which may crash or be cut short at no cost to this one.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, set_parent_process_death_signal, waitpid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why there is no result.
#[derive(Debug, Eq, PartialEq)]
pub enum Failure {
    /// Its time ran out.
    TooSlow,
    /// It crashed, or could not start.
    Broken,
}

/// Returns what `work` does, if it needs less than `limit` of processor time. It must take no
/// lock that another thread may hold, other than the allocator's.
pub fn run<T: Serialize + DeserializeOwned>(
    limit: Duration,
    work: impl FnOnce() -> T,
) -> Result<T, Failure> {
    let (mut reader, mut writer) = io::pipe().map_err(|_| Failure::Broken)?;
    // SAFETY: the child runs `work` alone, and the C library keeps its allocator sound for it.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // Whatever goes wrong, the parent finds no result.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            end_after(limit)?;
            writer.write_all(&serde_json::to_vec(&work())?)
        }));
        // SAFETY: it takes no memory, and runs none of the parent's destructors.
        unsafe { libc::_exit(0) }
    }
    drop(writer);
    let child = Pid::from_raw(child.max(0)).ok_or(Failure::Broken)?;
    let mut result = Vec::new();
    // What is cut short does not parse.
    let _ = reader.read_to_end(&mut result);
    match retry_on_intr(|| waitpid(Some(child), WaitOptions::empty())) {
        Ok(Some((_, how))) if how.terminating_signal() == Some(libc::SIGPROF) => {
            Err(Failure::TooSlow)
        }
        _ => serde_json::from_slice(&result).map_err(|_| Failure::Broken),
    }
}

fn end_after(limit: Duration) -> io::Result<()> {
    let timer = libc::itimerval {
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
        it_value: libc::timeval {
            tv_sec: limit.as_secs().cast_signed(),
            tv_usec: limit.subsec_micros().into(),
        },
    };
    // SAFETY: `timer` is live, and the old value may be null.
    match unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The processor time that this process and its ended children have taken.
pub fn processor_time() -> Duration {
    let of = |who| {
        // SAFETY: zeroes are a valid `rusage`, and the pointer is to a live one.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        let micros = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec).unsigned_abs();
        Duration::from_micros(micros(usage.ru_utime) + micros(usage.ru_stime))
    };
    of(libc::RUSAGE_SELF) + of(libc::RUSAGE_CHILDREN)
}

#[cfg(test)]
mod tests {
    use rustix::process::{getpid, kill_process};

    use super::*;

    #[test]
    fn endless_or_crashing_work_costs_only_its_result() {
        let (limit, before) = (Duration::from_millis(50), processor_time());
        let endless = || while std::hint::black_box(true) {};
        assert_eq!(run(limit, endless), Err(Failure::TooSlow));
        assert!(processor_time() - before >= limit / 2);
        let crash = || kill_process(getpid(), Signal::KILL).is_ok();
        assert_eq!(run(limit, crash), Err(Failure::Broken));
        assert_eq!(run(Duration::from_secs(60), || vec![7; 100_000]), Ok(vec![7; 100_000]));
    }
}
