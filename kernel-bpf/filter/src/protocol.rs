//! How the management API talks to the filter's loader: on a Unix socket, one request and one reply
//! for each connection.
//!
//! The loader keeps nothing on disk. Whoever sees a new [`Status::instance`] tells it all again.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Counters, Rules, Source};

const LARGEST_MESSAGE: u64 = 256 << 20;
/// Loading the largest lists takes seconds.
const PATIENCE: Duration = Duration::from_secs(60);
/// For all else. A loader that has stalled holds up the bans in nginx for so long.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);

/// What a loader is asked. It answers each with a [`Reply`].
#[derive(Debug, Deserialize, Serialize)]
pub enum Request {
    /// Nothing but the answer.
    Status,
    /// To go by these from now on.
    Rules(Rules),
    /// To ban each for so long. Zero lifts a ban.
    Bans(Vec<(Source, Duration)>),
    /// The same, and to lift all others.
    AllBans(Vec<(Source, Duration)>),
}

/// How the filter is after the request, or why that was not carried out.
pub type Reply = Result<Status, String>;

/// How the filter is.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Status {
    /// Differs with each start of a loader.
    pub instance: u64,
    /// By the name of each outside port: how it is filtered, or why it is not.
    pub ports: BTreeMap<String, Result<Attachment, String>>,
    /// Since the counters were made, which may be before this loader started.
    pub packets: Counters,
    /// Whether the kernel answers a flood of SYNs with cookies.
    pub has_syn_cookies: bool,
}

/// How a port is filtered.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Attachment {
    /// By XDP, in the driver.
    Native,
    /// By XDP, after the kernel has made a socket buffer: the driver cannot do it.
    Generic,
    /// By DPDK, which passes traffic on through vhost-net.
    VirtioUser,
    /// By DPDK, which passes traffic on with a system call for each packet.
    Tap,
}

/// Asks the loader that listens on `socket`.
pub fn ask(socket: &Path, request: &Request) -> Reply {
    let is_large = matches!(request, Request::Rules(_) | Request::AllBans(_));
    let patience = if is_large { PATIENCE } else { SHORT_PATIENCE };
    let exchange = || {
        let stream = UnixStream::from(net::socket_with(
            AddressFamily::UNIX,
            SocketType::STREAM,
            SocketFlags::CLOEXEC,
            None,
        )?);
        // It also bounds the wait for room in the loader's backlog.
        stream.set_write_timeout(Some(patience))?;
        net::connect(&stream, &SocketAddrUnix::new(socket)?)?;
        send(&stream, request)?;
        receive_within(&stream, patience)
    };
    exchange().map_err(|error: io::Error| {
        format!("the filter's loader does not answer at {}: {error}", socket.display())
    })?
}

/// Writes the one message of this side.
pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.write_all(&postcard::to_stdvec(message).map_err(io::Error::other)?)?;
    stream.shutdown(Shutdown::Write)
}

/// Reads the one message of the other side.
pub fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    receive_within(stream, PATIENCE)
}

fn receive_within<T: DeserializeOwned>(stream: &UnixStream, patience: Duration) -> io::Result<T> {
    let mut bytes = Vec::new();
    stream.set_read_timeout(Some(patience))?;
    stream.take(LARGEST_MESSAGE).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
