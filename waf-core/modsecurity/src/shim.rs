//! Safe owners of the C++ objects behind `shim.cc`.

#![allow(unsafe_code)]

mod assist;
mod collection;
mod exempt;

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use weir_engine::{Block, Exemptions, Header, Hit, LogEntry, Request, Response, Verdict};

pub(crate) use self::assist::Standing;
use crate::assisted::Collections;

/// As much of a rule's `logdata` as the library puts in its own log.
const LOGGED_DATA: usize = 200;

/// A byte slice that can cross to C++.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Bytes<'a> {
    start: Option<NonNull<u8>>,
    length: usize,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let start = Some(NonNull::from(bytes).cast());
        Self { start, length: bytes.len(), borrowed: PhantomData }
    }

    fn get(self) -> Option<&'a [u8]> {
        // SAFETY: this is a slice borrowed for 'a, or a C++ string that the declarations below
        // tie to the borrow of its owner.
        self.start.map(|start| unsafe { std::slice::from_raw_parts(start.as_ptr(), self.length) })
    }

    fn to_vec(self) -> Vec<u8> {
        self.get().unwrap_or_default().to_vec()
    }
}

#[repr(C)]
struct RawHeader<'a> {
    name: Bytes<'a>,
    value: Bytes<'a>,
}

fn raw_headers<'a>(headers: &[Header<'a>]) -> Vec<RawHeader<'a>> {
    let raw = |&(name, value)| RawHeader { name: Bytes::new(name), value: Bytes::new(value) };
    headers.iter().map(raw).collect()
}

#[derive(Default)]
#[repr(C)]
struct EntryView<'a> {
    rule: i64,
    severity: c_int,
    message: Bytes<'a>,
    data: Bytes<'a>,
    target: Bytes<'a>,
    hits: usize,
}

#[repr(C)]
struct HitView<'a> {
    target: Bytes<'a>,
    value: Bytes<'a>,
    start: usize,
    length: usize,
}

#[repr(C)]
struct Step<'a> {
    kind: c_int,
    status: c_int,
    location: Bytes<'a>,
}

/// The library threw an exception, and the transaction's state is unknown.
pub(crate) struct Exception;

impl Step<'_> {
    const PASSED: c_int = 0;
    const INTERVENED: c_int = 1;

    fn verdict(self) -> Result<Verdict, Exception> {
        match self.kind {
            Self::PASSED => Ok(Verdict::Pass),
            Self::INTERVENED => Ok(Verdict::Block(Block {
                // The `status` action takes any number.
                status: if (100..=999).contains(&self.status) { self.status as u16 } else { 500 },
                location: self.location.get().map(<[u8]>::to_vec),
            })),
            _ => Err(Exception),
        }
    }
}

/// Owns a live C++ `Exchange`. Only [`Exchange::new`] makes one.
#[repr(transparent)]
struct Handle(NonNull<c_void>);

/// A borrow of a [`Handle`], passed as the pointer itself. What C++ returns lives as long as it.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Lent<'a>(NonNull<c_void>, PhantomData<&'a Handle>);

// The functions marked `safe` need only a live exchange and valid slices, which their argument
// types guarantee. They keep no pointer to their arguments, and none of them throws.
unsafe extern "C" {
    safe fn weir_msc_identity() -> Bytes<'static>;
    safe fn weir_msc_rules_new() -> Option<NonNull<c_void>>;
    fn weir_msc_rules_load(
        rules: NonNull<c_void>,
        path: Bytes,
        content: Bytes,
        error: &mut Bytes,
    ) -> bool;
    fn weir_msc_rules_free(rules: NonNull<c_void>);
    fn weir_msc_exchange_new(rules: NonNull<c_void>) -> Option<NonNull<c_void>>;
    fn weir_msc_exchange_free(exchange: NonNull<c_void>);

    safe fn weir_msc_connection<'a>(
        exchange: Lent<'a>,
        client: Bytes,
        client_port: u16,
        server: Bytes,
        server_port: u16,
    ) -> Step<'a>;
    safe fn weir_msc_request_line<'a>(
        exchange: Lent<'a>,
        method: Bytes,
        uri: Bytes,
        version: Bytes,
    ) -> Step<'a>;
    fn weir_msc_request_headers<'a>(
        exchange: Lent<'a>,
        headers: *const RawHeader,
        count: usize,
    ) -> Step<'a>;
    safe fn weir_msc_wants_request_body(exchange: Lent) -> bool;
    safe fn weir_msc_request_body<'a>(exchange: Lent<'a>, chunk: Bytes) -> Step<'a>;
    safe fn weir_msc_request_end(exchange: Lent) -> Step;
    safe fn weir_msc_may_inspect_response_body(exchange: Lent) -> bool;
    fn weir_msc_response_headers<'a>(
        exchange: Lent<'a>,
        status: u16,
        version: Bytes,
        headers: *const RawHeader,
        count: usize,
    ) -> Step<'a>;
    safe fn weir_msc_wants_response_body(exchange: Lent) -> bool;
    safe fn weir_msc_response_body<'a>(exchange: Lent<'a>, chunk: Bytes) -> Step<'a>;
    safe fn weir_msc_response_end(exchange: Lent) -> Step;
    safe fn weir_msc_finish(exchange: Lent, status: u16) -> Step;
    safe fn weir_msc_entry<'a>(exchange: Lent<'a>, index: usize, out: &mut EntryView<'a>) -> bool;
    fn weir_msc_hit(exchange: Lent, entry: usize, index: usize) -> HitView;
}

/// How the library names itself, such as `ModSecurity v3.0.14 (Linux)`.
pub(crate) fn identity() -> String {
    String::from_utf8_lossy(&weir_msc_identity().to_vec()).into_owned()
}

/// Guards the library's globals: its scanner and its table of open log files.
static GLOBAL_STATE: Mutex<()> = Mutex::new(());

/// A loaded rule set.
pub(crate) struct Rules {
    set: NonNull<c_void>,
    /// What the set calls back into, if it is assisted.
    collections: Option<Arc<Collections>>,
}

// SAFETY: a rule set belongs to no thread.
unsafe impl Send for Rules {}
// SAFETY: the library is made for transactions on several threads to share one loaded rule set.
unsafe impl Sync for Rules {}

impl Rules {
    /// Parses a rule file, or `content` in its name. The error is the library's text, which can be
    /// empty.
    pub(crate) fn load(path: &Path, content: Option<&[u8]>) -> Result<Self, String> {
        let rules = Self { set: weir_msc_rules_new().ok_or("out of memory")?, collections: None };
        let content = content.map(Bytes::new).unwrap_or_default();
        let path = Bytes::new(path.as_os_str().as_bytes());
        let mut error = Bytes::default();
        let loaded = {
            let _alone = GLOBAL_STATE.lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the rule set is live and not shared yet. It owns `error`, and outlives it.
            unsafe { weir_msc_rules_load(rules.set, path, content, &mut error) }
        };
        if loaded { Ok(rules) } else { Err(String::from_utf8_lossy(&error.to_vec()).into_owned()) }
    }
}

impl Drop for Rules {
    fn drop(&mut self) {
        let _alone = GLOBAL_STATE.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: every exchange holds an `Arc` of its rules, so none is left.
        unsafe { weir_msc_rules_free(self.set) }
    }
}

/// One of the library's transactions, which serves a single request. It is not `Send`, and must
/// not be: it uses the persistent collections of the thread that made it.
pub(crate) struct Exchange {
    handle: Handle,
    _rules: Arc<Rules>,
    exemptions: Option<Rc<Exemptions>>,
}

impl Exchange {
    pub(crate) fn new(rules: &Arc<Rules>) -> Result<Self, Exception> {
        // SAFETY: the rule set is loaded, and `_rules` keeps it until the exchange is freed.
        let exchange = unsafe { weir_msc_exchange_new(rules.set) }.ok_or(Exception)?;
        Ok(Self { handle: Handle(exchange), _rules: Arc::clone(rules), exemptions: None })
    }

    /// Every call that changes the exchange is made through `&mut self`, so it cannot free a
    /// string that an earlier call returned and that is still in use.
    fn lend(&self) -> Lent<'_> {
        Lent(self.handle.0, PhantomData)
    }

    pub(crate) fn connection(
        &mut self,
        client: SocketAddr,
        server: SocketAddr,
    ) -> Result<Verdict, Exception> {
        let (from, to) = (client.ip().to_string(), server.ip().to_string());
        let (from, to) = (Bytes::new(from.as_bytes()), Bytes::new(to.as_bytes()));
        weir_msc_connection(self.lend(), from, client.port(), to, server.port()).verdict()
    }

    pub(crate) fn request_line(&mut self, request: &Request<'_>) -> Result<Verdict, Exception> {
        let [method, uri, version] = [request.method, request.uri, request.version].map(Bytes::new);
        weir_msc_request_line(self.lend(), method, uri, version).verdict()
    }

    pub(crate) fn request_headers(&mut self, headers: &[Header<'_>]) -> Result<Verdict, Exception> {
        let headers = raw_headers(headers);
        // SAFETY: the pointer and the count are those of `headers`.
        unsafe { weir_msc_request_headers(self.lend(), headers.as_ptr(), headers.len()) }.verdict()
    }

    pub(crate) fn wants_request_body(&self) -> bool {
        weir_msc_wants_request_body(self.lend())
    }

    pub(crate) fn request_body(&mut self, chunk: &[u8]) -> Result<Verdict, Exception> {
        weir_msc_request_body(self.lend(), Bytes::new(chunk)).verdict()
    }

    pub(crate) fn request_end(&mut self) -> Result<Verdict, Exception> {
        weir_msc_request_end(self.lend()).verdict()
    }

    pub(crate) fn may_inspect_response_body(&self) -> bool {
        weir_msc_may_inspect_response_body(self.lend())
    }

    pub(crate) fn response_headers(&mut self, response: &Response) -> Result<Verdict, Exception> {
        let (status, version) = (response.status, Bytes::new(response.version));
        let headers = raw_headers(response.headers);
        // SAFETY: the pointer and the count are those of `headers`.
        let step = unsafe {
            weir_msc_response_headers(self.lend(), status, version, headers.as_ptr(), headers.len())
        };
        step.verdict()
    }

    pub(crate) fn wants_response_body(&self) -> bool {
        weir_msc_wants_response_body(self.lend())
    }

    pub(crate) fn response_body(&mut self, chunk: &[u8]) -> Result<Verdict, Exception> {
        weir_msc_response_body(self.lend(), Bytes::new(chunk)).verdict()
    }

    pub(crate) fn response_end(&mut self) -> Result<Verdict, Exception> {
        weir_msc_response_end(self.lend()).verdict()
    }

    pub(crate) fn finish(&mut self, status: Option<u16>) -> Result<Verdict, Exception> {
        weir_msc_finish(self.lend(), status.unwrap_or(0)).verdict()
    }

    /// The log entry at `index`, counted from the oldest.
    pub(crate) fn entry(&self, index: usize) -> Option<LogEntry> {
        let mut view = EntryView::default();
        weir_msc_entry(self.lend(), index, &mut view).then(|| {
            let data = view.data.get().unwrap_or_default();
            let hit = |number| {
                // SAFETY: the entry is there, and has so many hits.
                let HitView { target, value, start, length } =
                    unsafe { weir_msc_hit(self.lend(), index, number) };
                Hit::new(target.get()?, value.get()?, (length > 0).then_some(start..start + length))
            };
            // The library keeps them in a hash table.
            let mut hits: Vec<Hit> = (0..view.hits).filter_map(hit).collect();
            hits.sort_by(|a, b| a.target.cmp(&b.target));
            LogEntry {
                hits,
                rule: u32::try_from(view.rule).ok().filter(|&id| id != 0),
                message: view.message.to_vec(),
                data: data[..data.len().min(LOGGED_DATA)].to_vec(),
                target: view.target.to_vec(),
                severity: u8::try_from(view.severity).ok(),
            }
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. Its field comes first, so the rules are still there.
        unsafe { weir_msc_exchange_free(self.0) }
    }
}
