//! The clocks: the `TIME` variables in the machine's time zone, and processor time.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use weir_seclang::Variable;

/// The present value of `TIME` or one of the `TIME_*` variables; empty for any other.
pub fn read(variable: Variable) -> String {
    let epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut local = MaybeUninit::<libc::tm>::zeroed();
    // SAFETY: both pointers are valid, and all zeros is a valid `tm` should the call fail.
    let now = unsafe {
        libc::localtime_r(&(epoch as libc::time_t), local.as_mut_ptr());
        local.assume_init()
    };
    match variable {
        Variable::Time => format!("{:02}:{:02}:{:02}", now.tm_hour, now.tm_min, now.tm_sec),
        Variable::TimeDay => format!("{:02}", now.tm_mday),
        Variable::TimeEpoch => epoch.to_string(),
        Variable::TimeHour => format!("{:02}", now.tm_hour),
        Variable::TimeMin => format!("{:02}", now.tm_min),
        Variable::TimeMon => (now.tm_mon + 1).to_string(),
        Variable::TimeSec => format!("{:02}", now.tm_sec),
        Variable::TimeWday => if now.tm_wday == 0 { 7 } else { now.tm_wday }.to_string(),
        Variable::TimeYear => (now.tm_year + 1900).to_string(),
        _ => String::new(),
    }
}

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
