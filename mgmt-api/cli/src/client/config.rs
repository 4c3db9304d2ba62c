//! `weir config`.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use serde_json::Value;
use weir_server::Problem;

use super::connection::Request;
use super::output::{cell, during, items, members, print, table, time};
use super::{Api, Output, input};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the configuration, in TOML
    Get {
        /// An earlier revision's
        #[arg(long, value_name = "N")]
        revision: Option<u32>,
    },
    /// Validate a file, and show how it differs from what is in force
    Diff {
        /// In TOML or JSON; - for standard input
        file: PathBuf,
    },
    /// Show which recent requests a file would newly block, and which it would newly pass
    Preview {
        /// In TOML or JSON; - for standard input
        file: PathBuf,
    },
    /// Put a file in force, or change nothing
    Apply {
        /// In TOML or JSON; - for standard input
        file: PathBuf,
        #[command(flatten)]
        terms: Terms,
        /// Compile it and test it with nginx, and stop there
        #[arg(long)]
        dry_run: bool,
    },
    /// Keep a change that awaits confirmation
    Confirm,
    /// Put an earlier revision's configuration in force
    Rollback {
        /// Its number [default: the one before]
        revision: Option<u32>,
    },
    /// List the latest revisions
    History {
        /// How many
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: u32,
    },
}

/// What can be said about any change.
#[derive(clap::Args)]
pub struct Terms {
    /// Why the change is made
    #[arg(long, short = 'm', value_name = "TEXT")]
    pub comment: Option<String>,
    /// Revert it unless `weir config confirm` follows within this time
    #[arg(long, value_name = "SECONDS")]
    confirm: Option<u32>,
    /// Refuse it unless this revision is still in force
    #[arg(long, value_name = "N")]
    pub if_revision: Option<u32>,
}

impl Terms {
    pub fn on(self, request: Request<'_>) -> Request<'_> {
        (request.query("comment", self.comment).query("confirm_seconds", self.confirm))
            .header("If-Match", self.if_revision.map(|number| format!("\"{number}\"")))
    }
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let post = |path| api.request("POST", path);
    match args.action {
        Action::Get { revision } => {
            let path =
                revision.map_or("/config".to_owned(), |it| format!("/revisions/{it}/config"));
            let request = api
                .request("GET", &path)
                .header("Accept", (!out.json).then_some("application/toml"));
            print(
                &request
                    .open("")?
                    .into_body()
                    .into_with_config()
                    .limit(u64::MAX)
                    .read_to_string()?,
            )
        }
        Action::Diff { file } => {
            out.show(&send(post("/config/diff"), &file, "Comparing")?, difference)
        }
        Action::Preview { file } => {
            let preview = send(post("/config/preview"), &file, "Replaying recent requests")?;
            out.show(&preview, |it| format!("{}\n{}", difference(it), effects(&it["sites"])))
        }
        Action::Apply { file, dry_run: true, .. } => {
            out.show(&send(post("/config/check"), &file, "Compiling and testing")?, difference)
        }
        Action::Apply { file, terms, .. } => {
            let request = terms.on(api.request("PUT", "/config"));
            out.show(&send(request, &file, "Compiling, testing and applying")?, outcome)
        }
        Action::Confirm => out.show(&post("/config/confirm").call()?, |it| {
            let fate = if it["changed"] == true { "stays" } else { "needs no confirmation" };
            format!("Revision {} {fate}.", it["revision"]["number"])
        }),
        Action::Rollback { revision } => {
            let request = post("/config/rollback").query("to", revision);
            out.show(&during("Rolling back", || request.call())?, outcome)
        }
        Action::History { limit } => {
            out.show(&api.get(&format!("/revisions?limit={limit}"))?, |page| {
                let row = |it: &Value| {
                    [
                        cell(&it["number"]),
                        time(&it["time"]),
                        cell(&it["author"]),
                        cell(&it["comment"]),
                    ]
                };
                table(
                    ["REVISION", "TIME", "AUTHOR", "COMMENT"],
                    items(&page["revisions"]).map(row),
                    "",
                )
            })
        }
    }
}

/// A fault in the document is told with the file's name.
fn send(request: Request<'_>, file: &Path, what: &'static str) -> anyhow::Result<Value> {
    let document = input::bytes(file)?;
    during(what, || request.send(document)).map_err(|error| match error.downcast_ref::<Problem>() {
        Some(Problem { invalid: Some(invalid), .. }) => anyhow!("{}: {invalid}", file.display()),
        _ => error,
    })
}

fn difference(answer: &Value) -> String {
    let text = answer["diff"]["text"].as_str().filter(|text| !text.is_empty());
    text.unwrap_or("Nothing differs.\n").to_owned()
}

/// What a change came to.
pub fn outcome(answer: &Value) -> String {
    let revision = &answer["revision"];
    format!(
        "{}Revision {} is in force.\n{}",
        difference(answer),
        revision["number"],
        pending(revision)
    )
}

/// What becomes of a revision that awaits confirmation; empty for any other.
pub fn pending(revision: &Value) -> String {
    let Some(trial) = Some(&revision["unconfirmed"]).filter(|it| it.is_object()) else {
        return String::new();
    };
    let (fallback, deadline) = (&trial["fallback"], time(&trial["deadline"]));
    format!("Revision {fallback} returns at {deadline}, unless you run `weir config confirm`.")
}

/// Previews, by site.
pub fn effects(sites: &Value) -> String {
    let mut lines = Vec::new();
    for (site, preview) in members(sites) {
        let verb = if preview["only_detects"] == true { "detected" } else { "blocked" };
        for (basis, what) in
            [("replayed", "recent requests, replayed"), ("rescored", "older events, scored again")]
        {
            let effect = &preview[basis];
            let (blocked, passing) = (&effect["newly_blocked"], &effect["newly_passing"]);
            lines.push(format!(
                "{site}: of {} {what}, {} would newly be {verb} and {} would newly pass",
                effect["requests"], blocked["count"], passing["count"]
            ));
            for (fate, shift) in [(verb, blocked), ("passes", passing)] {
                lines.extend(items(&shift["examples"]).map(|it| {
                    let [client, method, uri] =
                        ["client", "method", "uri"].map(|key| cell(&it[key]));
                    format!("  {fate:8} {}  {client}  {method} {uri}", time(&it["time"]))
                }));
            }
        }
        lines.extend(
            items(&preview["not_previewed"])
                .map(|it| format!("{site}: not previewed: {}", cell(it))),
        );
    }
    if lines.is_empty() { "No site's policy would differ.".to_owned() } else { lines.join("\n") }
}
