//! Tells systemd how a service is. Without `Type=notify` it does nothing.

use std::env;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// The start has succeeded.
pub fn ready() {
    send(b"READY=1");
}

/// Holds off the watchdog, if the unit has one.
pub fn alive() {
    if env::var_os("WATCHDOG_USEC").is_some() {
        send(b"WATCHDOG=1");
    }
}

fn send(message: &[u8]) {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return };
    let address = match name.as_bytes() {
        [b'@', rest @ ..] => SocketAddr::from_abstract_name(rest),
        _ => SocketAddr::from_pathname(&name),
    };
    // systemd reports what it has waited for in vain.
    _ = address.and_then(|it| UnixDatagram::unbound()?.send_to_addr(message, &it));
}
