//! `weir user`.

use serde_json::{Value, json};

use super::connection::encoded;
use super::output::{cell, items, table, time};
use super::{Api, Output, input};

pub const ROLES: [&str; 3] = ["viewer", "operator", "admin"];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, which is also the default
    List,
    /// Add one, with a password from the terminal or standard input
    Add {
        /// What they sign in as
        name: String,
        /// What they may do
        #[arg(long, value_parser = ROLES)]
        role: String,
    },
    /// Give one another password, from the terminal or standard input
    Password {
        /// Theirs
        name: String,
    },
    /// Give one another role
    Role {
        /// Theirs
        name: String,
        /// What they may do
        #[arg(value_parser = ROLES)]
        role: String,
    },
    /// Remove one, with their sessions and tokens
    Remove {
        /// Theirs
        name: String,
    },
    /// Show the latest of the audit trail
    Audit {
        /// How many entries
        #[arg(long, default_value_t = 50, value_name = "N")]
        limit: u32,
    },
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let about = |method, name: &str| api.request(method, &format!("/users/{}", encoded(name)));
    let password = || input::secret("password", true);
    let user = match args.action.unwrap_or(Action::List) {
        Action::List => return out.show(&api.get("/users")?, |it| list(items(&it["users"]))),
        Action::Audit { limit } => {
            return out.show(&api.get(&format!("/audit?limit={limit}"))?, audit);
        }
        Action::Remove { name } => {
            return out.show(&about("DELETE", &name).call()?, |_| format!("{name} is removed."));
        }
        Action::Add { name, role } => {
            let user = json!({ "name": name, "role": role, "password": password()? });
            api.request("POST", "/users").send_json(&user)
        }
        Action::Password { name } => {
            about("PATCH", &name).send_json(&json!({ "password": password()? }))
        }
        Action::Role { name, role } => about("PATCH", &name).send_json(&json!({ "role": role })),
    };
    out.show(&user?, |it| list([it].into_iter()))
}

fn list<'a>(users: impl Iterator<Item = &'a Value>) -> String {
    let row = |it: &Value| [cell(&it["name"]), cell(&it["role"]), time(&it["created"])];
    table(["NAME", "ROLE", "ADDED"], users.map(row), "There is none: try `weir user add`.")
}

fn audit(page: &Value) -> String {
    let row = |it: &Value| {
        let [actor, address, action, detail] =
            ["actor", "address", "action", "detail"].map(|key| cell(&it[key]));
        [time(&it["time"]), actor, address, action, detail]
    };
    table(
        ["TIME", "ACTOR", "FROM", "ACTION", "DETAIL"],
        items(&page["entries"]).map(row),
        "Nothing has been changed.",
    )
}
