//! `weir status`.

use serde_json::Value;

use super::config::pending;
use super::output::{cell, items, members, table, time};
use super::{Api, Output};

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let (status, filter) = (api.get("/status")?, api.get("/filter")?);
    out.show(&status, |status| describe(status, &filter))
}

/// What `GET /status` and `GET /filter` answer, in words.
pub fn describe(status: &Value, filter: &Value) -> String {
    let [version, nginx, library] =
        ["version", "nginx", "libmodsecurity"].map(|it| cell(&status[it]));
    let (since, revision) = (time(&status["since"]), &status["revision"]);
    let [number, author, comment] = ["number", "author", "comment"].map(|it| cell(&revision[it]));
    let sites = members(&status["sites"]).map(|(name, site)| {
        let [hosts, listeners, origins, policy, mode] =
            ["hosts", "listeners", "origins", "policy", "mode"].map(|it| cell(&site[it]));
        [name.clone(), hosts, listeners, origins, policy, mode]
    });
    let processes = members(&status["processes"]).map(|(name, it)| {
        let id = if it["id"].is_null() { "down".to_owned() } else { cell(&it["id"]) };
        [name.clone(), id, cell(&it["failures"])]
    });
    let interfaces =
        members(&filter["interfaces"]).map(|(name, it)| [name.clone(), cell(&it["backend"])]);
    let alarms = items(&status["alarms"])
        .map(|it| [cell(&it["subject"]), time(&it["since"]), cell(&it["message"])]);
    let titles = ["SITE", "HOSTS", "LISTENS ON", "ORIGINS", "POLICY", "MODE"];
    [
        format!(
            "Weir {version} with nginx {nginx} and libmodsecurity {library}, up since {since}\n\
             Revision {number}, by {author}: {comment}\n{}",
            pending(revision)
        ),
        table(titles, sites, "There is no site yet: add one with `weir config apply`."),
        table(["INTERFACE", "FILTERED BY"], interfaces, "No interface is filtered."),
        table(["PROCESS", "ID", "FAILURES"], processes, ""),
        table(["ALARM", "SINCE", "CAUSE"], alarms, "There is no alarm."),
    ]
    .map(|part| part.trim_end().to_owned())
    .join("\n\n")
}
