//! Runs batches of requests through zentinel-modsec. `../../src/engine/peers.rs` has the protocol.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Deserializer, de};
use serde_json::json;
use zentinel_modsec::{ModSecurity, Transaction};

#[derive(Deserialize)]
struct Request {
    client: SocketAddr,
    method: String,
    uri: String,
    version: String,
    headers: Vec<(String, String)>,
    #[serde(default)]
    body: String,
    #[serde(default, deserialize_with = "from_base64")]
    body_base64: Option<Vec<u8>>,
}

fn from_base64<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<u8>>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(input)?).map(Some).map_err(de::Error::custom)
}

fn main() -> anyhow::Result<()> {
    let rules = std::env::args().nth(1).context("usage: zentinel-peer RULES")?;
    let engine = ModSecurity::from_file(&rules)?;
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    for line in io::stdin().lines() {
        let batch: Vec<Request> = serde_json::from_str(&line?)?;
        let (cpu_before, started) = (cpu_time()?, Instant::now());
        let blocked = batch.iter().map(|request| is_blocked(&engine, request));
        let blocked = blocked.collect::<Result<Vec<_>, _>>()?;
        let (elapsed, cpu) = (started.elapsed(), cpu_time()? - cpu_before);
        println!("{}", json!({ "cpu": cpu, "elapsed": elapsed, "blocked": blocked }));
    }
    Ok(())
}

fn is_blocked(engine: &ModSecurity, request: &Request) -> zentinel_modsec::Result<bool> {
    let mut transaction = engine.new_transaction();
    inspect(&mut transaction, request)?;
    let blocked = transaction.has_intervention();
    transaction.process_logging()?;
    Ok(blocked)
}

/// Runs phase 1 and, unless that blocks, phase 2.
fn inspect(transaction: &mut Transaction, request: &Request) -> zentinel_modsec::Result<()> {
    transaction.set_client_addr(&request.client.ip().to_string(), request.client.port());
    transaction.set_server_addr("127.0.0.1", 80);
    transaction.process_uri(&request.uri, &request.method, &format!("HTTP/{}", request.version))?;
    for (name, value) in &request.headers {
        transaction.add_request_header(name, value)?;
    }
    transaction.process_request_headers()?;
    if transaction.has_intervention() {
        return Ok(());
    }
    let body = request.body_base64.as_deref().unwrap_or(request.body.as_bytes());
    transaction.append_request_body(body)?;
    transaction.process_request_body()
}
