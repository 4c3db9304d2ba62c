//! An open loop: each request is due at a time that is fixed beforehand, and its latency counts
//! from then. So a server that stalls is charged for every request that had to wait.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use weir_replay::Record;

use super::connection::{Lane, Protocol, Request, Site};

/// The most requests in flight.
const LANES: usize = 64;
/// Of those, how many share a connection under HTTP/2.
const STREAMS: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Load {
    /// For each request, in order.
    pub latencies: Vec<Duration>,
    pub elapsed: Duration,
}

/// Sends a request at each `interval`. With none, it sends them as fast as they are answered.
pub fn offer(
    site: &Site,
    protocol: Protocol,
    records: &[Record],
    interval: Duration,
) -> anyhow::Result<Load> {
    let requests = records.iter().map(|it| protocol.request(it)).collect::<Result<_, _>>()?;
    let work = async {
        let mut lanes = Vec::new();
        while lanes.len() < LANES {
            lanes.extend(site.connect(protocol, STREAMS).await?);
        }
        send(lanes, requests, interval).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { tokio::time::timeout(TIMEOUT, work).await })?
}

async fn send(
    lanes: Vec<Lane>,
    requests: Vec<Request>,
    interval: Duration,
) -> anyhow::Result<Load> {
    let (release, mut idle) = mpsc::unbounded_channel();
    lanes.into_iter().for_each(|lane| _ = release.send(lane));
    let (mut timer, mut exchanges) = (Timer::new()?, Vec::with_capacity(requests.len()));

    let started = Instant::now();
    for (number, request) in (0..).zip(requests) {
        let due = started + interval * number;
        timer.sleep_until(due).await?;
        let (mut lane, release) = (idle.recv().await.context("no lane is left")?, release.clone());
        exchanges.push(tokio::spawn(async move {
            let (status, latency) = (lane.send(request).await, due.elapsed());
            _ = release.send(lane);
            // A server that fails quickly must not pass for a quick one.
            let status = status?;
            ensure!([200, 403].contains(&status), "status {status} for request {number}");
            Ok(latency)
        }));
    }
    let mut latencies = Vec::with_capacity(exchanges.len());
    for exchange in exchanges {
        latencies.push(exchange.await??);
    }
    Ok(Load { latencies, elapsed: started.elapsed() })
}

/// Tokio's own timers round to a millisecond, which is more than what is measured.
struct Timer(pipe::Receiver);

impl Timer {
    fn new() -> anyhow::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // It is read as a pipe is: it has eight bytes once it has run out.
        Ok(Self(pipe::Receiver::from_owned_fd_unchecked(timer)?))
    }

    async fn sleep_until(&mut self, due: Instant) -> anyhow::Result<()> {
        let left = due.saturating_duration_since(Instant::now());
        if !left.is_zero() {
            let once = Itimerspec { it_value: left.try_into()?, it_interval: Timespec::default() };
            timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            self.0.read_u64().await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_stall_is_charged_to_the_requests_behind_it() {
        const STALL: Duration = Duration::from_millis(200);
        const INTERVAL: Duration = Duration::from_millis(10);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            for (number, _) in lines.filter(String::is_empty).enumerate() {
                std::thread::sleep(if number == 0 { STALL } else { Duration::ZERO });
                (&stream).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
            }
        });

        let site = Site { plain: address, tls: address, certificate: Vec::new().into() };
        let lanes = site.connect(Protocol::Http1, 1).await.unwrap();
        let request = Protocol::Http1.request(&crate::traffic::get().unwrap()).unwrap();
        let load = send(lanes, vec![request; 3], INTERVAL).await.unwrap();
        assert!(load.latencies[2] >= STALL - 2 * INTERVAL, "{:?}", load.latencies);
    }
}
