//! The safe side of `assist.cc`.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use weir_engine::{Header, Verdict};
use weir_seclang::{BodyProcessor, Phase, Variable};

use super::{Bytes, Exception, Exchange, Lent, RawHeader, Rules, Step, raw_headers};
use crate::assisted::Shortcut;

/// What a rule's gate knows of it.
#[derive(Default)]
#[repr(C)]
struct Advice<'a> {
    id: u32,
    bit: usize,
    member: Bytes<'a>,
    misses: u16,
    matches: u16,
    counts: bool,
    constants: Option<NonNull<RawHeader<'a>>>,
    constant_count: usize,
    marker: Bytes<'a>,
}

/// What the settings and the rules so far have made of a transaction.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Standing {
    /// Whether rules run.
    pub is_on: bool,
    /// Whether they can block.
    pub blocks: bool,
    pub reads_request_body: bool,
    /// Whether an `allow` reaches to the end of the request.
    pub is_exempt: bool,
    processor: u8,
}

impl Standing {
    pub(crate) fn processor(self) -> Option<BodyProcessor> {
        use BodyProcessor::*;
        let index = usize::from(self.processor).checked_sub(1)?;
        [UrlEncoded, Multipart, Json, Xml].get(index).copied()
    }
}

unsafe extern "C" {
    fn weir_msc_add_gates(
        rules: NonNull<c_void>,
        all: *const Advice,
        count: usize,
        has_encoded_keys: bool,
    ) -> bool;
    fn weir_msc_rule_count(rules: NonNull<c_void>) -> usize;
    fn weir_msc_rule_out(exchange: Lent, words: *const usize, count: usize) -> bool;
    fn weir_msc_run_phase(exchange: Lent, phase: c_int) -> Step;
    safe fn weir_msc_standing(exchange: Lent) -> Standing;
    safe fn weir_msc_values<'a>(
        exchange: Lent<'a>,
        name: Bytes,
        count: &mut usize,
    ) -> Option<NonNull<RawHeader<'a>>>;
    safe fn weir_msc_set(exchange: Lent, name: Bytes, key: Bytes, value: Bytes) -> bool;
}

impl Rules {
    /// The number of rules, a chain counting as one.
    pub(crate) fn len(&self) -> usize {
        // SAFETY: the set is live, and is only read.
        unsafe { weir_msc_rule_count(self.set) }
    }

    /// Puts a gate before each rule of a set that the library has read from the operator's files.
    /// It does nothing but apply exclusions, and tell one rule's matches from the last one's.
    pub(crate) fn add_plain_gates(&mut self) -> Result<(), Exception> {
        // SAFETY: no exchange shares the set, and no advice is read.
        unsafe { weir_msc_add_gates(self.set, std::ptr::null(), 0, false) }
            .then_some(())
            .ok_or(Exception)
    }

    /// Puts a gate before each rule of a translation. `candidates` are the bit and the id of each rule
    /// that [`Exchange::rule_out`] can name.
    pub(crate) fn add_gates(
        &mut self,
        candidates: &[(usize, u32)],
        shortcuts: &[Shortcut],
    ) -> Result<(), Exception> {
        let sieved = |&(bit, id)| Advice { id, bit, ..Advice::default() };
        let constants: Vec<_> = (shortcuts.iter())
            .map(|shortcut| raw_headers(&Vec::from_iter(shortcut.effects.constants.iter())))
            .collect();
        let cut_short = shortcuts.iter().zip(&constants).map(|(shortcut, constants)| Advice {
            id: shortcut.id,
            bit: usize::MAX,
            member: Bytes::new(&shortcut.member),
            misses: shortcut.misses,
            matches: shortcut.matches,
            counts: shortcut.counts,
            constants: Some(NonNull::from(&constants[..]).cast()),
            constant_count: constants.len(),
            marker: Bytes::new(&shortcut.effects.marker),
        });
        let all: Vec<_> = candidates.iter().map(sieved).chain(cut_short).collect();
        // SAFETY: no exchange shares the set, and each pointer and count are those of a live vector.
        let is_done = unsafe { weir_msc_add_gates(self.set, all.as_ptr(), all.len(), true) };
        is_done.then_some(()).ok_or(Exception)
    }
}

impl Exchange {
    /// Has the library skip the rules whose bits are set.
    pub(crate) fn rule_out(&mut self, words: &[usize]) -> Result<(), Exception> {
        // SAFETY: the pointer and the count are those of `words`, which are copied.
        let copied = unsafe { weir_msc_rule_out(self.lend(), words.as_ptr(), words.len()) };
        copied.then_some(()).ok_or(Exception)
    }

    /// Runs one of the phases that assisted rules defer: 1 to 4.
    pub(crate) fn run(&mut self, phase: Phase) -> Result<Verdict, Exception> {
        assert!((Phase::RequestHeaders..=Phase::ResponseBody).contains(&phase));
        // SAFETY: the phase is one of the four.
        unsafe { weir_msc_run_phase(self.lend(), phase as c_int) }.verdict()
    }

    pub(crate) fn standing(&self) -> Standing {
        weir_msc_standing(self.lend())
    }

    /// The library's keys and values of `variable`, in no order, if the shim can read it.
    pub(crate) fn values(&mut self, variable: Variable) -> Option<Vec<Header<'_>>> {
        values(self.lend(), variable)
    }

    /// Sets a single value, or adds a member to a collection.
    pub(crate) fn set(
        &mut self,
        variable: Variable,
        (key, value): Header,
    ) -> Result<(), Exception> {
        let is_set = weir_msc_set(self.lend(), name(variable), Bytes::new(key), Bytes::new(value));
        is_set.then_some(()).ok_or(Exception)
    }
}

pub(super) fn values(exchange: Lent<'_>, variable: Variable) -> Option<Vec<Header<'_>>> {
    let mut count = 0;
    let start = weir_msc_values(exchange, name(variable), &mut count)?;
    // SAFETY: the exchange holds so many there, and stays borrowed for as long as they are.
    let listed = unsafe { std::slice::from_raw_parts(start.as_ptr(), count) };
    let bytes = |bytes| Bytes::get(bytes).unwrap_or_default();
    Some(listed.iter().map(|pair| (bytes(pair.name), bytes(pair.value))).collect())
}

fn name(variable: Variable) -> Bytes<'static> {
    Bytes::new(variable.name().as_bytes())
}
