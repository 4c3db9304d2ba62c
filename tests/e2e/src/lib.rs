//! The rig of the end-to-end tests: a real `weir run`, an origin behind it and clients before it,
//! all on loopback. Whatever goes wrong here panics, which fails the test.
//!
//! This crate must not know any private item of the product.

mod api;
mod client;
mod launch;
mod learning;
mod load;
mod model;
mod network;
mod origin;
mod process;
mod weir;

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

pub use api::{Answer, Api, countries, site};
pub use client::{Connection, Message, PROTOCOLS, Protocol, curl};
pub use launch::{ENGINES, Launch, built, free_address, profile};
pub use learning::{Mapping, Status};
pub use load::{LOAD_RULES, Load};
pub use model::model_that_scores;
pub use network::{OWN_ADDRESS, in_own_network};
pub use origin::{Origin, respond};
pub use process::Process;
pub use weir::Weir;

/// How long anything may take. It is ample for compiling the CRS unoptimised on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

/// Says that a test cannot run here. The test harness would hide what `eprintln!` prints.
pub fn skip(test: &str, lack: &str) {
    io::stderr().write_all(format!("SKIPPED for want of {lack}: {test}\n").as_bytes()).unwrap();
}

/// Polls until `probe` gives a value.
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
