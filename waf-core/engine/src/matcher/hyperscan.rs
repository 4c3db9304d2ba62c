//! A thin binding to the few parts of Hyperscan that the matcher uses.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

use fixedbitset::FixedBitSet;

pub const CASELESS: u32 = 1;
pub const DOTALL: u32 = 2;
pub const MULTILINE: u32 = 4;
pub const SINGLE_MATCH: u32 = 8;
pub const ALLOW_EMPTY: u32 = 16;
pub const PREFILTER: u32 = 128;

/// Whether a database searches whole values, or values that come in pieces.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    Block = 1,
    Stream = 2,
}

#[repr(C)]
struct RawError {
    message: *const c_char,
    expression: c_int,
}

#[repr(C)]
#[derive(Default)]
struct Platform {
    tune: c_uint,
    cpu_features: u64,
    reserved: [u64; 2],
}

type OnMatch = unsafe extern "C" fn(c_uint, u64, u64, c_uint, *mut c_void) -> c_int;

#[link(name = "hs")]
unsafe extern "C" {
    safe fn hs_version() -> *const c_char;
    safe fn hs_populate_platform(platform: &mut Platform) -> c_int;
    fn hs_compile_multi(
        expressions: *const *const c_char,
        flags: *const c_uint,
        ids: *const c_uint,
        count: c_uint,
        mode: c_uint,
        platform: *const Platform,
        database: &mut *mut c_void,
        error: &mut *mut RawError,
    ) -> c_int;
    fn hs_free_compile_error(error: *mut RawError) -> c_int;
    fn hs_free_database(database: *mut c_void) -> c_int;
    fn hs_serialize_database(database: *const c_void, out: &mut *mut u8, size: &mut usize)
    -> c_int;
    fn hs_deserialize_database(bytes: *const u8, size: usize, database: &mut *mut c_void) -> c_int;
    fn hs_alloc_scratch(database: *const c_void, scratch: &mut *mut c_void) -> c_int;
    fn hs_free_scratch(scratch: *mut c_void) -> c_int;
    fn hs_open_stream(database: *const c_void, flags: c_uint, stream: &mut *mut c_void) -> c_int;
    fn hs_scan_stream(
        stream: *mut c_void,
        data: *const u8,
        length: c_uint,
        flags: c_uint,
        scratch: *mut c_void,
        on_match: OnMatch,
        context: *mut c_void,
    ) -> c_int;
    fn hs_close_stream(
        stream: *mut c_void,
        scratch: *mut c_void,
        on_match: OnMatch,
        context: *mut c_void,
    ) -> c_int;
    fn hs_scan(
        database: *const c_void,
        data: *const u8,
        length: c_uint,
        flags: c_uint,
        scratch: *mut c_void,
        on_match: OnMatch,
        context: *mut c_void,
    ) -> c_int;
}

/// The library's version and this CPU's features: what a compiled database depends on.
pub fn platform() -> String {
    let mut platform = Platform::default();
    hs_populate_platform(&mut platform);
    // SAFETY: the version is a static string.
    let version = unsafe { CStr::from_ptr(hs_version()) }.to_string_lossy();
    format!("{version} {} {:#x}", platform.tune, platform.cpu_features)
}

#[derive(Clone)]
pub struct Expression {
    pub pattern: CString,
    pub flags: u32,
    pub id: u32,
}

pub struct CompileError {
    /// The index of the expression to blame, if one is.
    pub expression: Option<usize>,
    pub message: String,
}

pub struct Database {
    raw: NonNull<c_void>,
    /// Distinct for each database of the process.
    serial: usize,
}

// SAFETY: a database is never written after it is made.
unsafe impl Send for Database {}
// SAFETY: as above; each thread scans with its own scratch space.
unsafe impl Sync for Database {}

impl Database {
    fn adopt(raw: *mut c_void) -> Option<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        NonNull::new(raw).map(|raw| Self { raw, serial: MADE.fetch_add(1, Ordering::Relaxed) })
    }

    pub fn compile(expressions: &[Expression], mode: Mode) -> Result<Self, CompileError> {
        let patterns: Vec<_> = expressions.iter().map(|each| each.pattern.as_ptr()).collect();
        let flags: Vec<_> = expressions.iter().map(|each| each.flags).collect();
        let ids: Vec<_> = expressions.iter().map(|each| each.id).collect();
        let (mut raw, mut error) = (ptr::null_mut(), ptr::null_mut::<RawError>());
        // SAFETY: the three arrays have `count` members, and a null platform is this machine.
        // On failure the library sets `error`, which is read once and freed.
        unsafe {
            let (count, host) = (patterns.len() as c_uint, ptr::null());
            let (patterns, flags, ids) = (patterns.as_ptr(), flags.as_ptr(), ids.as_ptr());
            hs_compile_multi(patterns, flags, ids, count, mode as u32, host, &mut raw, &mut error);
            Self::adopt(raw).ok_or_else(|| {
                let message = CStr::from_ptr((*error).message).to_string_lossy().into_owned();
                let expression = (*error).expression.try_into().ok();
                hs_free_compile_error(error);
                CompileError { expression, message }
            })
        }
    }

    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let (mut bytes, mut size) = (ptr::null_mut(), 0);
        // SAFETY: on success the library hands over `size` bytes from malloc.
        unsafe {
            (hs_serialize_database(self.raw.as_ptr(), &mut bytes, &mut size) == 0).then(|| {
                let copy = std::slice::from_raw_parts(bytes, size).to_vec();
                libc::free(bytes.cast());
                copy
            })
        }
    }

    /// None if the bytes are damaged, or for another version or CPU.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer and size are a slice's, and the library checks a CRC of the content.
        let status = unsafe { hs_deserialize_database(bytes.as_ptr(), bytes.len(), &mut raw) };
        (status == 0).then_some(raw).and_then(Self::adopt)
    }

    /// Calls `found`, which must not panic, with the id of each match. False if the scan failed.
    pub fn scan<F: FnMut(u32)>(&self, value: &[u8], mut found: F) -> bool {
        let Ok(length) = value.len().try_into() else { return false };
        let (database, found) = (self.raw.as_ptr(), (&raw mut found).cast());
        // SAFETY: the data is a slice, and the context is what `on_match` takes it for.
        self.with_scratch(|scratch| unsafe {
            hs_scan(database, value.as_ptr(), length, 0, scratch, on_match::<F>, found) == 0
        })
    }

    /// The same for a value that `feed` passes in pieces to the function that it is given.
    pub fn scan_pieces<F: FnMut(u32)>(
        &self,
        feed: impl FnOnce(&mut dyn FnMut(&[u8]) -> bool) -> bool,
        mut found: F,
    ) -> bool {
        let (mut stream, found) = (ptr::null_mut(), (&raw mut found).cast());
        // SAFETY: as in `scan`; the stream is used only between its opening and its closing.
        self.with_scratch(|scratch| unsafe {
            if hs_open_stream(self.raw.as_ptr(), 0, &mut stream) != 0 {
                return false;
            }
            let fed = feed(&mut |piece| {
                piece.len().try_into().is_ok_and(|length| {
                    let data = piece.as_ptr();
                    hs_scan_stream(stream, data, length, 0, scratch, on_match::<F>, found) == 0
                })
            });
            hs_close_stream(stream, scratch, on_match::<F>, found) == 0 && fed
        })
    }

    /// Lends `scan` this thread's scratch space, grown for this database.
    fn with_scratch(&self, scan: impl FnOnce(*mut c_void) -> bool) -> bool {
        SCRATCH.with_borrow_mut(|scratch| scratch.fit(self) && scan(scratch.raw))
    }
}

unsafe extern "C" fn on_match<F: FnMut(u32)>(
    id: c_uint,
    _from: u64,
    _to: u64,
    _flags: c_uint,
    found: *mut c_void,
) -> c_int {
    // SAFETY: it is the closure of the scan that is under way.
    unsafe { (*found.cast::<F>())(id) };
    0
}

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: it came from the library and is not used again.
        unsafe { hs_free_database(self.raw.as_ptr()) };
    }
}

thread_local! {
    static SCRATCH: RefCell<Scratch> =
        const { RefCell::new(Scratch { raw: ptr::null_mut(), fitted: FixedBitSet::new() }) };
}

struct Scratch {
    raw: *mut c_void,
    /// The serials of the databases that it is large enough for.
    fitted: FixedBitSet,
}

impl Scratch {
    fn fit(&mut self, database: &Database) -> bool {
        if self.fitted.contains(database.serial) {
            return true;
        }
        // SAFETY: `raw` is null or from this function, which only ever grows it.
        let grown = unsafe { hs_alloc_scratch(database.raw.as_ptr(), &mut self.raw) } == 0;
        // A failure may have freed the old space.
        if grown {
            self.fitted.grow_and_insert(database.serial)
        } else {
            self.fitted.clear()
        }
        grown
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: it came from the library or is null, which is allowed.
        unsafe { hs_free_scratch(self.raw) };
    }
}
