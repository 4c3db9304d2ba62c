//! The connection to a syslog collector.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use weir_config::{Syslog, SyslogTransport};

use super::{Sink, syslog};
use crate::Event;

const PATIENCE: Duration = Duration::from_secs(10);
/// By then a host has answered a datagram for a closed port.
const REFUSAL_TIME: Duration = Duration::from_secs(1);
/// What rsyslog takes by default.
const LONGEST_MESSAGE: usize = 8000;

/// A syslog collector.
pub struct Collector {
    settings: Syslog,
    host_name: String,
    link: Option<Link>,
}

enum Link {
    /// With the time of its first datagram.
    Datagrams(UdpSocket, Option<Instant>),
    /// With the socket under it.
    Stream(Box<dyn Stream>, TcpStream),
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

impl Collector {
    /// `host_name` is this machine's.
    pub fn new(settings: Syslog, host_name: &str) -> Self {
        Self { settings, host_name: host_name.to_owned(), link: None }
    }

    fn connect(&self) -> io::Result<Link> {
        let mut link = Err(io::Error::other("the name has no address"));
        for address in self.settings.address.to_socket_addrs()? {
            link = link.or_else(|_| self.connect_to(address));
        }
        link
    }

    fn connect_to(&self, address: SocketAddr) -> io::Result<Link> {
        if self.settings.transport == SyslogTransport::Udp {
            let socket = match address {
                SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?,
                SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?,
            };
            return socket.connect(address).map(|()| Link::Datagrams(socket, None));
        }
        let mut socket = TcpStream::connect_timeout(&address, PATIENCE)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let under = socket.try_clone()?;
        if self.settings.transport == SyslogTransport::Tcp {
            return Ok(Link::Stream(Box::new(socket), under));
        }
        let mut tls = self.tls().map_err(io::Error::other)?;
        tls.complete_io(&mut socket)?;
        Ok(Link::Stream(Box::new(StreamOwned::new(tls, socket)), under))
    }

    fn tls(&self) -> Result<ClientConnection, Box<dyn std::error::Error + Send + Sync>> {
        let config = weir_tls::client(self.settings.trusted_certificates.as_deref())?;
        let (host, _) = self.settings.address.rsplit_once(':').unwrap_or_default();
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())?;
        Ok(ClientConnection::new(Arc::new(config), name)?)
    }
}

impl Sink for Collector {
    fn prepare(&mut self) -> io::Result<bool> {
        // A write to a connection that the collector has closed would succeed, and be lost.
        self.link.take_if(|link| link.is_closed());
        let link = self.link.take().map_or_else(|| self.connect(), Ok)?;
        let works = match &link {
            Link::Datagrams(socket, first) => {
                socket.take_error()?.map_or(Ok(()), Err)?;
                first.is_some_and(|it| it.elapsed() > REFUSAL_TIME)
            }
            Link::Stream(..) => true,
        };
        self.link = Some(link);
        Ok(works)
    }

    fn send(&mut self, event: &Event) -> io::Result<()> {
        let message =
            syslog::message(event, self.settings.format, &self.host_name, LONGEST_MESSAGE);
        let mut link = self.link.take().ok_or(ErrorKind::NotConnected)?;
        match &mut link {
            Link::Datagrams(socket, first) => {
                socket.send(message.as_bytes())?;
                first.get_or_insert_with(Instant::now);
            }
            Link::Stream(stream, _) => {
                let frame = format!("{} {message}", message.len());
                let sent = stream.write_all(frame.as_bytes()).and_then(|()| stream.flush());
                sent.map_err(|error| match error.kind() {
                    ErrorKind::WouldBlock => io::Error::other("the collector does not read"),
                    _ => error,
                })?;
            }
        }
        self.link = Some(link);
        Ok(())
    }
}

impl Link {
    fn is_closed(&mut self) -> bool {
        let Self::Stream(stream, socket) = self else { return false };
        let read = socket.set_nonblocking(true).and_then(|()| stream.read(&mut [0; 512]));
        let is_open = read.map_or_else(|it| it.kind() == ErrorKind::WouldBlock, |count| count > 0);
        !is_open || socket.set_nonblocking(false).is_err()
    }
}
