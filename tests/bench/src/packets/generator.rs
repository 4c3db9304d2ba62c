//! Has the kernel run a frame through a contender again and again, each time from another source.

use std::fs;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use libbpf_rs::libbpf_sys::BPF_F_XDP_HAS_FRAGS;
use libbpf_rs::{MapCore, MapFlags, Object, ObjectBuilder, ProgramInput, ProgramMut};

/// As in the program.
pub const SOURCES: usize = 1 << 20;
pub const XDP_DROP: u32 = 1;
pub const XDP_PASS: u32 = 2;
pub const XDP_TX: u32 = 3;
/// A SYN to port 80 of 192.0.2.1.
pub const FRAME: &[u8] = b"\0\0\0\0\0\0\x02\0\0\0\0\x02\x08\0\
    \x45\0\0\x28\0\0\0\0\x40\x06\0\0\0\0\0\0\xc0\0\x02\x01\
    \x80\0\0\x50\0\0\0\x01\0\0\0\0\x50\x02\xff\xff\0\0\0\0";

/// What becomes of a frame once it has its source.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Verdict(u32),
    Program { program: &'a ProgramMut<'a>, has_fragments: bool },
}

pub struct Generator(Object);

pub fn compile() -> anyhow::Result<Vec<u8>> {
    let source = tempfile::Builder::new().suffix(".c").tempfile()?;
    fs::write(&source, include_str!("generator.bpf.c"))?;
    let mut clang = Command::new("clang");
    clang.args(["-target", "bpf", "-O2", "-g", "-I/usr/include/x86_64-linux-gnu", "-o", "-", "-c"]);
    let output = clang.arg(source.path()).output().context("cannot run clang")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

impl Generator {
    pub fn new(compiled: &[u8], sources: &[Ipv4Addr], target: Target<'_>) -> anyhow::Result<Self> {
        let mut object = ObjectBuilder::default().name("gen")?.open_memory(compiled)?;
        let sources: Vec<_> =
            sources.iter().cycle().take(SOURCES).flat_map(|it| it.octets()).collect();
        let verdict = if let Target::Verdict(verdict) = target { verdict } else { XDP_DROP };
        for mut map in object.maps_mut() {
            match map.name().to_str() {
                Some("gen.rodata") => map.set_initial_value(&sources)?,
                Some("gen.data") => map.set_initial_value(&verdict.to_ne_bytes())?,
                _ => {}
            }
        }
        // A tail call needs both programs to be of one kind.
        if let Target::Program { has_fragments: true, .. } = target {
            object.progs_mut().for_each(|mut it| it.set_flags(BPF_F_XDP_HAS_FRAGS));
        }
        let object = object.load()?;
        if let Target::Program { program, .. } = target {
            let slot = object.maps().find(|it| it.name() == "contender").context("no map")?;
            slot.update(&[0; 4], &program.as_fd().as_raw_fd().to_ne_bytes(), MapFlags::ANY)?;
        }
        Ok(Self(object))
    }

    pub fn program(&self) -> ProgramMut<'_> {
        self.0.progs_mut().next().expect("the object has a program")
    }

    /// The nanoseconds for each frame of a pass through all sources.
    pub fn time(&self) -> anyhow::Result<f64> {
        let start = Instant::now();
        self.run(SOURCES as u32)?;
        Ok(start.elapsed().as_nanos() as f64 / SOURCES as f64)
    }

    /// Returns the last frame's verdict.
    pub fn run(&self, repeat: u32) -> anyhow::Result<u32> {
        let input = ProgramInput { data_in: Some(FRAME), repeat, ..ProgramInput::default() };
        Ok(self.program().test_run(input)?.return_value)
    }
}
