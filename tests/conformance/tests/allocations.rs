//! Once its buffers have grown, the core takes nothing from the heap for a benign request.
//!
//! dhat counts for the whole process, so this file has one test.

use std::path::Path;

use anyhow::{Result, ensure};
use weir_conformance::{Crs, Level, Policy, Set};
use weir_engine::scoring::{ScoreMode, Scoring};
use weir_engine::{Header, Request, Response, Transaction, Verdict};
use weir_loader::{EngineKind, Options};
use weir_replay::Record;

#[global_allocator]
static ALLOCATOR: dhat::Alloc = dhat::Alloc;

const WARM_UP: usize = 6000;
const COUNTED: usize = 1000;
const PAGE: Response<'_> =
    Response { status: 200, version: b"1.1", headers: &[(b"Content-Type", b"text/html")] };

#[test]
fn a_benign_request_allocates_nothing() -> Result<()> {
    let records = Set::Mix { count: WARM_UP + COUNTED, attacks: 0, reuse: true }.records()?;
    let (warm_up, counted) = records.split_at(WARM_UP);
    let shared = weir_conformance::shared().map(|_| Crs::Shared);
    let cache_dir = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("matchers"));
    for crs in shared.into_iter().chain([Crs::Debian]) {
        for (level, worker_cache) in [(Level::Pl1, true), (Level::Pl1, false), (Level::Pl2, true)] {
            let policy = Policy(crs, level);
            let scoring = Scoring { mode: ScoreMode::Log, ..Scoring::default() };
            let options = Options {
                cache_dir: cache_dir.clone(),
                worker_cache,
                scoring,
                ..Options::default()
            };
            let engine = weir_loader::load(EngineKind::Core, &policy.path()?, &options)?.engine;
            let mut core = engine.transaction();
            warm_up.iter().for_each(|record| _ = is_benign(&mut *core, record, &headers(record)));

            let _profiler = dhat::Profiler::builder().testing().build();
            let mut benign = 0;
            for record in counted {
                let headers = headers(record);
                let before = dhat::HeapStats::get().total_blocks;
                if is_benign(&mut *core, record, &headers) {
                    let made = dhat::HeapStats::get().total_blocks - before;
                    ensure!(made == 0, "{policy}: {made} allocations for {record:?}");
                    benign += 1;
                }
            }
            ensure!(benign > COUNTED / 2, "{policy}: only {benign} requests were benign");
        }
    }
    Ok(())
}

fn headers(record: &Record) -> Vec<Header<'_>> {
    record.request.headers.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())).collect()
}

/// Takes the request through all five phases. `play` would allocate for its outcome.
fn is_benign(core: &mut dyn Transaction, record: &Record, headers: &[Header<'_>]) -> bool {
    let request = Request {
        client: record.client,
        server: record.client,
        method: record.method.as_bytes(),
        uri: record.uri.as_bytes(),
        version: record.version.as_bytes(),
        headers,
    };
    let passes = core.request_headers(&request) == Verdict::Pass
        && core.request_body(&record.request.body) == Verdict::Pass
        && core.request_end() == Verdict::Pass
        && core.response_headers(&PAGE) == Verdict::Pass
        && core.response_body(b"<p>Thank you.</p>") == Verdict::Pass
        && core.response_end() == Verdict::Pass;
    core.finish(Some(PAGE.status));
    let is_benign = passes && core.log().is_empty();
    core.reset();
    is_benign
}
