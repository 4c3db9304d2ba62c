//! Clients: curl for whole exchanges, and a bare socket where timing or exact bytes matter.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use crate::{PATIENCE, Weir};

/// What a client speaks. HTTP/2 is in the clear, with prior knowledge.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Protocol {
    /// HTTP/1.1.
    Http1,
    /// HTTP/2.
    Http2,
}

/// Both protocols.
pub const PROTOCOLS: [Protocol; 2] = [Protocol::Http1, Protocol::Http2];

/// A request or a response.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The first line and the headers, as they came.
    pub head: String,
    /// Without its transfer coding.
    pub body: Vec<u8>,
}

impl Message {
    /// A request's target.
    pub fn uri(&self) -> &str {
        self.head.split_whitespace().nth(1).unwrap_or_default()
    }

    /// A response's status, or 0 if there was no response.
    pub fn status(&self) -> u16 {
        self.uri().parse().unwrap_or(0)
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().skip(1).filter_map(|line| line.split_once(':'));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// Whether `text` is anywhere in it.
    pub fn contains(&self, text: &str) -> bool {
        self.head.contains(text) || String::from_utf8_lossy(&self.body).contains(text)
    }
}

impl Weir {
    /// A curl command for `uri`, in Weir's working folder, that prints the response's head and body.
    pub fn curl_command(&self, protocol: Protocol, uri: &str) -> Command {
        let mut curl = curl_command(self.address, protocol, uri);
        curl.current_dir(self.dir());
        curl
    }

    /// The final response to a request for `uri` on the host `app.test`, made with curl's `flags`.
    pub fn curl(&self, protocol: Protocol, uri: &str, flags: &[&str]) -> Message {
        response(self.curl_command(protocol, uri).args(flags), protocol)
    }

    /// Opens a bare connection to it.
    pub fn connect(&self) -> Connection {
        Connection::to(self.address)
    }
}

/// As [`Weir::curl`], for any server.
pub fn curl(server: SocketAddr, protocol: Protocol, uri: &str, flags: &[&str]) -> Message {
    response(curl_command(server, protocol, uri).args(flags), protocol)
}

fn curl_command(server: SocketAddr, protocol: Protocol, uri: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--show-error", "--include", "--noproxy", "*"]);
    curl.args(["--globoff", "--path-as-is", "--max-time", &PATIENCE.as_secs().to_string()]);
    curl.arg(match protocol {
        Protocol::Http1 => "--http1.1",
        Protocol::Http2 => "--http2-prior-knowledge",
    });
    curl.args(["--connect-to", &format!("::{server}")]);
    curl.arg(format!("http://app.test{uri}"));
    curl
}

fn response(curl: &mut Command, protocol: Protocol) -> Message {
    let output = curl.output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{curl:?}: {error}");
    let mut rest = &output.stdout[..];
    loop {
        let head = read_head(&mut rest).unwrap();
        if !head.starts_with("HTTP/1.1 100") {
            assert_eq!(head.starts_with("HTTP/2"), protocol == Protocol::Http2, "{head}");
            return Message { head, body: rest.to_vec() };
        }
    }
}

fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    Ok(String::from_utf8_lossy(&head).into_owned())
}

/// Either end of an HTTP/1 connection.
pub struct Connection(BufReader<TcpStream>);

impl Connection {
    /// Connects to a server.
    pub fn to(address: SocketAddr) -> Self {
        Self::over(TcpStream::connect(address).unwrap())
    }

    pub(crate) fn over(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    /// Writes these bytes. A peer that has gone shows in what is read next.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.0.get_mut().write_all(bytes.as_ref());
    }

    /// Writes one piece of a chunked body. An empty one ends the body.
    pub fn send_chunk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.send([format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat());
    }

    /// Ends the connection.
    pub fn close(&mut self) {
        let _ = self.0.get_ref().shutdown(std::net::Shutdown::Both);
    }

    /// Reads exactly `count` bytes.
    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    /// Reads a message up to its body. The head is empty once the peer has closed.
    pub fn head(&mut self) -> Message {
        Message { head: read_head(&mut self.0).unwrap_or_default(), body: Vec::new() }
    }

    /// Reads a whole message.
    pub fn message(&mut self) -> Message {
        let (mut message, mut body) = (self.head(), Vec::new());
        self.copy_body(&message, &mut body).unwrap();
        message.body = body;
        message
    }

    /// Reads the body that follows `head` into `sink`. Returns its length.
    pub fn copy_body(&mut self, head: &Message, sink: &mut impl Write) -> io::Result<u64> {
        if head.header("transfer-encoding").is_none() {
            let length = head.header("content-length").map_or(0, |text| text.parse().unwrap());
            return io::copy(&mut self.0.by_ref().take(length), sink);
        }
        let mut total = 0;
        loop {
            let mut line = Vec::new();
            self.0.read_until(b'\n', &mut line)?;
            let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line)
            else {
                return Err(io::ErrorKind::UnexpectedEof.into());
            };
            total += io::copy(&mut self.0.by_ref().take(size), sink)?;
            self.0.read_exact(&mut [0; 2])?;
            if size == 0 {
                return Ok(total);
            }
        }
    }
}
