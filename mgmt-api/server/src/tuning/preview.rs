//! What a change would do to recent traffic.

use std::collections::{BTreeMap, HashSet};

use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Diff, Policy, diff};
use weir_events::Filter;
use weir_tuning::{Change, Effect, Regime, Replayed, Subject};

use super::ask;
use crate::access::Operator;
use crate::config::Document;
use crate::extract::Json;
use crate::{App, Problem, Shared};

/// The most stored events that are scored again: for one site, and for all.
const RESCORED_PER_SITE: usize = 5000;
const RESCORED: usize = 50_000;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(preview_config))
}

/// What a change would do to one site.
#[derive(Serialize, ToSchema)]
pub struct SitePreview {
    /// Whether it blocks neither before nor after, so that the figures are of what it detects.
    only_detects: bool,
    /// To recent requests, which were run through the old rules and the new.
    replayed: Effect,
    /// To older events, which were only scored again from their stored matches.
    rescored: Effect,
    /// What the figures leave out, in words.
    not_previewed: Vec<String>,
}

/// By site. It blocks.
pub fn preview(
    app: &App,
    changes: BTreeMap<String, Change>,
) -> Result<BTreeMap<String, SitePreview>, Problem> {
    if changes.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut replays: BTreeMap<String, Replayed> = ask(app, Subject::Changes(changes.clone()))?;
    let most_events = RESCORED_PER_SITE.min(RESCORED.div_ceil(changes.len()));
    let of_site = |(site, change): (String, Change)| {
        let Replayed { effect, events, left_out } = replays.remove(&site).unwrap_or_default();
        let replayed: HashSet<_> = events.into_iter().collect();
        let mut not_previewed = blind_spots(&change.before.policy, &change.after.policy);
        if left_out > 0 {
            not_previewed.push(format!("{left_out} recent requests, for which there was no time"));
        }
        let filter = Filter { site: Some(site.clone()), ..Filter::default() };
        let stored = app.events.search(&filter, None, most_events).map(|page| page.events);
        let stored =
            stored.inspect_err(|problem| not_previewed.push(format!("older events: {problem}")));
        let older = stored.into_iter().flatten().filter(|event| !replayed.contains(&event.id));
        let (only_detects, rescored) = (change.only_detects(), change.rescore(older));
        (site, SitePreview { only_detects, replayed: effect, rescored, not_previewed })
    };
    Ok(changes.into_iter().map(of_site).collect())
}

fn blind_spots(before: &Policy, after: &Policy) -> Vec<String> {
    let countries = |it: &Policy| (it.allow_countries.clone(), it.deny_countries.clone());
    let spots = [
        (countries(before) != countries(after), "the change to the country lists"),
        (before.rate_limits != after.rate_limits, "the change to the rate limits"),
    ];
    spots.into_iter().filter(|&(differs, _)| differs).map(|(_, what)| what.to_owned()).collect()
}

/// What a configuration would do to recent traffic.
#[derive(Serialize, ToSchema)]
struct ConfigPreview {
    /// From the one in force.
    diff: Diff,
    /// Each site that is in both, and whose policy would differ.
    sites: BTreeMap<String, SitePreview>,
}

/// Preview a configuration on recent traffic
#[utoipa::path(post, path = "/config/preview", tag = "tuning",
    request_body(content((weir_config::Config = "application/json"), (String = "application/toml"))),
    responses((status = OK, description = "What would newly be blocked, and what would newly pass", body = ConfigPreview)))]
async fn preview_config(
    State(app): State<Shared>,
    _: Operator,
    Document(new): Document,
) -> Result<Json<ConfigPreview>, Problem> {
    app.blocking(move |app| {
        let (current, staged) = (app.deployer.current(), app.deployer.stage(&new)?);
        staged.compile()?;
        let mut changes = BTreeMap::new();
        for (name, site) in &new.sites {
            let Some(old) = current.config.sites.get(name) else { continue };
            let before = current.regime(&old.policy)?;
            let policy = new.policies[&site.policy].clone();
            if policy != before.policy {
                let after = Regime { policy, source: staged.policies.get(&site.policy).cloned() };
                changes.insert(name.clone(), Change { before, after });
            }
        }
        Ok(Json(ConfigPreview { diff: diff(&current.config, &new), sites: preview(app, changes)? }))
    })
    .await
}
