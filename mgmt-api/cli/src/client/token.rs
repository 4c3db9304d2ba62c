//! `weir token`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::output::{cell, items, table, time};
use super::user::ROLES;
use super::{Api, Output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, which is also the default
    List,
    /// Make one, and print its secret, which is never shown again
    Add {
        /// What it is for
        name: String,
        /// What it may do
        #[arg(long, value_parser = ROLES)]
        role: String,
        /// How long it works
        #[arg(long, default_value_t = 90, value_name = "N")]
        days: u16,
        /// The user that it acts for, and ends with
        #[arg(long, value_name = "USER")]
        owner: Option<String>,
    },
    /// Remove one
    Remove {
        /// As it is listed
        id: u32,
    },
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    match args.action.unwrap_or(Action::List) {
        Action::List => out.show(&api.get("/tokens")?, list),
        Action::Add { name, role, days, owner } => {
            let expires = Timestamp::now() + SignedDuration::from_hours(24 * i64::from(days));
            let order = json!({ "name": name, "role": role, "owner": owner, "expires": expires });
            out.show(&api.request("POST", "/tokens").send_json(&order)?, |it| cell(&it["secret"]))
        }
        Action::Remove { id } => {
            let answer = api.request("DELETE", &format!("/tokens/{id}")).call()?;
            out.show(&answer, |_| format!("Token {id} is removed."))
        }
    }
}

fn list(answer: &Value) -> String {
    let row = |it: &Value| {
        let [id, name, owner, role] = ["id", "name", "owner", "role"].map(|key| cell(&it[key]));
        [id, name, owner, role, time(&it["expires"]), time(&it["last_used"])]
    };
    let titles = ["ID", "NAME", "OWNER", "ROLE", "EXPIRES", "LAST USED"];
    table(titles, items(&answer["tokens"]).map(row), "There is none: try `weir token add`.")
}
