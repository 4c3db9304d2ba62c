//! The client's side of each protocol.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use weir_replay::Record;

/// The site that `traffic.py` visits.
pub const HOST: &str = "shop.example.test";

pub type Request = hyper::Request<Full<Bytes>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Http1,
    Http1OverTls,
    Http2OverTls,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http1 => "HTTP/1.1",
            Self::Http1OverTls => "HTTP/1.1, TLS",
            Self::Http2OverTls => "HTTP/2, TLS",
        }
    }

    pub fn request(self, record: &Record) -> anyhow::Result<Request> {
        // HTTP/2 has the host in its target, and not in a header.
        let is_http2 = self == Self::Http2OverTls;
        let authority = if is_http2 { format!("https://{HOST}") } else { String::new() };
        let mut request =
            hyper::Request::builder().method(&*record.method).uri(authority + &record.uri);
        for (name, value) in &record.request.headers {
            if !(is_http2 && name.eq_ignore_ascii_case("Host")) {
                request = request.header(name, value);
            }
        }
        Ok(request.body(record.request.body.clone().into())?)
    }
}

/// A proxy's listeners.
pub struct Site {
    pub plain: SocketAddr,
    pub tls: SocketAddr,
    pub certificate: CertificateDer<'static>,
}

/// Carries one request at a time.
pub enum Lane {
    Connection(http1::SendRequest<Full<Bytes>>),
    Stream(http2::SendRequest<Full<Bytes>>),
}

impl Site {
    /// Opens a connection, and returns its lanes: one for HTTP/1.1, and `streams` for HTTP/2.
    pub async fn connect(&self, protocol: Protocol, streams: usize) -> anyhow::Result<Vec<Lane>> {
        match protocol {
            Protocol::Http1 => Ok(vec![Lane::over(tcp(self.plain).await?).await?]),
            Protocol::Http1OverTls => Ok(vec![Lane::over(self.secure(b"http/1.1").await?).await?]),
            Protocol::Http2OverTls => {
                let stream = TokioIo::new(self.secure(b"h2").await?);
                let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
                tokio::spawn(connection);
                Ok((0..streams).map(|_| Lane::Stream(sender.clone())).collect())
            }
        }
    }

    async fn secure(&self, alpn: &[u8]) -> anyhow::Result<impl Socket + use<>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone())?;
        let mut config = ClientConfig::builder_with_provider(weir_tls::provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![alpn.to_vec()];
        let connector = TlsConnector::from(Arc::new(config));
        let stream = connector.connect(HOST.try_into()?, tcp(self.tls).await?).await?;
        ensure!(
            stream.get_ref().1.alpn_protocol() == Some(alpn),
            "the server chose another protocol"
        );
        Ok(stream)
    }
}

trait Socket: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Socket for T {}

async fn tcp(server: SocketAddr) -> anyhow::Result<TcpStream> {
    let stream =
        TcpStream::connect(server).await.with_context(|| format!("connecting to {server}"))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

impl Lane {
    async fn over(socket: impl Socket) -> anyhow::Result<Self> {
        let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Self::Connection(sender))
    }

    /// Returns the status, once the whole response has come.
    pub async fn send(&mut self, request: Request) -> anyhow::Result<u16> {
        let response = match self {
            Self::Connection(sender) => {
                sender.ready().await?;
                sender.send_request(request).await?
            }
            Self::Stream(sender) => sender.send_request(request).await?,
        };
        let status = response.status().as_u16();
        response.into_body().collect().await?;
        Ok(status)
    }
}
