//! The section that measures whole proxies: one worker each, in front of the same origin.
//! Weir learns first, from other requests than those that it is measured on.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use weir_conformance::Policy;
use weir_engine::scoring::ScoreMode;
use weir_loader::EngineKind;
use weir_replay::Record;

use crate::chart::{Bar, Chart, rounded};
use crate::learning::server::{SHORT_WINDOW, teach};
use crate::race::{Contender, Pace, Standings, Workload, race};
use crate::server::{Server, free_address};
use crate::traffic::Mix;
use crate::{Setup, engine, nginx};

/// Weir's state folder, in that of its server.
const STATE: &str = "state";
const MODSECURITY: &str = "nginx + ModSecurity";
const BARE: &str = "nginx, no WAF";
const CORE: &str = "Weir, core";

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let origin = nginx::origin()?;
    let measure = |mix: Mix, engines: &[EngineKind], lesson: &[Record], workload: &Workload| {
        let at = |&policy: &Policy| {
            let mut contenders = contenders(origin.address, &policy.path()?, engines, lesson)?;
            let title = format!("One nginx worker: {policy}, {}", mix.name());
            let standings = race(&title, &mut contenders, workload)?;
            if let Some((bare, core)) = standings.cpu(BARE).zip(standings.cpu(CORE)) {
                let share = 100.0 * bare / core;
                println!("  By CPU time, the core has {share:.0}% of bare nginx's throughput.");
            }
            Ok((policy, standings))
        };
        setup.policies.iter().map(at).collect::<anyhow::Result<Vec<_>>>()
    };

    let headline = measure(Mix::Default, &setup.engines, &setup.lesson, &setup.synthetic)?;
    if setup.engines.contains(&EngineKind::Core) {
        setup.save("proxy.svg", &chart(&headline))?;
        let (lesson, rest) = Mix::NoReuse.after_lesson(Workload::records_needed(setup.rounds))?;
        measure(Mix::NoReuse, &[EngineKind::Core], &lesson, &Workload::fresh(&rest))?;
    }
    Ok(())
}

fn contenders(
    origin: SocketAddr,
    rules: &Path,
    engines: &[EngineKind],
    lesson: &[Record],
) -> anyhow::Result<Vec<Contender>> {
    let mut contenders = vec![
        Contender::new(MODSECURITY, Pace::Slow, nginx::modsecurity(origin, rules)?),
        Contender::new(BARE, Pace::Fast, nginx::bare(origin)?),
    ];
    for &kind in engines {
        let mut server = weir_on(origin, rules, kind, 1)?;
        if kind != EngineKind::Modsecurity {
            teach(&mut server, lesson)?;
        }
        contenders.push(Contender::new(&format!("Weir, {kind}"), engine::pace(kind), server));
    }
    Ok(contenders)
}

fn chart(races: &[(Policy, Standings)]) -> Chart<'static> {
    const ROWS: [&str; 3] = [MODSECURITY, CORE, BARE];
    let panel = |(policy, standings): &(Policy, Standings)| {
        let times: Vec<_> = ROWS.iter().filter_map(|name| standings.cpu(name)).collect();
        let bar = |(row, &time): (usize, &f64)| Bar {
            value: time,
            label: format!("{} µs", rounded(time)),
            note: if row == 0 { String::new() } else { format!("1/{}", rounded(times[0] / time)) },
        };
        (policy.to_string(), times.iter().enumerate().map(bar).collect())
    };
    let title = "An nginx worker's CPU time per request".to_owned();
    Chart { title, rows: &ROWS, panels: races.iter().map(panel).collect() }
}

/// Starts the `weir` that was built beside this program. `prepare` gets its state folder, which is
/// not there yet, and its command.
pub fn weir(
    origin: SocketAddr,
    workers: usize,
    prepare: impl FnOnce(&Path, &mut Command) -> anyhow::Result<()>,
) -> anyhow::Result<Server> {
    Server::start(workers, |address, folder| {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("weir"));
        command.args(["run", &format!("--workers={workers}"), SHORT_WINDOW]);
        command.args([format!("--listen={address}"), format!("--upstream=http://{origin}")]);
        command.arg(format!("--admin={}", free_address()?));
        prepare(&folder.join(STATE), command.arg("--state").arg(folder.join(STATE)))?;
        Ok(command)
    })
}

/// The same with these rules in this engine. The cost of the attack score is measured apart.
pub fn weir_on(
    origin: SocketAddr,
    rules: &Path,
    kind: EngineKind,
    workers: usize,
) -> anyhow::Result<Server> {
    weir_scoring(origin, rules, kind, workers, ScoreMode::Off)
}

/// The same with a choice about that.
pub fn weir_scoring(
    origin: SocketAddr,
    rules: &Path,
    kind: EngineKind,
    workers: usize,
    score: ScoreMode,
) -> anyhow::Result<Server> {
    weir(origin, workers, |state, command| {
        // Or each start would compile the rules anew.
        if let Some(cache) = weir_loader::default_cache_dir() {
            std::fs::create_dir(state)?;
            std::os::unix::fs::symlink(cache, state.join("cache"))?;
        }
        command.arg(format!("--engine={kind}")).arg("--rules").arg(rules);
        command.arg(format!("--attack-score={score}"));
        Ok(())
    })
}

/// The state folder of such a server.
pub fn state(server: &Server) -> PathBuf {
    server.folder.path().join(STATE)
}
