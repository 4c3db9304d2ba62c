use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use weir_exchange::{Consumer, Rings};

fn drain(consumer: &mut Consumer) -> (Vec<Vec<u8>>, u64) {
    let mut records = Vec::new();
    let dropped = consumer.drain(|record| records.push(record.to_vec()));
    (records, dropped)
}

#[test]
fn records_of_every_length_arrive_in_order_around_the_ring() {
    let rings = Rings::create(1).unwrap();
    let mut producer = rings.producer().unwrap().unwrap();
    let mut consumer = rings.consumer().unwrap().unwrap();
    let records: Vec<Vec<u8>> = (0..600).map(|n| (n..2 * n).map(|b| b as u8).collect()).collect();
    for _ in 0..8 {
        assert!(records.iter().all(|record| producer.push(record)));
        assert_eq!(drain(&mut consumer), (records.clone(), 0));
    }
}

#[test]
fn a_full_ring_drops_and_counts() {
    let rings = Rings::create(1).unwrap();
    let mut producer = rings.producer().unwrap().unwrap();
    let mut consumer = rings.consumer().unwrap().unwrap();
    assert!(!producer.push(&vec![0; 1 << 20]));
    let taken = (0..100).filter(|&n| producer.push(&[n; 10_000])).count();
    assert!((1..100).contains(&taken));

    let (records, dropped) = drain(&mut consumer);
    assert_eq!(records, (0..taken).map(|n| vec![n as u8; 10_000]).collect::<Vec<_>>());
    assert_eq!(dropped, 101 - taken as u64);
    assert!(producer.push(b"room again"));
    assert_eq!(drain(&mut consumer), (vec![b"room again".to_vec()], 0));
}

#[test]
fn each_side_has_one_holder() {
    let rings = Rings::create(2).unwrap();
    let mut held = [(); 3].map(|()| rings.producer().unwrap());
    assert_eq!(held.each_ref().map(Option::is_some), [true, true, false]);
    let mut consumer = rings.consumer().unwrap().unwrap();
    assert!(rings.consumer().unwrap().is_none());

    held.iter_mut().flatten().for_each(|producer| assert!(producer.push(b"x")));
    assert_eq!(drain(&mut consumer).0.len(), 2);
}

const ROLE: &str = "WEIR_TEST_RING_ROLE";
const PATH: &str = "WEIR_TEST_RING_PATH";

fn is_whole(record: &[u8]) -> bool {
    record.first().is_some_and(|&n| record == vec![n; 1 + 37 * usize::from(n)])
}

fn within_a_minute<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(done) = attempt() {
            return done;
        }
        assert!(start.elapsed() < Duration::from_secs(60));
        thread::yield_now();
    }
}

/// This test's program again, as one side of the ring until it is killed.
struct Peer(Child);

impl Peer {
    fn start(role: &str, rings: &Rings) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "rings::either_side_can_be_killed"]).stdout(Stdio::null());
        Self(command.env(ROLE, role).env(PATH, rings.path().unwrap()).spawn().unwrap())
    }

    fn play(role: &str) {
        let rings = Rings::open(env::var(PATH).unwrap().as_ref()).unwrap();
        if role == "consumer" {
            let mut consumer = within_a_minute(|| rings.consumer().unwrap());
            return within_a_minute(|| {
                drain(&mut consumer);
                None
            });
        }
        let (mut producer, mut n) = (within_a_minute(|| rings.producer().unwrap()), 0_u8);
        within_a_minute(|| {
            for _ in 0..1000 {
                n = n.wrapping_add(1);
                producer.push(&vec![n; 1 + 37 * usize::from(n)]);
            }
            None
        })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn either_side_can_be_killed() {
    if let Ok(role) = env::var(ROLE) {
        return Peer::play(&role);
    }
    let rings = Rings::create(1).unwrap();
    for _ in 0..5 {
        let _producer = Peer::start("producer", &rings);
        let doomed = Peer::start("consumer", &rings);
        within_a_minute(|| {
            let free = rings.consumer().unwrap().is_some();
            thread::sleep(Duration::from_millis(1));
            (!free).then_some(())
        });
        drop(doomed);

        // More than a ring holds, so that the producer of this round has been at work.
        let (mut consumer, mut bytes) = (within_a_minute(|| rings.consumer().unwrap()), 0);
        within_a_minute(|| {
            consumer.drain(|record| {
                assert!(is_whole(record));
                bytes += record.len();
            });
            (bytes > 1 << 20).then_some(())
        });
    }
}
