//! Clients that keep sending requests whose verdicts are known, while a test makes trouble.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::{Connection, Weir};

/// What a [`Load`] expects Weir to run.
pub const LOAD_RULES: &str = r#"
SecRuleEngine On
SecRule ARGS "@rx att[a4]ck" "id:1,phase:2,t:lowercase,deny,status:403,log"
SecRule ARGS "@rx \d{12}" "id:2,phase:2,t:urlDecode,deny,status:406,log"
"#;

/// More than a worker's own cache holds, so that the snapshot has work to do.
const DISTINCT_VALUES: u32 = 30_000;
const VALUES_PER_REQUEST: u32 = 50;
/// Leaves the processor to the server, and to the other tests.
const PAUSE: Duration = Duration::from_millis(10);

/// Each of its clients has one request in flight, on a connection of its own.
pub struct Load {
    stop: Arc<AtomicBool>,
    clients: Vec<JoinHandle<usize>>,
}

impl Load {
    /// How many clients it has.
    pub const CLIENTS: usize = 3;

    /// Starts sending.
    pub fn on(weir: &Weir) -> Self {
        let (stop, address) = (Arc::new(AtomicBool::new(false)), weir.address);
        let client = |seed| {
            let stop = Arc::clone(&stop);
            thread::spawn(move || send_until(&stop, address, seed as u64))
        };
        Self { clients: (0..Self::CLIENTS).map(client).collect(), stop }
    }

    /// Fails the test if any verdict was wrong. Returns how many requests got no answer.
    pub fn finish(mut self) -> usize {
        self.stop.store(true, Ordering::Relaxed);
        self.clients.drain(..).map(|client| client.join().expect("a wrong verdict")).sum()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

fn send_until(stop: &AtomicBool, address: SocketAddr, seed: u64) -> usize {
    let (mut random, mut answered, mut lost) = (fastrand::Rng::with_seed(seed), 0, 0);
    while !stop.load(Ordering::Relaxed) {
        let (word, expected) = if random.u8(..5) == 0 { ("ATTACK", 403) } else { ("ATTACH", 200) };
        let mut uri = format!("/?q={word}-{}", random.u32(..DISTINCT_VALUES / 20));
        for _ in 1..VALUES_PER_REQUEST {
            write!(uri, "&v=session-{}", random.u32(..DISTINCT_VALUES)).unwrap();
        }
        let mut connection = Connection::to(address);
        connection.send(format!("GET {uri} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"));
        match connection.head().status() {
            0 => lost += 1,
            status => {
                assert_eq!(status, expected, "{uri}");
                answered += 1;
            }
        }
        thread::sleep(PAUSE);
    }
    assert!(answered > 0);
    lost
}
