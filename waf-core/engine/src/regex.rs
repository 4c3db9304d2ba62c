//! PCRE2 with JIT, compiled as libmodsecurity compiles it, under a backtracking budget.
//!
//! The `pcre2` crate cannot set a match limit, hence this thin binding.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Once, OnceLock};
use std::time::Duration;
use std::{fmt, iter, slice};

use pcre2_sys::*;

use crate::clock::thread_time;

/// Backtracking steps that any search may take, and those that each byte of the value adds.
const STEPS: usize = 200_000;
const STEPS_PER_BYTE: usize = 1_000;
/// PCRE2 does not count the bytes that a simple loop steps over, so processor time is bounded too.
const TIME: Duration = Duration::from_millis(50);
const TIME_PER_BYTE: Duration = Duration::from_micros(2);
/// The time is looked at between windows of starting points: at most so many, of at least so many.
const MOST_WINDOWS: usize = 256;
const SMALLEST_WINDOW: usize = 2048;
/// How many starting points share a budget where one needs more than its part.
const POOLED_STARTS: usize = 256;
/// The most memory that one search may use for backtracking.
const STACK_BYTES: usize = 32 << 20;

/// A search ran out of its budget, so that neither a match nor a miss is known.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Exhausted;

/// How long a search may backtrack.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Budget {
    /// In all, a number of steps that grows in line with the value.
    Linear,
    /// As in libmodsecurity: this many steps from each starting point.
    PerStart(u32),
}

/// The processor time that the work on one value may take.
pub struct Allowance {
    time: Duration,
    /// Set at the first check, so that work which needs none never reads the clock.
    deadline: Option<Duration>,
}

impl Allowance {
    /// For `value`.
    pub fn new(value: &[u8]) -> Self {
        let bytes = u32::try_from(value.len()).unwrap_or(u32::MAX);
        Self { time: TIME + TIME_PER_BYTE * bytes, deadline: None }
    }

    /// Fails once the time since the first check is used up.
    pub fn check(&mut self) -> Result<(), Exhausted> {
        let now = thread_time();
        if now > *self.deadline.get_or_insert(now + self.time) { Err(Exhausted) } else { Ok(()) }
    }
}

fn steps_for(value: &[u8]) -> usize {
    STEPS + STEPS_PER_BYTE * value.len()
}

/// A regular expression on bytes, with `DOTALL` and `MULTILINE`.
pub struct Regex {
    pattern: Vec<u8>,
    options: u32,
    code: Code,
    plain: Option<Plain>,
    /// Whether a search may be cut into windows of starting points, to the same effect.
    is_divisible: bool,
    /// Several starting points as one anchored attempt, so that PCRE2 counts their steps together.
    pooled: OnceLock<Option<Code>>,
}

/// A pattern whose match shows without a search, which costs more to set up than these take.
enum Plain {
    /// `^.*$`, with which rules capture a whole value.
    Everything,
    /// `^` and a word, with which they select the members of a collection.
    Prefix(usize),
}

impl Plain {
    fn of(pattern: &[u8]) -> Option<Self> {
        let is_word = |text: &[u8]| text.iter().all(|&it| it.is_ascii_alphanumeric() || it == b'_');
        match pattern {
            b"^.*$" => Some(Self::Everything),
            [b'^', word @ ..] if is_word(word) => Some(Self::Prefix(word.len())),
            _ => None,
        }
    }
}

/// The groups of a match; group 0 is all of it.
pub struct Groups<'a>(&'a [usize]);

impl Groups<'_> {
    /// The whole match.
    pub fn whole(&self) -> Range<usize> {
        self.0[0].min(self.0[1])..self.0[1]
    }

    /// Each group that took part, with its number.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let groups = self.0.chunks_exact(2).map(|ends| ends[0]..ends[1]).enumerate();
        groups.filter(|(_, range)| range.end != usize::MAX && range.start <= range.end)
    }
}

impl Regex {
    /// Compiles `pattern`, or says where it is wrong.
    pub fn new(pattern: &[u8]) -> Result<Self, String> {
        Self::with_options(pattern, PCRE2_DOTALL | PCRE2_MULTILINE)
    }

    /// Compiles `pattern` to ignore case, as for the keys of a collection.
    pub fn caseless(pattern: &[u8]) -> Result<Self, String> {
        Self::with_options(pattern, PCRE2_DOTALL | PCRE2_MULTILINE | PCRE2_CASELESS)
    }

    fn with_options(pattern: &[u8], options: u32) -> Result<Self, String> {
        let code = Code::compile(pattern, options | PCRE2_USE_OFFSET_LIMIT)?;
        let has = |text: &[u8]| memchr::memmem::find(pattern, text).is_some();
        let knows_its_start =
            [&b"(*"[..], b"(?R", b"(?0", br"\g<0", br"\g'0", br"\G"].into_iter().any(has);
        let is_divisible = !code.is_anchored && !knows_its_start;
        Ok(Self {
            pattern: pattern.to_vec(),
            options,
            code,
            plain: Plain::of(pattern),
            is_divisible,
            pooled: OnceLock::new(),
        })
    }

    /// The text that it was compiled from.
    pub fn pattern(&self) -> &[u8] {
        &self.pattern
    }

    /// Makes the machine code now rather than at first use, so that forked workers share it.
    pub fn warm(&self) {
        self.code.jit();
    }

    /// Whether it matches anywhere in `value`.
    pub fn is_match(&self, value: &[u8]) -> Result<bool, Exhausted> {
        Ok(self.search(value, 0, Budget::Linear, |_| ())?.is_some())
    }

    /// Finds the first match from `start` on, and passes its groups to `found`.
    pub fn search<T>(
        &self,
        value: &[u8],
        start: usize,
        budget: Budget,
        found: impl FnOnce(Groups<'_>) -> T,
    ) -> Result<Option<T>, Exhausted> {
        // Only a match at the very start is told here. A later line may still hold one.
        match self.plain.as_ref().filter(|_| start == 0) {
            Some(Plain::Everything) => return Ok(Some(found(Groups(&[0, value.len()])))),
            Some(&Plain::Prefix(length)) if value.starts_with(&self.pattern[1..]) => {
                return Ok(Some(found(Groups(&[0, length]))));
            }
            _ => {}
        }
        SEARCHER.with_borrow_mut(|searcher| {
            let groups = match budget {
                Budget::PerStart(steps) => {
                    searcher.run(&self.code, value, start..usize::MAX, steps as usize)
                }
                Budget::Linear if self.is_divisible => {
                    self.search_in_windows(searcher, value, iter::once(start..value.len() + 1))
                }
                Budget::Linear => {
                    let starts = if self.code.is_anchored { 1 } else { value.len() + 1 };
                    searcher.run(&self.code, value, start..usize::MAX, steps_for(value) / starts)
                }
            }?;
            Ok((groups > 0).then(|| found(searcher.groups(groups))))
        })
    }

    /// The same from the start under the linear budget, where no match can start outside
    /// `stretches`, which are in order.
    pub fn search_among<T>(
        &self,
        value: &[u8],
        stretches: impl Iterator<Item = Range<usize>>,
        found: impl FnOnce(Groups<'_>) -> T,
    ) -> Result<Option<T>, Exhausted> {
        if !self.is_divisible {
            return self.search(value, 0, Budget::Linear, found);
        }
        SEARCHER.with_borrow_mut(|searcher| {
            let groups = self.search_in_windows(searcher, value, stretches)?;
            Ok((groups > 0).then(|| found(searcher.groups(groups))))
        })
    }

    /// PCRE2 counts steps anew at each starting point, so each gets an even share of them. That
    /// is nearly always enough; where it is not, a few starting points get them all.
    fn search_in_windows(
        &self,
        searcher: &mut Searcher,
        value: &[u8],
        stretches: impl Iterator<Item = Range<usize>>,
    ) -> Result<usize, Exhausted> {
        let (steps, window) = (steps_for(value), SMALLEST_WINDOW.max(value.len() / MOST_WINDOWS));
        let (mut allowance, mut start, mut unchecked) = (Allowance::new(value), 0, 0);
        for stretch in stretches {
            start = start.max(stretch.start);
            while start < stretch.end {
                if unchecked >= window {
                    allowance.check()?;
                    unchecked = 0;
                }
                let starts = start..stretch.end.min(start + window);
                let share = steps / (value.len() + 1);
                let (groups, tried) = match searcher.run(&self.code, value, starts.clone(), share) {
                    Ok(groups) => (groups, starts.len()),
                    Err(Exhausted) => {
                        let pooled = self.pooled().ok_or(Exhausted)?;
                        unchecked = window;
                        (searcher.run(pooled, value, start..usize::MAX, steps)?, POOLED_STARTS)
                    }
                };
                if groups > 0 {
                    return Ok(groups);
                }
                (start, unchecked) = (start + tried, unchecked + tried);
            }
        }
        Ok(0)
    }

    fn pooled(&self) -> Option<&Code> {
        let compile = || {
            let opening = format!(r"\G.{{0,{}}}?\K(?:", POOLED_STARTS - 1);
            let wrapped = [opening.as_bytes(), &self.pattern, br"\E)"].concat();
            Code::compile(&wrapped, self.options | PCRE2_ANCHORED).ok()
        };
        self.pooled.get_or_init(compile).as_ref()
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/", self.pattern.escape_ascii())
    }
}

struct Code {
    raw: NonNull<pcre2_code_8>,
    groups: u32,
    is_anchored: bool,
    jit: Once,
}

// SAFETY: PCRE2 only reads a compiled pattern while it matches. The one write, by the JIT
// compiler, happens under `jit`, which every search passes first.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Code {
    fn compile(pattern: &[u8], options: u32) -> Result<Self, String> {
        let (mut error, mut offset) = (0, 0);
        // SAFETY: the pointer and length are a slice's; the context may be null.
        let raw = unsafe {
            let (text, length) = (pattern.as_ptr(), pattern.len());
            pcre2_compile_8(text, length, options, &mut error, &mut offset, ptr::null_mut())
        };
        let Some(raw) = NonNull::new(raw) else {
            let mut cause = [0; 256];
            // SAFETY: the buffer is as long as stated.
            let length =
                unsafe { pcre2_get_error_message_8(error, cause.as_mut_ptr(), cause.len()) };
            let cause = cause[..length.max(0) as usize].escape_ascii();
            return Err(format!("bad regular expression: {cause} at offset {offset}"));
        };
        let ask = |item| {
            let mut answer = 0u32;
            // SAFETY: both items that are asked for are a `uint32_t`.
            unsafe { pcre2_pattern_info_8(raw.as_ptr(), item, (&raw mut answer).cast()) };
            answer
        };
        let is_anchored = ask(PCRE2_INFO_ALLOPTIONS) & PCRE2_ANCHORED != 0;
        Ok(Self { raw, groups: ask(PCRE2_INFO_CAPTURECOUNT) + 1, is_anchored, jit: Once::new() })
    }

    /// Where the JIT compiler fails, `pcre2_match` interprets the pattern.
    fn jit(&self) {
        self.jit.call_once(|| {
            // SAFETY: the pattern is valid, and `Once` keeps searches out until this returns.
            _ = unsafe { pcre2_jit_compile_8(self.raw.as_ptr(), PCRE2_JIT_COMPLETE) }
        });
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: it came from `pcre2_compile` and is not used again.
        unsafe { pcre2_code_free_8(self.raw.as_ptr()) }
    }
}

thread_local! {
    static SEARCHER: RefCell<Searcher> = RefCell::new(Searcher::new());
}

/// A thread's working memory for searches.
struct Searcher {
    context: *mut pcre2_match_context_8,
    stack: *mut pcre2_jit_stack_8,
    data: *mut pcre2_match_data_8,
    capacity: u32,
}

impl Searcher {
    fn new() -> Self {
        // SAFETY: null general contexts mean malloc. A null stack means PCRE2's own small one.
        unsafe {
            let context = pcre2_match_context_create_8(ptr::null_mut());
            assert!(!context.is_null(), "out of memory");
            let stack = pcre2_jit_stack_create_8(32 << 10, STACK_BYTES, ptr::null_mut());
            pcre2_jit_stack_assign_8(context, None, stack.cast());
            pcre2_set_heap_limit_8(context, (STACK_BYTES >> 10) as u32);
            Self { context, stack, data: ptr::null_mut(), capacity: 0 }
        }
    }

    /// Tries the points in `starts`, which only a divisible pattern may end. Returns how many
    /// groups are set, which is zero without a match.
    fn run(
        &mut self,
        code: &Code,
        value: &[u8],
        starts: Range<usize>,
        steps: usize,
    ) -> Result<usize, Exhausted> {
        code.jit();
        // SAFETY: the match data has room for the pattern's groups, the subject is a slice, and
        // PCRE2 checks `start` against its length.
        let result = unsafe {
            if code.groups > self.capacity {
                pcre2_match_data_free_8(self.data);
                self.data = pcre2_match_data_create_8(code.groups, ptr::null_mut());
                self.capacity = if self.data.is_null() { 0 } else { code.groups };
            }
            pcre2_set_match_limit_8(self.context, steps.try_into().unwrap_or(u32::MAX));
            let last = if starts.end > value.len() { usize::MAX } else { starts.end - 1 };
            pcre2_set_offset_limit_8(self.context, last);
            let (subject, length, start) = (value.as_ptr(), value.len(), starts.start);
            pcre2_match_8(code.raw.as_ptr(), subject, length, start, 0, self.data, self.context)
        };
        match result {
            PCRE2_ERROR_NOMATCH => Ok(0),
            1.. => Ok(result as usize),
            _ => Err(Exhausted),
        }
    }

    /// The first `count` groups of the search that just returned `count`.
    fn groups(&self, count: usize) -> Groups<'_> {
        // SAFETY: PCRE2 has written that many pairs, and `run` needs `&mut self` to write again.
        Groups(unsafe { slice::from_raw_parts(pcre2_get_ovector_pointer_8(self.data), 2 * count) })
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        // SAFETY: each came from PCRE2 or is null, which it allows.
        unsafe {
            pcre2_match_data_free_8(self.data);
            pcre2_match_context_free_8(self.context);
            pcre2_jit_stack_free_8(self.stack);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_pattern_finds_what_pcre2_does() {
        for pattern in ["^.*$", "^ab_1", "^"] {
            let quick = Regex::new(pattern.as_bytes()).unwrap();
            let slow = Regex { plain: None, ..Regex::new(pattern.as_bytes()).unwrap() };
            assert!(quick.plain.is_some());
            for value in ["", "\n", "ab_1", "ab_12\n", "AB_1", "x\nab_1\r\n", "a\0b"] {
                let find = |it: &Regex| {
                    it.search(value.as_bytes(), 0, Budget::Linear, |it| Vec::from_iter(it.iter()))
                };
                assert_eq!(find(&quick), find(&slow), "{pattern} in {value:?}");
            }
        }
    }

    type Group = (usize, Range<usize>);

    fn groups(pattern: &str, value: &[u8]) -> Result<Option<Vec<Group>>, Exhausted> {
        let regex = Regex::new(pattern.as_bytes()).unwrap();
        regex.search(value, 0, Budget::Linear, |groups| groups.iter().collect())
    }

    #[test]
    fn groups_that_took_no_part_are_left_out() {
        assert_eq!(groups("(a)?(b)", b"xb"), Ok(Some(vec![(0, 1..2), (2, 1..2)])));
    }

    #[test]
    fn one_costly_starting_point_may_use_the_whole_budget() {
        let value = [b"x<", &b"ab".repeat(50_000)[..], b">"].concat();
        assert_eq!(groups("<(?:a|b|ab)*?>", &value), Ok(Some(vec![(0, 1..value.len())])));
    }

    #[test]
    fn a_match_is_found_at_either_side_of_a_window() {
        for length in SMALLEST_WINDOW - 3..SMALLEST_WINDOW + 3 {
            let value = [&b"-".repeat(length)[..], b"ab"].concat();
            assert_eq!(groups(r"(?<=-)ab$", &value), Ok(Some(vec![(0, length..length + 2)])));
            assert_eq!(groups(r"(?<=b)$", &value), Ok(Some(vec![(0, length + 2..length + 2)])));
        }
    }

    #[test]
    fn quadratic_scanning_runs_out_too() {
        let value = [&b"$a[".repeat(300_000)[..], b"(1)"].concat();
        assert_eq!(groups(r"\$a\[[^\]]+[\]!]", &value), Err(Exhausted));
    }

    #[test]
    fn exponential_backtracking_is_neither_match_nor_miss() {
        assert_eq!(
            groups(r"^(?:a|aa)+\1?(b)?$", &[&[b'a'; 80][..], b"!"].concat()),
            Err(Exhausted)
        );
    }
}
