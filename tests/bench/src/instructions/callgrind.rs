//! Counts the instructions of chosen stretches of a program, which runs again under callgrind.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs;
use std::process::Command;

use anyhow::{Context, ensure};

/// The numbers of valgrind's client requests, from `valgrind.h` and `callgrind.h`.
const RUNNING_ON_VALGRIND: usize = 0x1001;
const DUMP_STATS_AT: usize = 0x4354_0003;
const START_INSTRUMENTATION: usize = 0x4354_0004;
const STOP_INSTRUMENTATION: usize = 0x4354_0005;

/// Whether this process is under valgrind.
pub fn is_running() -> bool {
    request(RUNNING_ON_VALGRIND, 0) > 0
}

/// Counts the instructions of `work`, under this name.
pub fn count<T>(name: &str, work: impl FnOnce() -> T) -> anyhow::Result<T> {
    let name = CString::new(name)?;
    request(START_INSTRUMENTATION, 0);
    let result = work();
    request(DUMP_STATS_AT, name.as_ptr().expose_provenance());
    request(STOP_INSTRUMENTATION, 0);
    Ok(result)
}

/// Runs this program with these arguments, and returns what it has [counted](count), by name. The
/// rest of it is not instrumented, and so runs several times as fast.
pub fn run_again(arguments: &[&str]) -> anyhow::Result<BTreeMap<String, u64>> {
    let folder = tempfile::tempdir()?;
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--instr-atstart=no", "--vgdb=no"])
        .arg(format!("--callgrind-out-file={}/dump", folder.path().display()))
        .arg(std::env::current_exe()?)
        .args(arguments)
        .output()
        .context("cannot run valgrind, which `.ci/setup test` installs")?;
    let said = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "under valgrind: {}", String::from_utf8_lossy(&said));

    let mut counts = BTreeMap::new();
    for file in fs::read_dir(&folder)? {
        let dump = fs::read_to_string(file?.path())?;
        let field = |prefix| dump.lines().find_map(|line| line.strip_prefix(prefix));
        if let Some(name) = field("desc: Trigger: Client Request: ") {
            counts.insert(name.into(), field("totals: ").context("a dump has no total")?.parse()?);
        }
    }
    Ok(counts)
}

/// Valgrind's answer, or 0 without valgrind. Its crates need its headers in order to build.
fn request(number: usize, argument: usize) -> usize {
    let (words, mut answer) = ([number, argument, 0, 0, 0, 0], 0);
    // SAFETY: the rotations add up to two whole turns, so on a processor this changes nothing but
    // the flags. Valgrind knows the sequence: it reads the six words at rax, and answers in rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3",
            "rol rdi, 13",
            "rol rdi, 61",
            "rol rdi, 51",
            "xchg rbx, rbx",
            in("rax") words.as_ptr(),
            inout("rdx") answer,
            options(nostack),
        );
    }
    answer
}
