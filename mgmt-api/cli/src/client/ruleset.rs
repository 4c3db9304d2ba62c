//! `weir ruleset`.

use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::config::{Terms, outcome};
use super::connection::encoded;
use super::output::{cell, during, items, table, time};
use super::{Api, Output, input};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, which is also the default
    List,
    /// Store a release or a plugin of the CRS
    Import {
        /// What policies are to call it
        name: String,
        /// An archive, a folder or a URL
        source: String,
        /// The archive's checksum, which a URL needs
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
    },
    /// Switch policies to a release; `weir config rollback` goes back
    Use {
        /// Its name
        name: String,
        /// Only this policy; it can be repeated [default: all that have a rule set]
        #[arg(long, value_name = "NAME")]
        policy: Vec<String>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Remove one that no policy uses
    Remove {
        /// Its name
        name: String,
    },
    /// Upload the database for country lists
    Countries {
        /// An .mmdb file, as it is or in an archive
        file: std::path::PathBuf,
    },
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let route = |name: &str| format!("/rule-sets/{}", encoded(name));
    match args.action.unwrap_or(Action::List) {
        Action::List => out.show(&api.get("/rule-sets")?, list),
        Action::Import { name, source, sha256 } => {
            let imported = during("Importing", || import(api, &route(&name), &source, sha256))?;
            out.show(&imported, |answer| {
                let [kind, version, rules] =
                    ["kind", "version", "rules"].map(|it| cell(&answer["rule_set"][it]));
                let next = match &*kind {
                    "plugin" => "Add it to a policy's `plugins`.".to_owned(),
                    _ => format!("To switch to it: weir ruleset use {name}"),
                };
                format!("{name} is a {kind} of version {version}, with {rules} rules.\n{next}")
            })
        }
        Action::Use { name, policy, terms } => out.show(
            &during("Compiling, testing and applying", || switch(api, &name, &policy, terms))?,
            outcome,
        ),
        Action::Remove { name } => out
            .show(&api.request("DELETE", &route(&name)).call()?, |_| format!("{name} is removed.")),
        Action::Countries { file } => {
            let bytes = input::bytes(&file)?;
            let database = during("Uploading", || api.request("PUT", "/countries").send(bytes))?;
            out.show(&database, |it| {
                format!("{} of {} is in force.", cell(&it["kind"]), time(&it["built"]))
            })
        }
    }
}

fn list(answer: &Value) -> String {
    let row = |it: &Value| {
        let [name, kind, version, rules, policies] =
            ["name", "kind", "version", "rules", "policies"].map(|key| cell(&it[key]));
        let note = if it["past_support"] == true { "past upstream support" } else { "" };
        [name, kind, version, rules, policies, note.to_owned()]
    };
    let titles = ["NAME", "KIND", "VERSION", "RULES", "POLICIES", "NOTE"];
    table(titles, items(&answer["rule_sets"]).map(row), "There is none: try `weir ruleset import`.")
}

fn import(api: &Api, route: &str, source: &str, sha256: Option<String>) -> anyhow::Result<Value> {
    if source.contains("://") {
        let sha256 = sha256.context("a URL needs the archive's checksum: give --sha256")?;
        let request = api.request("POST", &format!("{route}/fetch"));
        return request.send_json(&json!({ "url": source, "sha256": sha256 }));
    }
    let path = Path::new(source);
    ensure!(!(path.is_dir() && sha256.is_some()), "a folder has no checksum");
    let archive = if path.is_dir() { weir_rule_sets::pack(path)? } else { input::bytes(path)? };
    if let Some(expected) = sha256 {
        let is_same = weir_rule_sets::checksum(&expected)? == weir_rule_sets::sha256(&archive);
        ensure!(is_same, "{source} has another checksum");
    }
    api.request("PUT", route).send(archive)
}

fn switch(api: &Api, name: &str, wanted: &[String], mut terms: Terms) -> anyhow::Result<Value> {
    let revision = api.get("/status")?["revision"]["number"].as_u64().unwrap_or_default() as u32;
    let mut config = api.get(&format!("/revisions/{revision}/config"))?;
    if let Some(unknown) = wanted.iter().find(|&policy| config["policies"].get(policy).is_none()) {
        anyhow::bail!("there is no policy {unknown}");
    }
    let policies = config["policies"].as_object_mut().into_iter().flatten();
    let is_chosen = |(name, policy): &(&String, &mut Value)| {
        if wanted.is_empty() { policy.get("rule_file").is_none() } else { wanted.contains(name) }
    };
    let switched = policies.filter(is_chosen).map(|(_, policy)| policy["rule_set"] = name.into());
    ensure!(switched.count() > 0, "no policy has a rule set");
    terms.if_revision.get_or_insert(revision);
    terms.comment.get_or_insert_with(|| format!("switch to the rule set {name}"));
    terms.on(api.request("PUT", "/config")).send_json(&config)
}
