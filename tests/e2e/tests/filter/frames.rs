//! Builds Ethernet frames, sound and unsound.

use std::net::IpAddr;

use crate::rack::SERVER;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub const FIN: u8 = 0x01;
pub const SYN: u8 = 0x02;
pub const ACK: u8 = 0x10;
/// Where the IP header of an untagged frame starts.
pub const IP: usize = 14;

pub fn ethernet(kind: u16, payload: &[u8]) -> Vec<u8> {
    [&[2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2][..], &kind.to_be_bytes(), payload].concat()
}

/// To the server, in the family of `source`.
pub fn ip(source: &str, protocol: u8, payload: &[u8]) -> Vec<u8> {
    match source.parse().unwrap() {
        IpAddr::V4(source) => {
            let ([high, low], server) = ((20 + payload.len() as u16).to_be_bytes(), octets(SERVER));
            let mut header = [
                &[0x45, 0, high, low, 0, 0, 0, 0, 64, protocol, 0, 0][..],
                &source.octets(),
                &server,
            ]
            .concat();
            let sum = checksum(&header);
            header[10..12].copy_from_slice(&sum);
            ethernet(0x0800, &[&header, payload].concat())
        }
        IpAddr::V6(source) => {
            let [high, low] = (payload.len() as u16).to_be_bytes();
            let start = [0x60, 0, 0, 0, high, low, protocol, 64];
            ethernet(
                0x86dd,
                &[&start[..], &source.octets(), &octets("2001:db8::1"), payload].concat(),
            )
        }
    }
}

/// Without its checksum.
pub fn tcp_header(port: u16, flags: u8) -> Vec<u8> {
    let [high, low] = port.to_be_bytes();
    vec![0x80, 0, high, low, 0, 0, 0, 1, 0, 0, 0, 0, 0x50, flags, 0xff, 0xff, 0, 0, 0, 0]
}

pub fn tcp(source: &str, port: u16, flags: u8) -> Vec<u8> {
    let mut header = tcp_header(port, flags);
    let sum = checksum(&[&octets(source), &octets(SERVER), &[0, TCP, 0, 20][..], &header].concat());
    header[16..18].copy_from_slice(&sum);
    ip(source, TCP, &header)
}

pub fn udp(source: &str, from: u16, to: u16) -> Vec<u8> {
    ip(source, UDP, &[from.to_be_bytes(), to.to_be_bytes(), [0, 8], [0, 0]].concat())
}

/// With VLAN tags of these types, the outermost first.
pub fn tagged(types: &[u16], frame: &[u8]) -> Vec<u8> {
    let tags: Vec<_> = types.iter().flat_map(|it| [it.to_be_bytes(), [0, 7]]).flatten().collect();
    [&frame[..12], &tags, &frame[12..]].concat()
}

/// As a neighbour sends it, with no router between.
pub fn on_link(frame: Vec<u8>) -> Vec<u8> {
    let hops = if frame[IP] >> 4 == 4 { 8 } else { 7 };
    patched(frame, IP + hops, &[255])
}

/// With `bytes` written over it, from `at` on.
pub fn patched(mut frame: Vec<u8>, at: usize, bytes: &[u8]) -> Vec<u8> {
    frame[at..at + bytes.len()].copy_from_slice(bytes);
    frame
}

fn octets(address: &str) -> Vec<u8> {
    match address.parse().unwrap() {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

fn checksum(bytes: &[u8]) -> [u8; 2] {
    let sum: u32 = bytes.chunks(2).map(|it| u32::from(u16::from_be_bytes([it[0], it[1]]))).sum();
    let folded = (sum & 0xffff) + (sum >> 16);
    (!((folded + (folded >> 16)) as u16)).to_be_bytes()
}
