//! A reload loses no request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::json;
use weir_e2e::{Connection, Origin, wait_for};

use crate::own_nginx::Planned;

const HEADERS: u8 = 1;
const GOAWAY: u8 = 7;
const ANY_STREAM: u32 = 0x7fff_ffff;

/// A client that never retries, and keeps its connection unless it is told not to.
trait Client {
    fn connect(site: &Planned) -> Self;

    /// Fails the test unless the answer is 200. Returns whether the connection may be used again.
    fn get(&mut self) -> bool;
}

struct Http1(Connection);

impl Client for Http1 {
    fn connect(site: &Planned) -> Self {
        Self(Connection::to(site.address))
    }

    fn get(&mut self) -> bool {
        self.0.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
        let reply = self.0.message();
        assert_eq!(reply.status(), 200, "a request was lost");
        reply.header("connection") != Some("close")
    }
}

/// Libraries hide a refused stream by sending it again, so this speaks the frames itself.
struct Http2 {
    connection: Connection,
    stream: u32,
}

impl Client for Http2 {
    fn connect(site: &Planned) -> Self {
        let mut connection = Connection::to(site.address);
        connection.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0");
        Self { connection, stream: 1 }
    }

    fn get(&mut self) -> bool {
        let (stream, mut is_open) = (self.stream, true);
        self.stream += 2;
        // GET http://a/, in one frame that ends the stream.
        let request = [&[0, 0, 6, HEADERS, 5], &stream.to_be_bytes()[..], b"\x82\x86\x84\x01\x01a"];
        self.connection.send(request.concat());
        loop {
            let head = self.connection.bytes(9);
            let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
            let payload = self.connection.bytes(length as usize);
            if head[3] == GOAWAY {
                assert_eq!(payload[..4], ANY_STREAM.to_be_bytes(), "streams may be refused");
                is_open = false;
            } else if head[3] == HEADERS {
                assert_eq!(payload[0], 0x88, "the status is not 200");
                return is_open;
            }
        }
    }
}

/// Returns how many connections it took.
fn send_until<C: Client>(stop: &AtomicBool, site: &Planned) -> usize {
    let mut connections = 0;
    while !stop.load(Ordering::Relaxed) {
        let mut client = C::connect(site);
        connections += 1;
        while client.get() && !stop.load(Ordering::Relaxed) {}
    }
    connections
}

#[test]
fn twenty_reloads_under_keep_alive_load_lose_nothing() {
    let site = Planned::start_with(&Origin::forgetful(), json!({}), Some(crate::RULES), 2);
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let (stop, site) = (&stop, &site);
        let clients = [send_until::<Http1>, send_until::<Http1>, send_until::<Http2>];
        let clients = clients.map(|client| scope.spawn(move || client(stop, site)));
        let reloads = scope.spawn(|| (0..20).flat_map(|_| site.nginx.reload()).collect()).join();
        stop.store(true, Ordering::Relaxed);
        for client in clients {
            assert!(client.join().unwrap() > 2, "the client met too few reloads");
        }
        let old: Vec<_> = reloads.unwrap();
        wait_for("the old workers to end", || old.iter().all(|it| !it.is_alive()).then_some(()));
    });
}

#[test]
fn an_old_worker_accepts_nothing_and_answers_once_more_on_each_connection() {
    let site = Planned::start(&Origin::forgetful(), json!({}));
    let (mut first, mut second) = (Http1::connect(&site), Http2::connect(&site));
    let mut silent = Http1::connect(&site);
    assert!(first.get() && second.get() && silent.get());
    let old = site.nginx.reload();
    assert!(!first.get() && !second.get());
    // A stream that was on its way when the notice went out.
    second.get();

    assert!((0..5).all(|_| Http1::connect(&site).get()));
    assert_eq!(silent.0.head().head, "");
    wait_for("the old worker to end", || (!old[0].is_alive()).then_some(()));
}
