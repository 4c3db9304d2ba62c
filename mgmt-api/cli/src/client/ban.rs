//! `weir ban`.

use jiff::{Span, SpanRelativeTo};
use serde_json::{Value, json};

use super::connection::encoded;
use super::output::{cell, items, table, time};
use super::{Api, Output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the bans that last, the newest first, which is also the default
    List {
        /// Only the ban of this address, or those whose address starts so
        address: Option<String>,
        /// The most to list [default: 100]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
    /// Ban addresses from all sites
    Add {
        /// An IPv6 address stands for its /64
        #[arg(required = true, value_name = "ADDRESS")]
        addresses: Vec<String>,
        /// How long, such as 90s, 15m, 12h or 7d
        #[arg(long = "for", default_value = "1h", value_name = "TIME", value_parser = seconds)]
        seconds: u32,
        /// Why
        #[arg(long, value_name = "TEXT")]
        comment: Option<String>,
    },
    /// Lift a ban, and forget the client's earlier ones
    Remove {
        /// Any address that it is for
        address: String,
    },
}

fn seconds(text: &str) -> Result<u32, &'static str> {
    let span = || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let seconds = text.parse().ok().or_else(|| span()?.as_secs().try_into().ok());
    seconds.ok_or("expected a time such as 90s, 15m, 12h or 7d")
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    match args.action.unwrap_or(Action::List { address: None, limit: None }) {
        Action::List { address, limit } => {
            let empty =
                if address.is_some() { "There is no such ban." } else { "No one is banned." };
            let request =
                api.request("GET", "/bans").query("address", address).query("limit", limit);
            out.show(&request.call()?, |answer| list(answer, empty))
        }
        Action::Add { addresses, seconds, comment } => {
            let order = json!({ "addresses": addresses, "seconds": seconds, "comment": comment.unwrap_or_default() });
            out.show(&api.request("POST", "/bans").send_json(&order)?, |answer| list(answer, ""))
        }
        Action::Remove { address } => {
            let answer = api.request("DELETE", &format!("/bans/{}", encoded(&address))).call()?;
            out.show(&answer, |_| format!("{address} is no longer banned."))
        }
    }
}

fn list(answer: &Value, empty: &str) -> String {
    let row = |it: &Value| {
        let by = cell(if it["site"].is_null() { &it["author"] } else { &it["site"] });
        let [address, count, cause, proxied, comment] =
            ["address", "count", "cause", "proxied", "comment"].map(|key| cell(&it[key]));
        [address, time(&it["until"]), count, cause, by, proxied, comment]
    };
    let titles = ["ADDRESS", "UNTIL", "IN A ROW", "CAUSE", "BY", "PROXIED", "COMMENT"];
    let bans = table(titles, items(&answer["bans"]).map(row), empty);
    match answer["total"]
        .as_u64()
        .unwrap_or_default()
        .saturating_sub(items(&answer["bans"]).count() as u64)
    {
        0 => bans,
        more => format!("{bans}\nand {more} more"),
    }
}
