//! The functions through which `collection.cc` reaches the store.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::Arc;

use weir_seclang::Variable;

use super::{Bytes, Exception, Rules};
use crate::assisted::Collections;

/// In the order of their numbers in C++.
const COLLECTIONS: [Variable; 5] =
    [Variable::Global, Variable::Ip, Variable::Resource, Variable::Session, Variable::User];

type Visit = unsafe extern "C" fn(*mut c_void, Bytes, Bytes);

#[repr(C)]
struct Backend {
    this: *const c_void,
    read: unsafe extern "C" fn(*const c_void, usize, Bytes, Bytes, Visit, *mut c_void) -> bool,
    write: unsafe extern "C" fn(*const c_void, usize, Bytes, Bytes, Bytes) -> bool,
    expire: unsafe extern "C" fn(*const c_void, usize, Bytes, Bytes, u32) -> bool,
}

unsafe extern "C" {
    fn weir_msc_use_collections(rules: NonNull<c_void>, backend: Backend) -> bool;
}

impl Rules {
    /// Makes these rules assisted ones: their transactions keep persistent collections in
    /// `collections`, and leave phases 1 to 4 to [`Exchange::run`](super::Exchange::run).
    pub(crate) fn assist(mut self, collections: Collections) -> Result<Self, Exception> {
        let this = Arc::as_ptr(self.collections.insert(collections.into())).cast();
        // SAFETY: no exchange shares the set, and `this` lives until the set has been freed.
        let is_done =
            unsafe { weir_msc_use_collections(self.set, Backend { this, read, write, expire }) };
        is_done.then_some(self).ok_or(Exception)
    }
}

fn slice(bytes: Bytes<'_>) -> &[u8] {
    bytes.get().unwrap_or_default()
}

/// Says whether `act` ended without a panic, which must not unwind into C++.
///
/// # Safety
///
/// `this` is the pointer that [`Rules::assist`] made.
unsafe fn with(this: *const c_void, act: impl FnOnce(&Collections)) -> bool {
    // SAFETY: the rule set that calls back keeps the collections alive.
    let collections = unsafe { &*this.cast::<Collections>() };
    catch_unwind(AssertUnwindSafe(|| act(collections))).is_ok()
}

unsafe extern "C" fn read(
    this: *const c_void,
    collection: usize,
    key: Bytes,
    name: Bytes,
    visit: Visit,
    context: *mut c_void,
) -> bool {
    let read = |all: &Collections| {
        for (name, value) in all.read(COLLECTIONS[collection], slice(key), name.get()).iter() {
            // SAFETY: `context` came with `visit`, which keeps no pointer and does not throw.
            unsafe { visit(context, Bytes::new(name), Bytes::new(value)) }
        }
    };
    // SAFETY: C++ hands back the backend's pointer.
    unsafe { with(this, read) }
}

unsafe extern "C" fn write(
    this: *const c_void,
    collection: usize,
    key: Bytes,
    name: Bytes,
    value: Bytes,
) -> bool {
    let (key, name) = (slice(key), slice(name));
    // SAFETY: C++ hands back the backend's pointer.
    unsafe { with(this, |all| all.write(COLLECTIONS[collection], key, name, value.get())) }
}

unsafe extern "C" fn expire(
    this: *const c_void,
    collection: usize,
    key: Bytes,
    name: Bytes,
    seconds: u32,
) -> bool {
    let (key, name) = (slice(key), slice(name));
    // SAFETY: C++ hands back the backend's pointer.
    unsafe { with(this, |all| all.expire(COLLECTIONS[collection], key, name, seconds)) }
}
