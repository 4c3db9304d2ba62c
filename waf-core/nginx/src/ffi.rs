//! The functions and types that `module/inspection.h` declares.
//!
//! Their safety rests on what the C half promises: every pointer is valid for the call, a site
//! outlives its inspections, and all calls come from the process's one event loop. Rust's
//! references in the signatures state the first of these.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::slice;
use std::time::Instant;

use smallvec::SmallVec;
use weir_engine::{Header, Request, Response};
use weir_exchange::report::Offence;

use crate::inspection::{Inspection, Step, shield};
use crate::outbox::TICK;
use crate::site::Site;
use crate::worker;

/// A length and a pointer, as in `ngx_str_t`. Only C makes one that Rust reads.
#[repr(C)]
struct Span<T> {
    len: usize,
    data: *const T,
}

type Text = Span<u8>;

impl<T> Span<T> {
    fn of(items: &[T]) -> Self {
        Self { len: items.len(), data: items.as_ptr() }
    }

    fn get(&self) -> &[T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: a span that is not empty points to `len` items, which outlive the call from C.
        unsafe { slice::from_raw_parts(self.data, self.len) }
    }
}

/// `ngx_keyval_t`.
#[repr(C)]
struct Pair {
    name: Text,
    value: Text,
}

impl Span<Pair> {
    fn headers(&self) -> SmallVec<[Header<'_>; 32]> {
        self.get().iter().map(|pair| (pair.name.get(), pair.value.get())).collect()
    }
}

impl Span<*mut Site> {
    fn sites(&mut self) -> Vec<&mut Site> {
        // SAFETY: the sites are distinct and open, and no other call is using one.
        self.get().iter().map(|&site| unsafe { &mut *site }).collect()
    }
}

/// A `struct sockaddr *`.
#[repr(transparent)]
struct Address(*const libc::sockaddr);

impl Address {
    fn get(&self) -> SocketAddr {
        // SAFETY: the pointer is to a whole socket address of the family that it starts with.
        let (ip, port): (IpAddr, u16) = unsafe {
            match i32::from((*self.0).sa_family) {
                libc::AF_INET => {
                    let address = self.0.cast::<libc::sockaddr_in>().read_unaligned();
                    (address.sin_addr.s_addr.to_ne_bytes().into(), address.sin_port)
                }
                libc::AF_INET6 => {
                    let address = self.0.cast::<libc::sockaddr_in6>().read_unaligned();
                    (Ipv6Addr::from(address.sin6_addr.s6_addr).to_canonical(), address.sin6_port)
                }
                _ => (Ipv4Addr::UNSPECIFIED.into(), 0),
            }
        };
        SocketAddr::new(ip, u16::from_be(port))
    }
}

#[repr(C)]
struct RawRequest {
    client: Address,
    server: Address,
    method: Text,
    uri: Text,
    path: Text,
    version: Text,
    headers: Span<Pair>,
}

impl RawRequest {
    fn with<T>(&self, work: impl FnOnce(&Request<'_>) -> T) -> T {
        work(&Request {
            client: self.client.get(),
            server: self.server.get(),
            method: self.method.get(),
            uri: self.uri.get(),
            version: self.version.get(),
            headers: &self.headers.headers(),
        })
    }
}

#[repr(C)]
struct RawAnswer {
    status: u16,
    location: Text,
    retry_after: Text,
    event: Text,
    page: Text,
}

#[unsafe(no_mangle)]
extern "C" fn weir_site_open(
    file: Text,
    parameters: Span<Text>,
    report: extern "C" fn(*mut c_void, Text),
    context: *mut c_void,
) -> Option<Box<Site>> {
    let parameters: Vec<_> = parameters.get().iter().map(Text::get).collect();
    shield(|| Site::open(file.get(), &parameters).map_err(|error| error.to_string()))
        .unwrap_or_else(|| Err("loading the rules panicked".to_owned()))
        .inspect_err(|error| report(context, Text::of(error.as_bytes())))
        .ok()
        .map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn weir_site_close(site: Box<Site>) {
    shield(|| drop(site));
}

#[unsafe(no_mangle)]
extern "C" fn weir_tick(mut sites: Span<*mut Site>) -> u32 {
    shield(|| worker::tick(sites.sites()));
    TICK.as_millis() as u32
}

#[unsafe(no_mangle)]
extern "C" fn weir_retire(mut sites: Span<*mut Site>) {
    shield(|| worker::retire(sites.sites()));
}

#[unsafe(no_mangle)]
extern "C" fn weir_grpc_confirm(site: &mut Site, service: Text) {
    site.grpc.confirm(service.get(), Instant::now());
}

#[unsafe(no_mangle)]
extern "C" fn weir_grpc_is_confirmed(site: &Site, service: Text) -> bool {
    site.grpc.is_confirmed(service.get(), Instant::now())
}

#[unsafe(no_mangle)]
extern "C" fn weir_begin(site: &mut Site) -> Box<Inspection> {
    site.begin()
}

#[unsafe(no_mangle)]
extern "C" fn weir_release(site: &mut Site, inspection: Box<Inspection>) {
    shield(|| site.release(inspection));
}

#[unsafe(no_mangle)]
extern "C" fn weir_request_headers(
    site: &Site,
    inspection: &mut Inspection,
    raw: &RawRequest,
) -> Step {
    raw.with(|request| site.admit(inspection, request, raw.path.get()))
}

#[unsafe(no_mangle)]
extern "C" fn weir_request_body(inspection: &mut Inspection, chunk: Text) -> Step {
    inspection.request_body(chunk.get())
}

#[unsafe(no_mangle)]
extern "C" fn weir_request_end(inspection: &mut Inspection) -> Step {
    inspection.request_end()
}

#[unsafe(no_mangle)]
extern "C" fn weir_response_headers(
    inspection: &mut Inspection,
    status: u16,
    version: Text,
    headers: Span<Pair>,
) -> Step {
    let (version, headers) = (version.get(), &headers.headers());
    inspection.response_headers(&Response { status, version, headers })
}

#[unsafe(no_mangle)]
extern "C" fn weir_response_body(inspection: &mut Inspection, chunk: Text) -> Step {
    inspection.response_body(chunk.get())
}

#[unsafe(no_mangle)]
extern "C" fn weir_response_end(inspection: &mut Inspection) -> Step {
    inspection.response_end()
}

#[unsafe(no_mangle)]
extern "C" fn weir_answer(site: &mut Site, inspection: &Inspection) -> RawAnswer {
    let answer = site.answer(inspection);
    RawAnswer {
        status: answer.status,
        location: Text::of(answer.location.as_bytes()),
        retry_after: Text::of(answer.retry_after.as_bytes()),
        event: Text::of(answer.event.as_bytes()),
        page: Text::of(answer.page.as_bytes()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn weir_finish(
    site: &mut Site,
    inspection: &mut Inspection,
    raw: &RawRequest,
    status: u16,
) -> Text {
    let status = (status != 0).then_some(status);
    if !site.finish(inspection, status) {
        return Text::of(&[]);
    }
    let line = || raw.with(|request| Text::of(site.report(inspection, request, status).as_bytes()));
    shield(line).unwrap_or(Text::of(&[]))
}

#[unsafe(no_mangle)]
extern "C" fn weir_tally(
    site: &Site,
    inspection: &Inspection,
    client: Address,
    blocked: bool,
) -> bool {
    shield(|| site.tally(inspection, client.get().ip(), blocked)) == Some(true)
}

#[unsafe(no_mangle)]
extern "C" fn weir_report_offence(
    site: &Site,
    client: Address,
    was_blocked: bool,
    is_proxied: bool,
) {
    let offence = Offence { client: client.get().ip(), is_proxied, was_blocked };
    shield(|| site.ledger.iter().for_each(|ledger| ledger.offence(offence)));
}

#[unsafe(no_mangle)]
extern "C" fn weir_count_request(site: &mut Site, status: u16) {
    if let Some(ledger) = &mut site.ledger {
        ledger.request(status);
    }
}

#[unsafe(no_mangle)]
extern "C" fn weir_count_attempt(site: &mut Site, origin: Text, failed: bool) {
    if let Some(ledger) = &mut site.ledger {
        ledger.attempt(origin.get(), failed);
    }
}
