//! What a policy would cost at other pruning and paranoia levels.

use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Config, Policy};
use weir_tuning::{PruningLevel, RulesCost, Subject};

use super::{ask, sites_of};
use crate::access::Viewer;
use crate::extract::{Json, Path};
use crate::{Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_pruning)).routes(routes!(get_paranoia))
}

fn is_off(policy: &str) -> Problem {
    Problem::conflict(format!("the policy {policy} is off"))
}

/// A policy's rules at each pruning level.
#[derive(Serialize, ToSchema)]
struct PruningLevels {
    /// `off`, `exact` and `stack`.
    levels: Vec<PruningLevel>,
}

/// Compare the pruning levels of a policy
#[utoipa::path(get, path = "/policies/{name}/pruning", tag = "tuning", params(("name" = String, Path)),
    responses((status = OK, description = "What each keeps, and costs", body = PruningLevels)))]
async fn get_pruning(
    State(app): State<Shared>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<Json<PruningLevels>, Problem> {
    app.blocking(move |app| {
        let current = app.deployer.current();
        let source = current.regime(&name)?.source.ok_or_else(|| is_off(&name))?;
        let sites = sites_of(&current.config, &name).cloned().collect();
        Ok(Json(PruningLevels { levels: ask(app, Subject::Pruning(Box::new(source), sites))? }))
    })
    .await
}

/// A policy at each paranoia level.
#[derive(Serialize, ToSchema)]
struct ParanoiaLevels {
    /// From 1 to 4.
    levels: Vec<RulesCost>,
}

/// Compare the paranoia levels of a policy
#[utoipa::path(get, path = "/policies/{name}/paranoia", tag = "tuning", params(("name" = String, Path)),
    responses((status = OK, description = "What each blocks, and costs", body = ParanoiaLevels)))]
async fn get_paranoia(
    State(app): State<Shared>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<Json<ParanoiaLevels>, Problem> {
    app.blocking(move |app| {
        let current = app.deployer.current();
        let policy = current.regime(&name)?.policy;
        if policy.rule_file.is_some() {
            return Err(Problem::conflict(format!(
                "the rule file of {name} sets its paranoia level"
            )));
        }
        let stage = |blocking_paranoia| {
            let mut config = Config::clone(&current.config);
            let policy = Policy { blocking_paranoia, detection_paranoia: None, ..policy.clone() };
            config.policies.insert(name.clone(), policy);
            app.deployer.stage(&config)
        };
        let stages = (1..=4).map(stage).collect::<Result<Vec<_>, _>>()?;
        let sources = stages.iter().map(|staged| staged.policies.get(&name).cloned());
        let sources = sources.collect::<Option<_>>().ok_or_else(|| is_off(&name))?;
        let sites = sites_of(&current.config, &name).cloned().collect();
        Ok(Json(ParanoiaLevels { levels: ask(app, Subject::Variants(sources, sites))? }))
    })
    .await
}
