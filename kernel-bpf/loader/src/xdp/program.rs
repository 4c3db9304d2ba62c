//! Loads `xdp.bpf.c` with its tables.
#![allow(unsafe_code)]

use std::os::fd::AsFd;
use std::sync::{Mutex, PoisonError};
use std::{io, mem};

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use libbpf_rs::{
    ErrorKind, Map, MapCore, MapFlags, Object, ObjectBuilder, PrintLevel, ProgramHandle, ProgramMut,
};
use memmap2::MmapOptions;
use weir_filter::{BanTable, Counters, Tables};

use super::Pins;
use crate::Error;

/// As the kernel shows it.
pub const NAME: &str = "weir_filter";
const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/xdp.bpf.o"));
const END_OF_LOG: &str = "-- END PROG LOAD LOG --";
const LOAD: &str = "load the filter";

/// The first of libbpf's warnings that says more than its error does.
static WARNING: Mutex<String> = Mutex::new(String::new());

/// The filter in the kernel.
pub struct Program {
    object: Object,
    /// Those that it drops.
    pub bans: BanTable,
}

impl Program {
    /// Without `pins`, it has bans and counters of its own.
    pub fn load(tables: &Tables, pins: Option<&Pins>) -> Result<Self, Error> {
        libbpf_rs::set_print(Some((PrintLevel::Warn, |_, warning| {
            let mut first = WARNING.lock().unwrap_or_else(PoisonError::into_inner);
            if first.is_empty() || warning.contains(END_OF_LOG) {
                *first = warning;
            }
        })));
        WARNING.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let object = load(tables, pins).map_err(|error| refusal(LOAD, &error))?;
        let finish = || {
            fill(&map(&object, "spans"), cast_slice(&tables.spans))?;
            fill(&map(&object, "stretches"), cast_slice(&tables.stretches))?;
            BanTable::writable(&map(&object, "bans"))
        };
        let bans = finish().map_err(|error| Error::Refused(LOAD, error.to_string()))?;
        Ok(Self { object, bans })
    }

    /// To run it on packets that no interface has received.
    pub fn entry(&self) -> ProgramMut<'_> {
        self.object.progs_mut().next().expect("the object has a program")
    }

    /// Of all processors.
    pub fn packets(&self) -> Counters {
        let each = map(&self.object, "counters").lookup_percpu(&[0; 4], MapFlags::ANY);
        each.into_iter().flatten().flatten().map(|bytes| pod_read_unaligned(&bytes)).sum()
    }

    pub(super) fn handle(&self) -> Result<ProgramHandle, Error> {
        ProgramHandle::try_from(&self.entry()).map_err(|error| refusal(LOAD, &error))
    }
}

fn load(tables: &Tables, pins: Option<&Pins>) -> libbpf_rs::Result<Object> {
    let mut object = ObjectBuilder::default().name("weir")?.open_memory(OBJECT)?;
    for mut map in object.maps_mut() {
        match (&*map.name().to_string_lossy().into_owned(), pins) {
            ("spans", _) => map.set_max_entries(tables.spans.len() as u32)?,
            ("stretches", _) => map.set_max_entries(tables.stretches.len() as u32)?,
            ("weir.rodata", _) => map.set_initial_value(bytes_of(&tables.settings))?,
            (lasting, Some(pins)) => map.set_pin_path(pins.map(lasting))?,
            (_, None) => {}
        }
    }
    object.load()
}

fn map<'a>(object: &'a Object, name: &str) -> Map<'a> {
    object.maps().find(|map| map.name() == name).expect("xdp.bpf.c has the map")
}

fn fill(array: &Map<'_>, content: &[u8]) -> io::Result<()> {
    // SAFETY: the array is new. No other process has it, and its program is not attached yet.
    let mut memory = unsafe { MmapOptions::new().len(content.len()).map_mut(&array.as_fd()) }?;
    memory.copy_from_slice(content);
    Ok(())
}

/// `deed` completes "the kernel refuses to".
pub fn refusal(deed: &'static str, error: &libbpf_rs::Error) -> Error {
    let warning = mem::take(&mut *WARNING.lock().unwrap_or_else(PoisonError::into_inner));
    // The verifier's log has its objection last, but for a summary.
    let is_cause = |line: &&str| !line.starts_with("processed ") && !line.contains(END_OF_LOG);
    match (error.kind(), warning.lines().rfind(is_cause)) {
        (ErrorKind::PermissionDenied, _) if error.to_string().contains("os error 1)") => {
            Error::Forbidden(deed)
        }
        (_, Some(warning)) => Error::Refused(deed, format!("{error:#}; {warning}")),
        (_, None) => Error::Refused(deed, format!("{error:#}")),
    }
}
