//! The three tables that nginx looks up in a dynamic module. They are defined here because a
//! Rust library exports no symbol that C defines.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::ptr::null;

#[link(name = "weir_module", kind = "static")]
unsafe extern "C" {
    static ngx_http_weir_module: c_void;
}

#[repr(transparent)]
struct Table<T, const N: usize>([*const T; N]);

// SAFETY: the tables never change, and Rust never follows their pointers.
unsafe impl<T, const N: usize> Sync for Table<T, N> {}

const NAME: *const c_char = c"ngx_http_weir_module".as_ptr();

#[unsafe(export_name = "ngx_modules")]
static MODULES: Table<c_void, 2> = Table([&raw const ngx_http_weir_module, null()]);

#[unsafe(export_name = "ngx_module_names")]
static NAMES: Table<c_char, 2> = Table([NAME, null()]);

/// Has a response pass the copy filter first, which reads its files into memory.
#[unsafe(export_name = "ngx_module_order")]
static ORDER: Table<c_char, 3> = Table([NAME, c"ngx_http_copy_filter_module".as_ptr(), null()]);
