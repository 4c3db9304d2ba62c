//! An HTTP/1.1 application that a test scripts and then questions.

use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{io, mem, thread};

use crate::{Connection, Message};

/// Writes a whole response. Each of `headers` ends with its line break.
pub fn respond(connection: &mut Connection, status: u16, headers: &str, body: impl AsRef<[u8]>) {
    let body = body.as_ref();
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    connection.send([head.as_bytes(), body].concat());
}

/// It serves until the tests end.
pub struct Origin {
    /// For `--upstream`.
    pub url: String,
    /// Where it listens.
    pub address: SocketAddr,
    received: Arc<Mutex<Vec<Message>>>,
    connections: Arc<AtomicUsize>,
}

impl Origin {
    /// One that answers every request with 200.
    pub fn plain() -> Self {
        Self::plain_on("127.0.0.1:0")
    }

    /// One that answers every request with an empty 200, and records nothing.
    pub fn forgetful() -> Self {
        Self::streaming(|head, connection| {
            if connection.copy_body(&head, &mut io::sink()).is_ok() {
                respond(connection, 200, "", "");
            }
        })
    }

    /// [`plain`](Self::plain) on another address.
    pub fn plain_on(address: &str) -> Self {
        Self::recording(address, |_, out| {
            respond(out, 200, "Content-Type: text/plain\r\n", "hello")
        })
    }

    /// One that reads each request whole, records it and calls `answer`.
    pub fn new(answer: impl Fn(&Message, &mut Connection) + Send + Sync + 'static) -> Self {
        Self::recording("127.0.0.1:0", answer)
    }

    /// One that leaves each request's body to `answer`, and records nothing.
    pub fn streaming(answer: impl Fn(Message, &mut Connection) + Send + Sync + 'static) -> Self {
        Self::serve("127.0.0.1:0", answer)
    }

    /// The requests that have come since the last call.
    pub fn take(&self) -> Vec<Message> {
        mem::take(&mut self.received.lock().unwrap())
    }

    /// The one request that has come since the last call.
    pub fn take_one(&self) -> Message {
        let [request] = self.take().try_into().expect("the origin should get one request");
        request
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    fn recording(
        address: &str,
        answer: impl Fn(&Message, &mut Connection) + Send + Sync + 'static,
    ) -> Self {
        let received = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&received);
        let origin = Self::serve(address, move |head, connection| {
            let mut body = Vec::new();
            let whole = connection.copy_body(&head, &mut body).is_ok();
            let request = Message { body, ..head };
            record.lock().unwrap().push(request.clone());
            if whole {
                answer(&request, connection);
            }
        });
        Self { received, ..origin }
    }

    fn serve(
        address: &str,
        answer: impl Fn(Message, &mut Connection) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let address = listener.local_addr().unwrap();
        let (answer, connections) = (Arc::new(answer), Arc::new(AtomicUsize::new(0)));
        let count = Arc::clone(&connections);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                count.fetch_add(1, Ordering::SeqCst);
                let (answer, mut connection) = (Arc::clone(&answer), Connection::over(stream));
                thread::spawn(move || {
                    loop {
                        let request = connection.head();
                        // Like most HTTP/1 servers, it hangs up on HTTP/2.
                        if request.head.is_empty() || request.head.starts_with("PRI ") {
                            return;
                        }
                        answer(request, &mut connection);
                    }
                });
            }
        });
        Self { url: format!("http://{address}"), address, received: Arc::default(), connections }
    }
}
