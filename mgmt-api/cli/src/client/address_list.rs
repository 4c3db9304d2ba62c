//! `weir address-list`.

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
    /// Store one, or replace the one of that name
    Import {
        /// What the filter's allow_lists or deny_lists are to call it
        name: String,
        /// One address, prefix or range on each line; - for standard input
        file: PathBuf,
    },
    /// Print one as it was imported
    Export {
        /// Its name
        name: String,
    },
    /// Remove one that the filter does not use
    Remove {
        /// Its name
        name: String,
    },
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let request =
        |method, name: &str| api.request(method, &format!("/address-lists/{}", encoded(name)));
    match args.action.unwrap_or(Action::List) {
        Action::List => out.show(&api.get("/address-lists")?, list),
        Action::Import { name, file } => {
            let bytes = input::bytes(&file)?;
            let stored = during("Importing", || request("PUT", &name).send(bytes));
            out.show(
                &stored.with_context(|| format!("{} is not imported", file.display()))?,
                |it| {
                    let next = match it["used_by"].as_str() {
                        Some(key) => format!("It is in use, in {key}."),
                        None => "To use it, name it in filter.deny_lists or filter.allow_lists."
                            .to_owned(),
                    };
                    format!("{name} has {} entries.\n{next}", it["entries"])
                },
            )
        }
        Action::Export { name } => {
            io::copy(
                &mut request("GET", &name).open("")?.into_body().into_reader(),
                &mut io::stdout(),
            )?;
            Ok(())
        }
        Action::Remove { name } => {
            out.show(&request("DELETE", &name).call()?, |_| format!("{name} is removed."))
        }
    }
}

fn list(answer: &Value) -> String {
    let row = |it: &Value| {
        [cell(&it["name"]), cell(&it["entries"]), time(&it["time"]), cell(&it["used_by"])]
    };
    let titles = ["NAME", "ENTRIES", "IMPORTED", "USED BY"];
    table(
        titles,
        items(&answer["lists"]).map(row),
        "There is none: try `weir address-list import`.",
    )
}
