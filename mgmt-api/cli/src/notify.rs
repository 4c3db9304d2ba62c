//! Tells systemd that the start has succeeded.

use std::env;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::run::say;

/// Does nothing unless the unit has `Type=notify`.
pub fn ready() {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return };
    let address = match name.as_bytes() {
        [b'@', rest @ ..] => SocketAddr::from_abstract_name(rest),
        _ => SocketAddr::from_pathname(&name),
    };
    let sent = address.and_then(|it| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &it));
    if let Err(error) = sent {
        say(format_args!("warning: cannot notify systemd: {error}"));
    }
}
