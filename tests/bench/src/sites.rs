//! The section that measures many sites on one rule set, each with a policy and exclusions of its own.

use std::time::Instant;

use anyhow::ensure;
use serde_json::{Value, json};
use weir_e2e::{Api, site, wait_for};
use weir_replay::Record;

use crate::client::{self, Client};
use crate::race::spread;
use crate::server::{Server, megabytes};
use crate::{Setup, nginx, proxy};

const MANY: usize = 200;
const EXCLUSIONS: usize = 5;
/// The windows for which traffic is sent before memory is read.
const WINDOWS: u64 = 5;

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let origin = nginx::origin()?;
    let server = proxy::weir(origin.address, 1, |_, _| Ok(()))?;
    let api = Api::of(&proxy::state(&server));
    let rule_set = match weir_conformance::shared() {
        Some(shared) => {
            let archive = weir_rule_sets::pack(&shared.join("data/crs-4.28.0"))?;
            api.send("PUT", "/rule-sets/crs", archive).ok();
            "crs"
        }
        None => "debian",
    };
    println!(
        "\nSites: each with {EXCLUSIONS} exclusions of its own, under traffic; {}",
        setup.policies[0]
    );
    println!(
        "  {:<12}{:>16}{:>16}{:>26}",
        "", "all, MB of PSS", "the worker's", "an exclusion applies in"
    );
    for count in [1, MANY] {
        let (mut sites, mut policies) = (json!({}), json!({}));
        for name in (0..count).map(|number| format!("site{number}")) {
            let exclusions: Value =
                (0..EXCLUSIONS).map(|number| exclusion(&name, number)).collect();
            policies[&name] = json!({ "rule_set": rule_set, "exclusions": exclusions });
            sites[&name] = site(server.address, &format!("http://{}", origin.address), &name);
            sites[&name]["hosts"] = json!([format!("{name}.test")]);
        }
        api.change(|config| (config["sites"], config["policies"]) = (sites, policies)).ok();
        let (all, worker) = memory_under_traffic(&server, &api, &setup.lesson, count)?;

        let apply = |round| {
            let (start, new) = (Instant::now(), exclusion(&format!("of-{count}"), round));
            api.post("/policies/site0/exclusions", &json!({ "exclusions": [new] })).ok();
            start.elapsed().as_secs_f64()
        };
        let [_, seconds, _] = spread(&Vec::from_iter((0..setup.rounds).map(apply)));
        println!("  {count:<12}{all:>16.0}{worker:>16.0}{seconds:>24.2} s");
    }
    Ok(())
}

fn exclusion(name: &str, number: usize) -> Value {
    json!({ "rules": [942_100], "path": format!("/{name}/*"), "targets": [format!("ARGS:f{number}")] })
}

/// In MB: of all of Weir's processes, and of the worker.
fn memory_under_traffic(
    server: &Server,
    api: &Api,
    records: &[Record],
    sites: usize,
) -> anyhow::Result<(f64, f64)> {
    let addressed = |(index, record): (usize, &Record)| {
        let mut record = record.clone();
        let hosts =
            record.request.headers.iter_mut().filter(|it| it.0.eq_ignore_ascii_case("host"));
        hosts.for_each(|(_, host)| *host = format!("site{}.test", index % sites));
        client::encode(&record)
    };
    let requests: Vec<_> = records.iter().enumerate().map(addressed).collect();
    let windows = || {
        let learner = &api.get("/learner").ok()["learner"];
        learner["window"]
            .as_u64()
            .filter(|_| learner["sites"].as_object().map(|it| it.len()) == Some(sites))
    };
    let (start, mut client) =
        (wait_for("the learner", windows), Client::connect(server.address, 1)?);
    while windows() < Some(start + WINDOWS) {
        let statuses = client.send(&requests)?;
        ensure!(statuses.contains(&200) && statuses.contains(&403), "the sites do not work");
    }
    let (mut all, mut worker, mut left) = (0.0, 0.0, vec![server.process()]);
    while let Some(process) = left.pop() {
        let size = megabytes(process, "Pss");
        all += size;
        worker += if process.arguments().starts_with("nginx: worker") { size } else { 0.0 };
        left.extend(process.children());
    }
    Ok((all, worker))
}
