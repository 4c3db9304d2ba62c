//! From a false positive to the exclusions that mend it.

use std::collections::BTreeMap;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Exclusion;
use weir_tuning::{Change, Proposal, Subject};

use super::preview::{SitePreview, preview};
use super::{ask, sites_of};
use crate::access::{Operator, Viewer};
use crate::config::{IfMatch, Outcome, Terms};
use crate::extract::{Json, Path, Query};
use crate::{Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(propose_exclusions)).routes(routes!(add_exclusions))
}

/// What lets an event's request pass, and what else that would do.
#[derive(Serialize, ToSchema)]
struct EventProposal {
    /// The name of the policy that the event's site has now.
    policy: String,
    #[serde(flatten)]
    proposal: Proposal,
    /// What the exclusions would do, by site.
    preview: BTreeMap<String, SitePreview>,
}

/// Propose the narrowest exclusions that let an event's request pass
#[utoipa::path(get, path = "/events/{id}/proposal", tag = "tuning", params(("id" = String, Path)),
    responses((status = OK, description = "The proposal, with its proof", body = EventProposal)))]
async fn propose_exclusions(
    State(app): State<Shared>,
    _: Viewer,
    Path(id): Path<String>,
) -> Result<Json<EventProposal>, Problem> {
    app.blocking(move |app| {
        let (event, current) = (app.events.get(&id)?, app.deployer.current());
        let gone = || Problem::conflict(format!("there is no site {} any more", event.site));
        let policy = current.config.sites.get(&event.site).ok_or_else(gone)?.policy.clone();
        let before = current.regime(&policy)?;
        let proposal: Proposal =
            ask(app, Subject::Event(Box::new(before.clone()), Box::new(event)))?;

        let change = Change { after: before.excluding(&proposal.exclusions), before };
        let sites = sites_of(&current.config, &policy).filter(|_| !proposal.exclusions.is_empty());
        let preview = preview(app, sites.map(|site| (site.clone(), change.clone())).collect())?;
        Ok(Json(EventProposal { policy, proposal, preview }))
    })
    .await
}

/// Exclusions to be added. Other members are ignored, so a proposal can be sent as it came.
#[derive(Deserialize, ToSchema)]
struct NewExclusions {
    /// Those that the policy has, whatever their comments, are left out.
    exclusions: Vec<Exclusion>,
}

/// Add exclusions to a policy
#[utoipa::path(post, path = "/policies/{name}/exclusions", tag = "tuning", request_body = NewExclusions,
    params(("name" = String, Path), Terms, ("If-Match" = Option<String>, Header, description = "The ETag that the change was made from")),
    responses((status = OK, description = "They are in force", body = Outcome)))]
async fn add_exclusions(
    State(app): State<Shared>,
    Operator(actor): Operator,
    base: IfMatch,
    Path(name): Path<String>,
    Query(terms): Query<Terms>,
    Json(NewExclusions { exclusions }): Json<NewExclusions>,
) -> Result<Outcome, Problem> {
    let change = terms.change(&actor, base)?;
    let essence = |it: &Exclusion| Exclusion { comment: String::new(), ..it.clone() };
    app.blocking(move |app| {
        app.change(&actor, "config.exclude", &change, |config| {
            let policy = config.policies.get_mut(&name).ok_or_else(|| Problem::no_policy(&name))?;
            for new in exclusions {
                if policy.exclusions.iter().all(|old| essence(old) != essence(&new)) {
                    policy.exclusions.push(new);
                }
            }
            Ok(())
        })
    })
    .await
}
