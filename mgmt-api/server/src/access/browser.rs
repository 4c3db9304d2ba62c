//! Keeps other sites' pages, in an operator's browser, from using or framing the API.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Problem;
use crate::listener::Peer;

/// Every response has these, unless it has its own. HSTS is not among them: it would bind every
/// port of the host name, and so the sites.
const HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub async fn guard_browsers(peer: Peer, request: Request, next: Next) -> Response {
    // A page can have its own name point to loopback. Over TLS, the certificate gives that away.
    let mut response = if peer.is_tls || request.headers().get_all(HOST).iter().all(is_own_host) {
        next.run(request).await
    } else {
        let detail = "without TLS, the Host header must be localhost or an IP address";
        Problem::new(StatusCode::MISDIRECTED_REQUEST, detail).into_response()
    };
    let challenge =
        (response.status() == StatusCode::UNAUTHORIZED).then_some(("www-authenticate", "Bearer"));
    for (name, value) in HEADERS.into_iter().chain(challenge) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Whether no name server has a say in where it leads.
fn is_own_host(value: &HeaderValue) -> bool {
    Authority::try_from(value.as_bytes()).is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
    })
}
