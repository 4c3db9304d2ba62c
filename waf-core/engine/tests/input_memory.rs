//! What reading requests allocates, counted by an allocator of the test's own.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Read;
use std::sync::Arc;

use strum::IntoEnumIterator;
use weir_engine::input::{Inputs, Wanted};
use weir_engine::{BodyLimit, Header, Request, Response, Settings};
use weir_seclang::{BodyProcessor, Variable};

thread_local! {
    /// The bytes by which this thread has made or grown allocations.
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + size.saturating_sub(layout.size()));
        // SAFETY: as the caller promises.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const MULTIPART: Header<'_> = (b"Content-Type", b"multipart/form-data; boundary=b");
const FILE: &[u8] = b"--b\r\nContent-Disposition: form-data; name=f; filename=x\r\n\r\n";
const FIELD: &[u8] = b"\r\n--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b--\r\n";

/// Reads an exchange whose body has one argument, and returns the bytes that this allocated.
fn read<'a>(
    inputs: &mut Inputs,
    headers: &[Header<'_>],
    processor: Option<BodyProcessor>,
    body: impl IntoIterator<Item = &'a [u8]>,
) -> usize {
    let before = ALLOCATED.get();
    inputs.reset();
    let request = Request {
        client: "[2001:db8::7]:4000".parse().unwrap(),
        server: "127.0.0.1:80".parse().unwrap(),
        method: b"POST",
        uri: b"/a%20b?q=1",
        version: b"1.1",
        headers,
    };
    assert_eq!(inputs.request_head(&request), None);
    processor.inspect(|&processor| inputs.set_processor(processor));
    body.into_iter().for_each(|chunk| assert_eq!(inputs.request_body(chunk), None));
    assert_eq!(inputs.request_end(), None);
    inputs.response_head(&Response { status: 200, version: b"1.1", headers });
    assert_eq!(inputs.response_body(b"hello"), None);
    inputs.response_end();
    assert_eq!(inputs.pairs(Variable::Args).len(), 2);
    ALLOCATED.get() - before
}

#[test]
fn a_warm_exchange_allocates_nothing() {
    let wanted = Wanted { variables: Variable::iter().collect(), xpaths: vec![] };
    let inputs = &mut Inputs::new(Arc::default(), &wanted);
    let form: [Header<'_>; 3] = [
        (b"Content-Type", b"application/x-www-form-urlencoded"),
        (b"Cookie", b"a=1; b=2"),
        (b"Authorization", b"Basic dTpw"),
    ];
    let (json, mut gzip) = (&br#"{"a":["\n"]}"#[..], Vec::new());
    flate2::read::GzEncoder::new(json, Default::default()).read_to_end(&mut gzip).unwrap();
    let mut round = || {
        let processor = Some(BodyProcessor::Json);
        read(inputs, &form, None, [&b"a=%31"[..]])
            + read(inputs, &[], processor, [json])
            + read(inputs, &[(b"Content-Encoding", b"gzip")], processor, [&gzip[..]])
            + read(inputs, &[MULTIPART], None, [FILE, b"content", FIELD])
    };
    assert!(round() > 0);
    assert_eq!(round(), 0);
}

#[test]
fn a_large_upload_is_not_kept() {
    let request_body = BodyLimit { size: Some(2 << 30), action: None };
    let settings = Arc::new(Settings { request_body, ..Settings::default() });
    let wanted = Wanted { variables: [Variable::RequestBody].into(), xpaths: vec![] };
    let chunk = [[b'x'; 63].as_slice(), b"\n"].concat().repeat(1024);
    let body = [FILE].into_iter().chain(std::iter::repeat_n(&chunk[..], 1024)).chain([FIELD]);
    assert!(read(&mut Inputs::new(settings, &wanted), &[MULTIPART], None, body) < 26 << 20);
}
