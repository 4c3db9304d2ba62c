//! The section that measures how long clients wait: for bare nginx and for Weir, each with one
//! worker, at half the rate that Weir can keep up. They take turns, on the same requests.

mod connection;
mod load;

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use rcgen::{CertifiedKey, KeyPair};
use serde_json::json;
use weir_e2e::Api;
use weir_loader::EngineKind;
use weir_replay::Record;

use self::connection::{HOST, Protocol, Site};
use crate::learning::server::teach;
use crate::server::{Server, free_address};
use crate::traffic::Mix;
use crate::{Setup, nginx, proxy};

const PROTOCOLS: [Protocol; 3] = [Protocol::Http1, Protocol::Http1OverTls, Protocol::Http2OverTls];
/// The requests of a round. Before the timed rounds, one warms up and one finds the full load.
const ROUND: usize = 4000;
const PER_MILLE: [usize; 3] = [500, 990, 999];

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let (policy, each) = (setup.policies[0], (2 + setup.rounds) * ROUND);
    let (lesson, records) = Mix::Default.after_lesson(PROTOCOLS.len() * each)?;
    let (origin, identity) = (nginx::origin()?, rcgen::generate_simple_self_signed([HOST.into()])?);
    let (_bare, bare) = bare(origin.address, &identity)?;
    let (_weir, weir) = weir(origin.address, &policy.path()?, &identity, &lesson)?;

    let count = setup.rounds * ROUND;
    println!("\nLatency: {policy}, traffic.py, {count} requests at half of Weir's full load; µs");
    row("", "requests/s", "", ["p50", "p99", "p99.9"]);
    for (protocol, records) in PROTOCOLS.into_iter().zip(records.chunks(each)) {
        measure(protocol, [&bare, &weir], records).context(protocol.name())?;
    }
    println!("  The client and the origin share the cores, and their time is in both latencies.");
    Ok(())
}

fn measure(protocol: Protocol, sites: [&Site; 2], records: &[Record]) -> anyhow::Result<()> {
    let (warm_up, records) = records.split_at(ROUND);
    let (flood, records) = records.split_at(ROUND);
    for site in sites {
        load::offer(site, protocol, warm_up, Duration::ZERO)?;
    }
    let [_, weir] = sites;
    let interval = 2 * load::offer(weir, protocol, flood, Duration::ZERO)?.elapsed / ROUND as u32;

    let mut latencies = [Vec::new(), Vec::new()];
    for round in records.chunks(ROUND) {
        for (site, latencies) in sites.into_iter().zip(&mut latencies) {
            latencies.extend(load::offer(site, protocol, round, interval)?.latencies);
        }
    }
    let [bare, weir] = latencies.map(percentiles);
    let added = std::array::from_fn(|index| weir[index] - bare[index]);
    row(protocol.name(), &format!("{:.0}", interval.as_secs_f64().recip()), "nginx, no WAF", bare);
    row("", "", "Weir, core", weir);
    row("", "", "added", added);
    Ok(())
}

/// In microseconds: for each of [`PER_MILLE`], the least latency that so many do not exceed.
fn percentiles(mut latencies: Vec<Duration>) -> [i64; 3] {
    latencies.sort_unstable();
    PER_MILLE.map(|it| latencies[(latencies.len() * it).div_ceil(1000) - 1].as_micros() as i64)
}

fn row(protocol: &str, rate: &str, name: &str, [p50, p99, p999]: [impl std::fmt::Display; 3]) {
    println!("  {protocol:<15}{rate:>10}   {name:<15}{p50:>9}{p99:>9}{p999:>9}");
}

fn bare(origin: SocketAddr, identity: &CertifiedKey<KeyPair>) -> anyhow::Result<(Server, Site)> {
    let (tls, pem) = (free_address()?, identity.cert.pem() + &identity.signing_key.serialize_pem());
    let server = nginx::bare_with_tls(origin, tls, &pem)?;
    let site = Site { plain: server.address, tls, certificate: identity.cert.der().clone() };
    Ok((server, site))
}

fn weir(
    origin: SocketAddr,
    rules: &Path,
    identity: &CertifiedKey<KeyPair>,
    lesson: &[Record],
) -> anyhow::Result<(Server, Site)> {
    let (mut server, tls) = (proxy::weir_on(origin, rules, EngineKind::Core, 1)?, free_address()?);
    teach(&mut server, lesson)?;
    let api = Api::of(&proxy::state(&server));
    let pair = json!({ "chain": identity.cert.pem(), "key": identity.signing_key.serialize_pem() });
    api.put("/certificates/shop", &pair).ok();
    api.change(|config| {
        // Back to the default window: at a lesson a second, the learner would fill a core.
        config["learner"] = json!({});
        let site = &mut config["sites"]["default"];
        site["listeners"] = json!([{ "address": server.address }, { "address": tls, "tls": true }]);
        site["certificate"] = json!("shop");
    })
    .ok();
    server.await_new_workers();
    let site = Site { plain: server.address, tls, certificate: identity.cert.der().clone() };
    Ok((server, site))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_ranks() {
        let latencies = (1..=2000).rev().map(Duration::from_micros).collect();
        assert_eq!(percentiles(latencies), [1000, 1980, 1998]);
    }
}
