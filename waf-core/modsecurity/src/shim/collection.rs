//! The functions through which `collection.cc` reaches the store.

use std::ffi::c_void;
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
    read: unsafe extern "C" fn(*const c_void, usize, Bytes, Bytes, Visit, *mut c_void),
    write: unsafe extern "C" fn(*const c_void, usize, Bytes, Bytes, Bytes),
    expire: unsafe extern "C" fn(*const c_void, usize, Bytes, Bytes, u32),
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

unsafe extern "C" fn read(
    this: *const c_void,
    collection: usize,
    key: Bytes,
    name: Bytes,
    visit: Visit,
    context: *mut c_void,
) {
    // SAFETY: C++ hands back the pointer of `Rules::assist`.
    let collections = unsafe { &*this.cast::<Collections>() };
    for (name, value) in collections.read(COLLECTIONS[collection], slice(key), name.get()).iter() {
        // SAFETY: `context` came with `visit`, which keeps no pointer and does not throw.
        unsafe { visit(context, Bytes::new(name), Bytes::new(value)) }
    }
}

unsafe extern "C" fn write(
    this: *const c_void,
    collection: usize,
    key: Bytes,
    name: Bytes,
    value: Bytes,
) {
    // SAFETY: C++ hands back the pointer of `Rules::assist`.
    let collections = unsafe { &*this.cast::<Collections>() };
    collections.write(COLLECTIONS[collection], slice(key), slice(name), value.get());
}

unsafe extern "C" fn expire(
    this: *const c_void,
    collection: usize,
    key: Bytes,
    name: Bytes,
    seconds: u32,
) {
    // SAFETY: C++ hands back the pointer of `Rules::assist`.
    let collections = unsafe { &*this.cast::<Collections>() };
    collections.expire(COLLECTIONS[collection], slice(key), slice(name), seconds);
}
