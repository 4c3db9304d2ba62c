//! The section that shows what a second worker costs, in CPU time for a request and in memory.

use weir_e2e::Process;
use weir_loader::EngineKind;

use crate::learning::server::teach;
use crate::race::{Contender, Pace, scores};
use crate::server::{cpu_time, megabytes};
use crate::traffic::Mix;
use crate::{Setup, nginx, proxy};

const COUNTS: [usize; 2] = [1, 2];
/// For each worker. The new values of this many requests are more than its cache holds.
const FILLING: usize = 20_000;
const BATCH: usize = 2000;

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let origin = nginx::origin()?;
    let filling = Mix::NoReuse.distinct(FILLING * COUNTS[1])?;
    for policy in setup.policies {
        let (mut contenders, mut teams) = (Vec::new(), Vec::new());
        for count in COUNTS {
            let mut server =
                proxy::weir_on(origin.address, &policy.path()?, EngineKind::Core, count)?;
            teach(&mut server, &setup.lesson)?;
            teams.push(server.workers.clone());
            contenders.push(Contender::new(&format!("{count} workers"), Pace::Fast, server));
        }
        let scores = scores(&mut contenders, &setup.synthetic)?;
        let shares = teams.iter().map(|team| busiest_share(team));
        let shares = shares.collect::<anyhow::Result<Vec<_>>>()?;
        for (contender, count) in contenders.iter_mut().zip(COUNTS) {
            // Each batch has new connections, so that every worker gets its part.
            for batch in filling[..FILLING * count].chunks(BATCH) {
                contender.subject.run(batch)?;
            }
        }

        println!(
            "\nWorkers: {policy}, traffic.py; the largest one's memory, once its cache is full"
        );
        row(["workers", "CPU µs/req", "requests/s", "busiest's share", "PSS, MB", "private, MB"]);
        let most =
            |team: &[Process], size: fn(&Process) -> f64| team.iter().map(size).fold(0.0, f64::max);
        for (index, (score, team)) in scores.iter().zip(&teams).enumerate() {
            row([
                &team.len().to_string(),
                &format!("{:.1}", score.cpu()),
                &format!("{:.0}", score.rate()),
                &format!("{:.0}%", 100.0 * shares[index]),
                &format!("{:.1}", most(team, proportional)),
                &format!("{:.1}", most(team, private)),
            ]);
        }
        // A lone worker's private pages include those that it would share with a second.
        println!("  Each further worker adds its private {:.1} MB.", most(&teams[1], private));
    }
    let cores = std::thread::available_parallelism()?;
    println!(
        "  The client and the origin share the {cores} cores with them, which bounds requests/s."
    );
    Ok(())
}

/// Of the workers' CPU time. nginx may give one of them most of the connections.
fn busiest_share(workers: &[Process]) -> anyhow::Result<f64> {
    let times = workers.iter().map(|&worker| Ok(cpu_time(worker)?.as_secs_f64()));
    let times = times.collect::<anyhow::Result<Vec<_>>>()?;
    Ok(times.iter().copied().fold(0.0, f64::max) / times.iter().sum::<f64>())
}

fn proportional(&worker: &Process) -> f64 {
    megabytes(worker, "Pss")
}

fn private(&worker: &Process) -> f64 {
    megabytes(worker, "Private_Clean") + megabytes(worker, "Private_Dirty")
}

fn row([workers, cpu, rate, share, pss, private]: [&str; 6]) {
    println!("  {workers:<10}{cpu:>12}{rate:>12}{share:>18}{pss:>10}{private:>14}");
}
