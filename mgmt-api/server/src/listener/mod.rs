//! Takes connections: in the clear on loopback, and with TLS anywhere else.

mod certificate;
mod crowd;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{from_fn, from_fn_with_state};
use futures_util::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

pub use self::certificate::ADMIN_CERTIFICATE;
use self::crowd::Crowd;
use crate::{Problem, Shared, access};

/// How long a client may take over a handshake, a request's head or a piece of its body, and how
/// long it may leave a response unread.
const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_HEAD: usize = 64 << 10;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);
/// The first byte of a TLS connection.
const HANDSHAKE: u8 = 22;

/// The other end of a request's connection.
#[derive(Clone)]
pub struct Peer {
    pub address: IpAddr,
    pub is_tls: bool,
    is_known: Arc<AtomicBool>,
}

impl Peer {
    /// Says that it has shown a good credential, and so is not to make room for another.
    pub fn set_known(&self) {
        self.is_known.store(true, Ordering::Relaxed);
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Peer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("the request has no peer"))
    }
}

pub async fn serve(
    listener: std::net::TcpListener,
    router: Router<Shared>,
    app: Shared,
) -> Result<(), Problem> {
    let own = listener.local_addr()?.ip().to_canonical();
    let tls = (!own.is_loopback()).then(|| certificate::acceptor(&app, own)).transpose()?;
    let router = router
        .layer(from_fn_with_state(app.clone(), access::end_streams))
        .layer(from_fn(access::guard_browsers))
        .with_state(app);
    listener.set_nonblocking(true)?;
    let (listener, mut crowd) = (TcpListener::from_std(listener)?, Crowd::default());
    loop {
        // It fails for a client that has gone, or for want of descriptors. Both pass.
        let Ok((stream, address)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let address = address.ip().to_canonical();
        let peer = Peer { address, is_tls: tls.is_some(), is_known: Arc::default() };
        crowd.admit(peer.clone(), attend(stream, peer, tls.clone(), router.clone()));
    }
}

async fn attend(
    stream: TcpStream,
    peer: Peer,
    tls: Option<TlsAcceptor>,
    router: Router,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(PATIENCE))?;
    let Some(tls) = tls else { return converse(stream, peer, router).await };
    let mut first = [0];
    timeout(PATIENCE, stream.peek(&mut first)).await??;
    if first != [HANDSHAKE] {
        let refuse =
            async || Problem::new(StatusCode::BAD_REQUEST, "this address takes https only");
        return converse(stream, peer, Router::new().fallback(refuse)).await;
    }
    converse(timeout(PATIENCE, tls.accept(stream)).await??, peer, router).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    router: Router,
) -> io::Result<()> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer.clone());
        router.call(request.map(Body::new).map(impatient))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD);
    http.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

/// A body that fails if it stalls.
fn impatient(body: Body) -> Body {
    if body.is_end_stream() {
        return body;
    }
    Body::from_stream(stream::try_unfold(body.into_data_stream(), |mut pieces| async move {
        let piece = timeout(PATIENCE, pieces.next()).await.map_err(axum::Error::new)?;
        Ok::<_, axum::Error>(piece.transpose()?.map(|piece| (piece, pieces)))
    }))
}
