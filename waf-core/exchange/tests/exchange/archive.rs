use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use weir_engine::Engine;
use weir_exchange::report::EventId;
use weir_exchange::{Archive, Archived, Archivist, SiteId};

use crate::samples::{engine, record, sample};

/// Keeps a request with a page of `bytes` for each of `times`.
fn keep(archivist: &mut Archivist, site: &str, is_incident: bool, bytes: usize, times: &[u64]) {
    let record = record(&engine(), true, b"q=1", &vec![b'a'; bytes]).unwrap();
    for &time in times {
        let (site, event) =
            (SiteId::of(site.as_bytes()), is_incident.then(|| EventId::new(time, 0)));
        archivist.keep(&Archived { site, time, event, sample: sample(&record).unwrap() });
    }
}

fn times(archive: &Archive) -> BTreeMap<(SiteId, bool), Vec<u64>> {
    let mut times = BTreeMap::<_, Vec<_>>::new();
    for request in archive.contents().unwrap().requests() {
        times.entry((request.site, request.event.is_some())).or_default().push(request.time);
    }
    times
}

#[test]
fn a_flood_takes_neither_another_sites_requests_nor_the_other_kind() {
    let archive = Archive::create().unwrap();
    let mut archivist = Archivist::open(&archive.path().unwrap()).unwrap();
    keep(&mut archivist, "quiet", true, 10, &[1, 2]);
    keep(&mut archivist, "busy", false, 10, &[3]);
    keep(&mut archivist, "busy", true, 30_000, &Vec::from_iter(10..1000));

    let (times, [quiet, busy]) = (times(&archive), [&b"quiet"[..], b"busy"].map(SiteId::of));
    assert_eq!((&times[&(quiet, true)], &times[&(busy, false)]), (&vec![2, 1], &vec![3]));
    assert_eq!(times[&(busy, true)], Vec::from_iter((601..1000).rev()));
}

#[test]
fn one_writer_goes_on_where_the_last_ended() {
    let archive = Archive::create().unwrap();
    let open = || Archivist::open(&archive.path().unwrap());
    let mut first = open().unwrap();
    assert!(open().is_err());
    keep(&mut first, "a", false, 15_000, &Vec::from_iter(0..1001));
    drop(first);
    keep(&mut open().unwrap(), "a", false, 15_000, &Vec::from_iter(1001..1100));
    assert_eq!(times(&archive)[&(SiteId::of(b"a"), false)], Vec::from_iter((300..1100).rev()));
}

#[test]
fn a_reader_gets_only_whole_requests_while_they_are_overwritten() {
    let (archive, is_done) = (Archive::create().unwrap(), AtomicBool::new(false));
    let mut archivist = Archivist::open(&archive.path().unwrap()).unwrap();
    keep(&mut archivist, "a", false, 20_000, &[0; 800]);
    let are_whole = thread::scope(|scope| {
        scope.spawn(|| {
            for bytes in (7000..30_000).step_by(997).cycle() {
                keep(&mut archivist, "a", false, bytes, &[1; 50]);
                if is_done.load(Ordering::Relaxed) {
                    break;
                }
            }
        });
        let engine = engine();
        let are_whole = (0..3).all(|_| {
            let contents = archive.contents().unwrap();
            let plays = |it: &Archived<'_>| it.sample.play(&mut *engine.transaction()).is_some();
            !contents.requests().is_empty() && contents.requests().iter().all(plays)
        });
        is_done.store(true, Ordering::Relaxed);
        are_whole
    });
    assert!(are_whole);
}
