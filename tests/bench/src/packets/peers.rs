//! Debian's xdp-filter and nftables, in the benchmark's own namespaces.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, ensure};
use ipnet::Ipv4Net;
use libbpf_rs::{MapCore, MapFlags, Object, ObjectBuilder};

/// What `xdp-filter load --features ipv4,ipv6` attaches.
const XDP_FILTER: &str = "/usr/lib/x86_64-linux-gnu/bpf/xdpfilt_alw_ip.o";
/// In its map: the address is matched as a source.
const AS_SOURCE: u64 = 1;

pub fn shell(script: &str) -> anyhow::Result<String> {
    let output = Command::new("sh").args(["-ec", script]).output()?;
    ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// It knows no prefixes, so it gets each of the `sources` that it is to drop.
pub fn xdp_filter(sources: &[Ipv4Addr]) -> anyhow::Result<Object> {
    // It pins its maps, and would take those of the last one.
    shell("mount -t bpf bpf /sys/fs/bpf")?;
    let mut object = ObjectBuilder::default().open_file(XDP_FILTER).context(XDP_FILTER)?;
    let mut map = object.maps_mut().find(|it| it.name() == "filter_ipv4").context("no map")?;
    map.set_max_entries(map.max_entries().max(sources.len() as u32))?;
    let object = object.load()?;
    let map = object.maps().find(|it| it.name() == "filter_ipv4").context("no map")?;
    let flags = vec![AS_SOURCE.to_ne_bytes().to_vec(); libbpf_rs::num_possible_cpus()?];
    sources.iter().try_for_each(|it| map.update_percpu(&it.octets(), &flags, MapFlags::ANY))?;
    Ok(object)
}

/// A set at the earliest hook there is. The source 0.0.0.0 is not looked up. Whatever passes is dropped
/// next, so that the rest of the stack is not measured.
pub fn nftables(prefixes: &[Ipv4Net]) -> anyhow::Result<()> {
    let flags =
        if prefixes.iter().all(|it| it.prefix_len() == 32) { "" } else { "flags interval;" };
    let elements: Vec<_> = prefixes.iter().map(|it| it.to_string().replace("/32", "")).collect();
    let file = tempfile::NamedTempFile::new()?;
    let rules = format!(
        "flush ruleset
        table netdev bench {{
            set listed {{ type ipv4_addr; {flags} elements = {{ {} }}; }}
            chain early {{
                type filter hook ingress device near priority 0;
                ip saddr != 0.0.0.0 ip saddr @listed drop;
            }}
        }}
        table netdev rest {{
            chain late {{ type filter hook ingress device near priority 1; counter drop; }}
        }}",
        elements.join(",\n")
    );
    fs::write(&file, rules)?;
    shell(&format!("nft -f {}", file.path().display())).map(drop)
}

/// How many frames have passed the set.
pub fn passed() -> anyhow::Result<u64> {
    let table = shell("nft list table netdev rest")?;
    Ok(table
        .split_whitespace()
        .skip_while(|&it| it != "packets")
        .nth(1)
        .context("no counter")?
        .parse()?)
}
