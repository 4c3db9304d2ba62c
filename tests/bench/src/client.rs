//! The load generator: a fixed list of requests over a few keep-alive connections.
//!
//! One thread visits the connections in turn, taking a response and sending the next request. That
//! keeps the server busy at little cost to the cores that the two share.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use weir_replay::Record;

/// For each worker of the server.
const CONNECTIONS: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(30);

/// A record's request as HTTP/1.1 bytes. Its headers must already describe its body.
pub fn encode(record: &Record) -> Vec<u8> {
    let mut head = format!("{} {} HTTP/1.1\r\n", record.method, record.uri);
    for (name, value) in &record.request.headers {
        head.extend([name, ": ", value, "\r\n"]);
    }
    [head.as_bytes(), b"\r\n", &record.request.body].concat()
}

pub struct Client {
    server: SocketAddr,
    connections: Vec<BufReader<TcpStream>>,
}

impl Client {
    pub fn connect(server: SocketAddr, workers: usize) -> anyhow::Result<Self> {
        let connections =
            (0..CONNECTIONS * workers).map(|_| connect(server)).collect::<Result<_, _>>()?;
        Ok(Self { server, connections })
    }

    /// Sends each request once, and returns the statuses in the same order.
    pub fn send(&mut self, requests: &[Vec<u8>]) -> anyhow::Result<Vec<u16>> {
        let mut statuses = Vec::with_capacity(requests.len());
        let count = self.connections.len();
        for turn in 0..requests.len() + count {
            let connection = &mut self.connections[turn % count];
            if turn >= count {
                let response = read_response(connection).context("reading a response")?;
                statuses.push(response.status);
                if response.closes {
                    *connection = connect(self.server)?;
                }
            }
            if let Some(request) = requests.get(turn) {
                connection.get_mut().write_all(request).context("sending a request")?;
            }
        }
        Ok(statuses)
    }
}

fn connect(server: SocketAddr) -> anyhow::Result<BufReader<TcpStream>> {
    let stream = TcpStream::connect(server).with_context(|| format!("connecting to {server}"))?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    Ok(BufReader::new(stream))
}

struct Response {
    status: u16,
    closes: bool,
}

fn read_response(connection: &mut impl BufRead) -> anyhow::Result<Response> {
    let mut head = Vec::with_capacity(512);
    while !head.ends_with(b"\r\n\r\n") {
        ensure!(connection.read_until(b'\n', &mut head)? > 0, "the server closed the connection");
    }
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    response.parse(&head)?;
    let header = |name| response.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let (Some(status), Some(length)) = (response.code, header("Content-Length")) else {
        bail!("no status or no Content-Length in {:?}", String::from_utf8_lossy(&head));
    };
    let length: u64 = str::from_utf8(length.value)?.parse()?;
    let read = std::io::copy(&mut connection.take(length), &mut std::io::sink())?;
    ensure!(read == length, "the body ends after {read} of {length} bytes");
    Ok(Response { status, closes: header("Connection").is_some_and(|it| it.value == b"close") })
}
