//! `weir certificate`.

use std::path::PathBuf;

use serde_json::{Value, json};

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
    /// Store one, or replace one; the sites that name it present it at once
    Upload {
        /// What sites are to call it
        name: String,
        /// The certificate and its issuers', in PEM
        chain: PathBuf,
        /// The private key, unless it is in the same file
        key: Option<PathBuf>,
    },
    /// Make one that no authority has signed
    SelfSigned {
        /// What sites are to call it
        name: String,
        /// The names and addresses that it is for
        #[arg(required = true)]
        hosts: Vec<String>,
    },
    /// Remove one that no site presents
    Remove {
        /// Its name
        name: String,
    },
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let route = |name: &str| format!("/certificates/{}", encoded(name));
    let one = |entry: &Value| list([entry].into_iter());
    match args.action.unwrap_or(Action::List) {
        Action::List => out.show(&api.get("/certificates")?, |it| list(items(&it["certificates"]))),
        Action::Upload { name, chain, key } => {
            let key = key.map(|file| input::text(&file)).transpose()?;
            let upload = json!({ "chain": input::text(&chain)?, "key": key });
            out.show(
                &during("Installing", || api.request("PUT", &route(&name)).send_json(&upload))?,
                one,
            )
        }
        Action::SelfSigned { name, hosts } => {
            let request = api.request("POST", &format!("{}/self-signed", route(&name)));
            out.show(&request.send_json(&json!({ "hosts": hosts }))?, one)
        }
        Action::Remove { name } => out
            .show(&api.request("DELETE", &route(&name)).call()?, |_| format!("{name} is removed.")),
    }
}

fn list<'a>(entries: impl Iterator<Item = &'a Value>) -> String {
    let row = |it: &Value| {
        let [name, hosts, issuer, sites] =
            ["name", "hosts", "issuer", "sites"].map(|key| cell(&it[key]));
        [name, hosts, time(&it["not_after"]), issuer, sites]
    };
    let empty = "There is none: try `weir certificate upload`.";
    table(["NAME", "HOSTS", "EXPIRES", "ISSUER", "SITES"], entries.map(row), empty)
}
