//! Reads and changes the configuration.

mod document;
mod revisions;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Config, Diff, diff};
use weir_store::Revision;

pub use self::document::{Document, IfMatch};
use crate::access::{Actor, Operator, Viewer};
use crate::deploy::Change;
use crate::extract::{Json, Query};
use crate::{App, Problem, Shared, system};

const LONGEST_COMMENT: usize = 1000;
const LONGEST_TRIAL_SECONDS: u32 = 86_400;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_config, put_config))
        .routes(routes!(diff_config))
        .routes(routes!(check_config))
        .routes(routes!(confirm_config))
        .routes(routes!(roll_back_config))
        .merge(revisions::routes())
}

/// What any request that changes the configuration can say about the change.
#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Terms {
    /// Why the change is made.
    #[param(max_length = 1000)]
    pub comment: Option<String>,
    /// Revert the change unless it is confirmed within this many seconds. Without it, a change of the
    /// appliance's interfaces or routes gets 120.
    #[param(minimum = 1, maximum = 86400)]
    pub confirm_seconds: Option<u32>,
}

impl Terms {
    pub fn change(self, actor: &Actor, IfMatch(base): IfMatch) -> Result<Change, Problem> {
        let Self { comment, confirm_seconds } = self;
        let comment = comment.unwrap_or_default();
        if comment.chars().count() > LONGEST_COMMENT {
            return Err(Problem::unusable(format!(
                "comment: at most {LONGEST_COMMENT} characters"
            )));
        }
        if confirm_seconds.is_some_and(|it| !(1..=LONGEST_TRIAL_SECONDS).contains(&it)) {
            return Err(Problem::unusable(format!(
                "confirm_seconds: from 1 to {LONGEST_TRIAL_SECONDS}"
            )));
        }
        Ok(Change { author: actor.name.clone(), comment, base, confirm_seconds, ends_trial: false })
    }
}

/// What a change came to, or would come to.
#[derive(Serialize, ToSchema)]
pub struct Outcome {
    /// Whether there was anything to change.
    pub changed: bool,
    /// The one in force now.
    pub revision: Revision,
    /// What differs.
    pub diff: Diff,
    /// What the rules may not mean to say.
    pub warnings: Vec<String>,
}

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        (document::tag(self.revision.number), Json(self)).into_response()
    }
}

impl App {
    /// Puts in force what `edit` makes of the configuration, and records that as `action`. It blocks.
    pub fn change(
        &self,
        actor: &Actor,
        action: &str,
        change: &Change,
        edit: impl FnOnce(&mut Config) -> Result<(), Problem>,
    ) -> Result<Outcome, Problem> {
        let applied = self.deployer.turn().apply(change, |config| {
            let in_force = self.deployer.current();
            edit(config)?;
            system::complete(config, &in_force.config, &self.setup);
            system::authorise(actor, config, &in_force.config)
        })?;
        let (changed, revision) = (applied.changed(), applied.after.revision.clone());
        if changed {
            let colon = if revision.comment.is_empty() { "" } else { ": " };
            self.audit(
                actor,
                action,
                format!("revision {}{colon}{}", revision.number, revision.comment),
            );
        }
        let diff = diff(&applied.before.config, &applied.after.config);
        Ok(Outcome { changed, revision, diff, warnings: applied.warnings })
    }
}

/// Read the configuration in force
///
/// Its ETag is the number of its revision.
#[utoipa::path(get, path = "/config", tag = "config",
    responses((status = OK, description = "As `Accept` asks", content((Config = "application/json"), (String = "application/toml")))))]
async fn get_config(State(app): State<Shared>, _: Viewer, headers: HeaderMap) -> Response {
    let current = app.deployer.current();
    document::respond(&headers, current.revision.number, &current.config)
}

/// Replace the configuration
///
/// It is validated, compiled and tested with nginx, and then served. After any error, nothing has
/// changed. A configuration that equals the one in force makes no revision.
#[utoipa::path(put, path = "/config", tag = "config",
    params(Terms, ("If-Match" = Option<String>, Header, description = "The ETag that the change was made from")),
    request_body(content((Config = "application/json"), (String = "application/toml"))),
    responses((status = OK, description = "It is in force", body = Outcome)))]
async fn put_config(
    State(app): State<Shared>,
    Operator(actor): Operator,
    base: IfMatch,
    Query(terms): Query<Terms>,
    Document(new): Document,
) -> Result<Outcome, Problem> {
    let change = terms.change(&actor, base)?;
    app.blocking(move |app| app.change(&actor, "config.apply", &change, replace_with(new))).await
}

fn replace_with(new: Config) -> impl FnOnce(&mut Config) -> Result<(), Problem> {
    |config| {
        *config = new;
        Ok(())
    }
}

/// Validate a configuration, and compare it with the one in force
#[utoipa::path(post, path = "/config/diff", tag = "config",
    request_body(content((Config = "application/json"), (String = "application/toml"))),
    responses((status = OK, description = "What would change", body = Outcome)))]
async fn diff_config(
    State(app): State<Shared>,
    _: Viewer,
    Document(new): Document,
) -> Result<Outcome, Problem> {
    app.blocking(move |app| foresee(app, new, |new| Ok(new.validate().map(|()| Vec::new())?))).await
}

/// Take a configuration through every step of a change but the last
#[utoipa::path(post, path = "/config/check", tag = "config",
    request_body(content((Config = "application/json"), (String = "application/toml"))),
    responses((status = OK, description = "It could be applied", body = Outcome)))]
async fn check_config(
    State(app): State<Shared>,
    _: Operator,
    Document(new): Document,
) -> Result<Outcome, Problem> {
    app.blocking(move |app| foresee(app, new, |new| app.deployer.check(new))).await
}

/// `check` gives the warnings.
fn foresee(
    app: &App,
    mut new: Config,
    check: impl FnOnce(&Config) -> Result<Vec<String>, Problem>,
) -> Result<Outcome, Problem> {
    let current = app.deployer.current();
    system::complete(&mut new, &current.config, &app.setup);
    let (warnings, diff) = (check(&new)?, diff(&current.config, &new));
    Ok(Outcome { changed: !diff.is_empty(), revision: current.revision.clone(), diff, warnings })
}

/// Keep the revision in force from being reverted
#[utoipa::path(post, path = "/config/confirm", tag = "config",
    params(("If-Match" = Option<String>, Header, description = "The ETag of the revision that is meant")),
    responses((status = OK, description = "`changed` says whether it awaited confirmation", body = Outcome)))]
async fn confirm_config(
    State(app): State<Shared>,
    Operator(actor): Operator,
    IfMatch(number): IfMatch,
) -> Result<Outcome, Problem> {
    app.blocking(move |app| {
        let turn = app.deployer.turn();
        let changed = turn.confirm(number)?;
        let revision = app.deployer.current().revision.clone();
        if changed {
            app.audit(&actor, "config.confirm", format!("revision {}", revision.number));
        }
        Ok(Outcome { changed, revision, diff: Diff::default(), warnings: Vec::new() })
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Rollback {
    /// The revision whose configuration returns. Without it, the one before the one in force.
    to: Option<u32>,
    /// Why.
    #[param(max_length = 1000)]
    comment: Option<String>,
}

/// Put an earlier revision's configuration in force, as a new revision
#[utoipa::path(post, path = "/config/rollback", tag = "config",
    params(Rollback, ("If-Match" = Option<String>, Header, description = "The ETag of the revision to leave")),
    responses((status = OK, description = "It is in force", body = Outcome)))]
async fn roll_back_config(
    State(app): State<Shared>,
    Operator(actor): Operator,
    IfMatch(base): IfMatch,
    Query(rollback): Query<Rollback>,
) -> Result<Outcome, Problem> {
    let Revision { number, unconfirmed, .. } = app.deployer.current().revision;
    let previous = unconfirmed.map_or(number - 1, |it| it.fallback);
    let to = (rollback.to.or(Some(previous).filter(|&it| it > 0)))
        .ok_or_else(|| Problem::conflict("the first revision is in force"))?;
    let comment = Some(rollback.comment.unwrap_or_else(|| format!("back to revision {to}")));
    // "The one before" must not come to mean another while this waits for its turn.
    let base = IfMatch(base.or(rollback.to.is_none().then_some(number)));
    let change = Terms { comment, confirm_seconds: None }.change(&actor, base)?;
    let change = Change { ends_trial: true, ..change };
    app.blocking(move |app| {
        let (_, earlier) = revisions::find(app, to)?;
        app.change(&actor, "config.rollback", &change, replace_with(earlier))
    })
    .await
}
