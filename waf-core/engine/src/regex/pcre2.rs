//! A thin binding to PCRE2, for the `pcre2` crate cannot set a match limit.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Once;

use pcre2_sys::*;

use super::{Exhausted, Groups};

/// The most memory that one search may use for backtracking.
const STACK_BYTES: usize = 32 << 20;

pub struct Code {
    raw: NonNull<pcre2_code_8>,
    groups: u32,
    pub is_anchored: bool,
    jit: Once,
}

// SAFETY: PCRE2 only reads a compiled pattern while it matches. The one write, by the JIT
// compiler, happens under `jit`, which every search passes first.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Code {
    pub fn compile(pattern: &[u8], options: u32) -> Result<Self, String> {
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
    pub fn jit(&self) {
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
    pub static SEARCHER: RefCell<Searcher> = RefCell::new(Searcher::new());
}

/// A thread's working memory for searches.
pub struct Searcher {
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
    pub fn run(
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
    pub fn groups(&self, count: usize) -> Groups<'_> {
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
