//! `weir events`.

use std::io::{self, BufRead, BufReader};

use anyhow::{bail, ensure};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use serde_json::Value;

use super::config::{self, Terms};
use super::connection::{Request, encoded};
use super::output::{cell, during, items, print, table, time};
use super::{Api, Output};

const TITLES: [&str; 8] = ["TIME", "ID", "SITE", "ACTION", "STATUS", "CLIENT", "RULES", "REQUEST"];
const WIDEST_REQUEST: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    filter: Filter,
    /// The most to show, up to 1000 [default: 50; with --csv, all]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Go on from a page's `next`
    #[arg(long, value_name = "N")]
    before: Option<i64>,
    /// Show them as they happen; with --json, one to a line
    #[arg(long, short, conflicts_with_all = ["limit", "before"])]
    follow: bool,
    /// Print CSV
    #[arg(long, conflicts_with_all = ["follow", "before", "json"])]
    csv: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Explain one event
    Show {
        /// As on the block page
        id: String,
    },
    /// Mark one as a false positive, for `weir model marks`
    Mark {
        /// As on the block page
        id: String,
        /// Take the mark back
        #[arg(long)]
        remove: bool,
    },
    /// Propose the narrowest exclusions that let an event's request pass, and preview them
    Propose {
        /// As on the block page
        id: String,
        /// Add them to the policy
        #[arg(long)]
        apply: bool,
        #[command(flatten)]
        terms: Terms,
    },
}

#[derive(clap::Args)]
struct Filter {
    /// From this time: 15m, 2h, 7d, 2026-01-31 or 2026-01-31T12:00
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
    /// Of this site
    #[arg(long)]
    site: Option<String>,
    /// With this outcome
    #[arg(long = "action", value_name = "ACTION", value_parser = ["blocked", "detected", "logged"])]
    outcome: Option<String>,
    /// From this address or network
    #[arg(long)]
    client: Option<String>,
    /// From this country
    #[arg(long, value_name = "CODE")]
    country: Option<String>,
    /// That matched this rule
    #[arg(long, value_name = "ID")]
    rule: Option<u32>,
    /// That matched a rule of this class, such as sqli
    #[arg(long)]
    class: Option<String>,
    /// For this path, or with * at its end, for all that start so
    #[arg(long)]
    path: Option<String>,
    /// That matched in this target, such as ARGS:q
    #[arg(long)]
    target: Option<String>,
    /// With this attack score or less
    #[arg(long, value_name = "SCORE")]
    max_attack_score: Option<u8>,
    /// Whose block the attack score lifted
    #[arg(long)]
    lifted: bool,
}

/// A time without an offset is this machine's.
fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?);
    let local = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    (text.parse().or_else(|_| ago().or_else(|_| local()).map(|it| it.timestamp())))
        .map_err(|_| "expected a time such as 15m, 2h, 7d, 2026-01-31 or 2026-01-31T12:00")
}

impl Filter {
    fn on(self, request: Request<'_>) -> Request<'_> {
        let request = request.query("since", self.since).query("until", self.until);
        (request.query("site", self.site).query("action", self.outcome))
            .query("client", self.client)
            .query("country", self.country)
            .query("rule", self.rule)
            .query("class", self.class)
            .query("path", self.path)
            .query("target", self.target)
            .query("max_attack_score", self.max_attack_score)
            .query("lifted", self.lifted.then_some(true))
    }
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let search = |path| args.filter.on(api.request("GET", path)).query("limit", args.limit);
    match args.action {
        Some(Action::Show { id }) => {
            out.show(&api.get(&format!("/events/{}", encoded(&id)))?, explanation)
        }
        Some(Action::Mark { id, remove }) => {
            let (method, done) =
                if remove { ("DELETE", "no longer marked") } else { ("PUT", "marked") };
            let answer = api.request(method, &format!("/events/{}/marks", encoded(&id))).call()?;
            out.show(&answer, |_| format!("{id} is {done}."))
        }
        Some(Action::Propose { id, apply, terms }) => {
            propose(api, out, &id, apply.then_some(terms))
        }
        None if args.follow => follow(search("/events/stream"), out),
        None if args.csv => {
            io::copy(
                &mut search("/events/csv").open("")?.into_body().into_reader(),
                &mut io::stdout(),
            )?;
            Ok(())
        }
        None => out.show(&search("/events").query("before", args.before).call()?, |page| {
            let more =
                page["next"].as_i64().map(|next| format!("\nFor older ones: --before {next}"));
            table(TITLES, items(&page["events"]).map(row), "There is no such event.")
                + &more.unwrap_or_default()
        }),
    }
}

fn row(event: &Value) -> [String; 8] {
    let [id, site, action, status, client, method, uri] =
        ["id", "site", "action", "status", "client", "method", "uri"].map(|it| cell(&event[it]));
    let findings = items(&event["matches"]).filter(|it| it["scoring"] == false);
    let rules: Vec<_> =
        findings.filter_map(|it| it["rule"].as_u64()).map(|it| it.to_string()).collect();
    let rules = if rules.is_empty() { cell(&event["cause"]) } else { rules.join(",") };
    let request =
        console::truncate_str(&format!("{method} {uri}"), WIDEST_REQUEST, "…").into_owned();
    [time(&event["time"]), id, site, action, status, client, rules, request]
}

fn follow(request: Request<'_>, out: Output) -> anyhow::Result<()> {
    for line in BufReader::new(request.open("")?.into_body().into_reader()).lines() {
        let Ok(line) = line else { break };
        let Some(data) = line.strip_prefix("data:") else { continue };
        let event: Value = serde_json::from_str(data)?;
        match event["events"].as_u64() {
            Some(missed) => {
                eprintln!("weir: warning: {missed} events went by too fast to be shown")
            }
            None if out.json => print(data.trim_start())?,
            None => print(&row(&event).join("  "))?,
        }
    }
    bail!("the API has ended the stream")
}

fn explanation(event: &Value) -> String {
    let field = |name: &str| cell(&event[name]);
    let mut lines = vec![
        format!("Event {} at {}", field("id"), time(&event["time"])),
        format!(
            "Site {}, policy {}, revision {}",
            field("site"),
            field("policy"),
            field("revision")
        ),
        format!("Client {}, country {}", field("client"), field("country")),
        format!("Action {}, cause {}, status {}", field("action"), field("cause"), field("status")),
        format!("Score {}, threshold {}", field("score"), field("threshold")),
        format!("\n{} {} HTTP/{}", field("method"), field("uri"), field("version")),
    ];
    lines.extend(
        items(&event["headers"]).map(|it| format!("{}: {}", cell(&it["name"]), cell(&it["value"]))),
    );
    lines.push(String::new());
    for found in items(&event["matches"]) {
        lines.push(format!(
            "{} (+{}) {}",
            cell(&found["rule"]),
            found["score"],
            cell(&found["message"])
        ));
        let hits = items(&found["hits"]).filter(|_| found["scoring"] == false);
        lines.extend(
            hits.map(|hit| format!("    {} = {}", cell(&hit["target"]), cell(&hit["excerpt"]))),
        );
    }
    for (title, key) in [("Attack score", "attack_score"), ("In shadow", "shadow_score")] {
        let [overall, sqli, xss, rce] = ["overall", "sqli", "xss", "rce"].map(|it| &event[key][it]);
        let line = || format!("{title} {overall}: SQLi {sqli}, XSS {xss}, RCE {rce}");
        lines.extend(overall.is_number().then(line));
    }
    if event["lifted"] == true {
        lines.push("The rules blocked it, and the attack score lifted that.".to_owned());
    }
    if event["partial"] == true {
        lines.push("Matching stopped early, so other rules may match too.".to_owned());
    }
    lines.join("\n")
}

fn propose(api: &Api, out: Output, id: &str, terms: Option<Terms>) -> anyhow::Result<()> {
    let proposal =
        during("Replaying the request", || api.get(&format!("/events/{}/proposal", encoded(id))))?;
    if !(out.json && terms.is_some()) {
        out.show(&proposal, |it| {
            let row =
                |it: &Value| ["rules", "methods", "path", "targets"].map(|key| cell(&it[key]));
            let exclusions = table(
                ["RULES", "METHODS", "PATH", "TARGETS"],
                items(&it["exclusions"]).map(row),
                "",
            );
            let effects =
                if exclusions.is_empty() { String::new() } else { config::effects(&it["preview"]) };
            [cell(&it["explanation"]), exclusions, effects].join("\n\n")
        })?;
    }
    let Some(mut terms) = terms else { return Ok(()) };
    ensure!(
        proposal["remedy"] != "impossible",
        "nothing is applied: {}",
        cell(&proposal["explanation"])
    );
    terms.comment.get_or_insert_with(|| format!("let event {id} pass"));
    let request =
        api.request("POST", &format!("/policies/{}/exclusions", cell(&proposal["policy"])));
    out.show(&during("Applying", || terms.on(request).send_json(&proposal))?, config::outcome)
}
