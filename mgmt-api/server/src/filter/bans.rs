//! The routes that list, make and lift bans.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use axum::extract::State;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Banning, Invalid};
use weir_filter::Source;
use weir_store::{Ban, BanCause};

use super::lock;
use super::plan::Plan;
use crate::access::{Operator, Viewer};
use crate::extract::{Json, Path, Query};
use crate::{Problem, Shared};

const USUAL_LIMIT: usize = 100;
const LONGEST_COMMENT: usize = 200;
const MOST_AUDITED: usize = 20;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_bans, add_bans)).routes(routes!(lift_ban))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct BanQuery {
    /// Only the ban that keeps this address out, or those whose address starts so.
    address: Option<String>,
    /// The most in the list; 100 without it.
    #[param(minimum = 1)]
    limit: Option<u32>,
}

/// The bans that last.
#[derive(Serialize, ToSchema)]
struct BanList {
    /// How many were found.
    total: usize,
    /// The newest first.
    bans: Vec<BanEntry>,
}

/// A ban, and whom it is for.
#[derive(Serialize, ToSchema)]
struct BanEntry {
    /// An IPv4 address, or an IPv6 /64.
    address: String,
    #[serde(flatten)]
    ban: Ban,
}

impl BanList {
    fn new(mut all: Vec<(Source, &Ban)>, limit: usize) -> Self {
        all.sort_unstable_by_key(|&(source, ban)| (Reverse(ban.since), source));
        let entry = |&(source, ban): &(Source, &Ban)| BanEntry {
            address: source.to_string(),
            ban: ban.clone(),
        };
        Self { total: all.len(), bans: all.iter().take(limit).map(entry).collect() }
    }
}

/// List the bans that last
#[utoipa::path(get, path = "/bans", tag = "filter", params(BanQuery),
    responses((status = OK, description = "The bans", body = BanList)))]
async fn list_bans(
    State(app): State<Shared>,
    _: Viewer,
    Query(query): Query<BanQuery>,
) -> Result<Json<BanList>, Problem> {
    app.blocking(move |app| {
        let start = query.address.unwrap_or_default().trim().to_ascii_lowercase();
        let exact = start.parse::<Source>().ok();
        let is_meant = |source: Source| match exact {
            Some(exact) => source == exact,
            None => start.is_empty() || source.to_string().starts_with(&start),
        };
        let book = lock(&app.filter.book);
        let found = book.lasting(Timestamp::now()).filter(|&(source, _)| is_meant(source));
        Ok(Json(BanList::new(found.collect(), query.limit.map_or(USUAL_LIMIT, |it| it as usize))))
    })
    .await
}

/// Bans to be made.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BanOrder {
    /// An IPv6 address stands for its /64.
    #[schema(min_items = 1)]
    addresses: Vec<String>,
    /// How long they last, in the place of any that they have.
    #[schema(minimum = 1)]
    seconds: u32,
    /// Why.
    #[serde(default)]
    #[schema(max_length = 200)]
    comment: String,
}

impl BanOrder {
    fn sources(&self, plan: &Plan) -> Result<BTreeSet<Source>, Invalid> {
        let require = |holds, field, problem: String| {
            if holds { Ok(()) } else { Err(Invalid::new(field, problem)) }
        };
        let most = Banning::MOST_SECONDS;
        require(!self.addresses.is_empty(), "addresses", "give at least one".to_owned())?;
        require(
            (1..=most).contains(&self.seconds),
            "seconds",
            format!("it must be from 1 to {most}, a year; for longer, use a deny list"),
        )?;
        let is_short = self.comment.chars().count() <= LONGEST_COMMENT;
        require(is_short, "comment", format!("give at most {LONGEST_COMMENT} characters"))?;
        let read = |(index, text): (usize, &String)| {
            let invalid = |problem: String| Invalid::new(format!("addresses[{index}]"), problem);
            let source = text.parse::<Source>().map_err(|it| invalid(it.to_string()))?;
            let exemption = plan
                .exemption(source)
                .map(|what| format!("{source} is never banned: it is {what}"));
            exemption.map_or(Ok(source), |it| Err(invalid(it)))
        };
        self.addresses.iter().enumerate().map(read).collect()
    }
}

/// Ban addresses, all or none
#[utoipa::path(post, path = "/bans", tag = "filter", request_body = BanOrder,
    responses((status = CREATED, description = "They are in force. The list has the first 100", body = BanList)))]
async fn add_bans(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Json(order): Json<BanOrder>,
) -> Result<(StatusCode, Json<BanList>), Problem> {
    app.blocking(move |app| {
        let (sources, now) = (order.sources(&*app.filter.fresh_plan(app)?)?, Timestamp::now());
        let ban = Ban {
            since: now,
            until: now + SignedDuration::from_secs(order.seconds.into()),
            count: 1,
            cause: BanCause::Manual,
            proxied: false,
            site: None,
            author: Some(actor.name.clone()),
            comment: order.comment,
        };
        let bans = sources.iter().map(|&source| (source, ban.clone())).collect();
        lock(&app.filter.book)
            .enter(bans, now)
            .map_err(|full| Problem::conflict(format!("{full}: lift some, or use a deny list")))?;

        let mut named: Vec<_> = sources.iter().take(MOST_AUDITED).map(Source::to_string).collect();
        named.extend(
            sources.len().checked_sub(MOST_AUDITED + 1).map(|it| format!("{} more", it + 1)),
        );
        app.audit(&actor, "ban.add", format!("{} for {} s", named.join(", "), order.seconds));
        app.filter.enforce(app)?;
        let list =
            BanList::new(sources.into_iter().map(|source| (source, &ban)).collect(), USUAL_LIMIT);
        Ok((StatusCode::CREATED, Json(list)))
    })
    .await
}

/// Lift a ban
///
/// The client's earlier bans are forgotten too.
#[utoipa::path(delete, path = "/bans/{address}", tag = "filter",
    params(("address" = String, Path, description = "Any address that the ban is for")),
    responses((status = NO_CONTENT, description = "It is lifted")))]
async fn lift_ban(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(address): Path<String>,
) -> Result<StatusCode, Problem> {
    let source: Source = address.parse().map_err(Problem::not_found)?;
    app.blocking(move |app| {
        if !lock(&app.filter.book).lift(source, Timestamp::now()) {
            return Err(Problem::not_found(format!("{source} is not banned")));
        }
        app.audit(&actor, "ban.lift", source);
        app.filter.enforce(app)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
