//! `UNIQUE_ID`: the time, the process and a serial number, shaped like libmodsecurity's.
#![allow(unsafe_code)]

use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{SystemTime, UNIX_EPOCH};

use super::text::push_number;

/// The id of this process, or 0 if it has not been asked for since the last fork. Asking the
/// kernel every time would cost a good part of what the whole request head does.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static SERIAL: AtomicU64 = AtomicU64::new(0);

/// Appends an id that no other call on this machine gives.
pub fn write(out: &mut Vec<u8>) {
    push_number(out, SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |now| now.as_secs()));
    push_number(out, process_id());
    out.push(b'.');
    push_number(out, SERIAL.fetch_add(1, Relaxed));
}

fn process_id() -> u32 {
    extern "C" fn forget() {
        PROCESS.store(0, Relaxed);
    }
    static WATCH_FORKS: Once = Once::new();

    if PROCESS.load(Relaxed) == 0 {
        // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
        WATCH_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget)) });
        PROCESS.store(std::process::id(), Relaxed);
    }
    PROCESS.load(Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forked_child_does_not_keep_its_parents_process_id() {
        let parent = process_id();
        let mut status = 0;
        // SAFETY: the child touches only atomics and `getpid` before it exits.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::_exit(i32::from(process_id() == parent));
            }
            assert_eq!(libc::waitpid(child, &mut status, 0), child);
        }
        assert_eq!(status, 0);
    }
}
