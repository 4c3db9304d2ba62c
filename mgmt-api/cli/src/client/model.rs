//! `weir model`.

use std::io;
use std::path::PathBuf;

use anyhow::Context;
use serde_json::Value;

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
    /// Store one, or replace one that no policy names
    Import {
        /// What a policy's attack_score.model or shadow_model is to call it
        name: String,
        /// As the trainer wrote it; - for standard input
        file: PathBuf,
    },
    /// Remove one that no policy names
    Remove {
        /// Its name
        name: String,
    },
    /// Print the values that are marked as false positives, for the trainer's --marks
    Marks,
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let request = |method, name: &str| api.request(method, &format!("/models/{}", encoded(name)));
    match args.action.unwrap_or(Action::List) {
        Action::List => out.show(&api.get("/models")?, list),
        Action::Import { name, file } => {
            let bytes = input::bytes(&file)?;
            let stored = during("Importing", || request("PUT", &name).send(bytes));
            let stored = stored.with_context(|| format!("{} is not imported", file.display()))?;
            out.show(&stored, |it| {
                let next = "To use it, name it in a policy's attack_score.";
                format!("{name} has version {}.\n{next}", cell(&it["version"]))
            })
        }
        Action::Remove { name } => {
            out.show(&request("DELETE", &name).call()?, |_| format!("{name} is removed."))
        }
        Action::Marks => {
            let marks = api.request("GET", "/marks").open("")?;
            Ok(io::copy(&mut marks.into_body().into_reader(), &mut io::stdout()).map(drop)?)
        }
    }
}

fn list(answer: &Value) -> String {
    let row = |it: &Value| {
        [cell(&it["name"]), cell(&it["version"]), time(&it["time"]), cell(&it["used_by"])]
    };
    table(["NAME", "VERSION", "IMPORTED", "USED BY"], items(&answer["models"]).map(row), "")
}
