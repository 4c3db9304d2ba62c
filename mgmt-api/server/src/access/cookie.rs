//! The cookies that a browser is given.

use std::time::Duration;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::hmac;
use weir_store::User;

use super::secret::Hash;
use super::sessions::LIFETIME;
use crate::listener::Peer;

/// Holds the secret of a session.
pub const SESSION: &str = "weir_session";
/// Shows that a browser has signed in before with a user's present password. It gives no access:
/// such a browser's attempts are only counted apart from strangers'.
const DEVICE: &str = "weir_device";
const DEVICE_LIFETIME: Duration = Duration::from_secs(365 * 86_400);

pub type Header = (HeaderName, String);

pub fn find<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // Other programs on the same host set cookies too, and theirs can hold any bytes.
    let pairs = headers.get_all(COOKIE).iter().flat_map(|it| it.as_bytes().split(|&b| b == b';'));
    (pairs.filter_map(|pair| str::from_utf8(pair).ok()))
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

fn set(peer: &Peer, name: &str, value: &str, lifetime: Duration) -> Header {
    let (seconds, secure) = (lifetime.as_secs(), if peer.is_tls { "; Secure" } else { "" });
    let attributes = format!("Path=/api/v1; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    (SET_COOKIE, format!("{name}={value}; {attributes}"))
}

pub fn set_session(peer: &Peer, secret: &str) -> Header {
    set(peer, SESSION, secret, LIFETIME)
}

pub fn clear_session(peer: &Peer) -> Header {
    set(peer, SESSION, "", Duration::ZERO)
}

/// `device` is any random text without a dot.
pub fn set_device(peer: &Peer, user: &User, device: &str) -> Header {
    set(peer, DEVICE, &format!("{device}.{}", sign(user, device)), DEVICE_LIFETIME)
}

/// The device that the request comes from, if `user` has signed in on it.
pub fn device<'a>(headers: &'a HeaderMap, user: &User) -> Option<&'a str> {
    let (device, signature) = find(headers, DEVICE)?.split_once('.')?;
    (Hash::of(signature) == Hash::of(&sign(user, device))).then_some(device)
}

/// The key has a random salt in it, so a signature is no help in guessing the password.
fn sign(user: &User, device: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, user.password_hash.as_bytes());
    BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, device.as_bytes()))
}
