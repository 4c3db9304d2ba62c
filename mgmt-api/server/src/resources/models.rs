//! Models of the attack score.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{BUILT_IN_MODEL, Config};
use weir_engine::scoring::Model;
use weir_store::{Store, StoredModel};

use super::{check_name, check_unused};
use crate::access::{Operator, Viewer};
use crate::extract::{Binary, Json, Path, Raw};
use crate::{Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(put_model, remove_model)).routes(routes!(list_models))
}

/// The files of the stored ones that `config` names.
pub fn gather(store: &Store, config: &Config) -> Result<BTreeMap<String, Vec<u8>>, Problem> {
    let mut files = BTreeMap::new();
    for name in config.policies.values().flat_map(|it| it.attack_score.models()) {
        if !files.contains_key(name) {
            files.extend(store.model(name)?.map(|file| (name.clone(), file)));
        }
    }
    Ok(files)
}

fn users(config: &Config, name: &str) -> Vec<String> {
    let policies = config.policies.iter();
    let using = policies.filter(|(_, it)| it.attack_score.models().any(|used| used == name));
    using.map(|(policy, _)| policy.clone()).collect()
}

fn check_changeable(name: &str) -> Result<(), Problem> {
    match name {
        BUILT_IN_MODEL => Err(Problem::conflict("the built-in model comes with Weir, and stays")),
        _ => Ok(()),
    }
}

/// A model, and its use.
#[derive(Serialize, ToSchema)]
struct ModelEntry {
    #[serde(flatten)]
    model: StoredModel,
    /// The policies that name it, also as their shadow.
    used_by: Vec<String>,
}

impl ModelEntry {
    fn new(model: StoredModel, config: &Config) -> Self {
        Self { used_by: users(config, &model.name), model }
    }
}

/// The models that a policy can name.
#[derive(Serialize, ToSchema)]
struct Models {
    /// The built-in one, then the others by name.
    models: Vec<ModelEntry>,
}

/// List the models of the attack score
#[utoipa::path(get, path = "/models", tag = "attack score",
    responses((status = OK, description = "The models", body = Models)))]
async fn list_models(State(app): State<Shared>, _: Viewer) -> Result<Json<Models>, Problem> {
    app.blocking(|app| {
        let version = Model::built_in().version().to_string();
        let built_in = StoredModel { name: BUILT_IN_MODEL.to_owned(), time: None, version };
        let (all, current) =
            ([built_in].into_iter().chain(app.store.models()?), app.deployer.current());
        Ok(Json(Models { models: all.map(|it| ModelEntry::new(it, &current.config)).collect() }))
    })
    .await
}

/// Upload a model, or replace one that no policy names
///
/// A damaged file changes nothing.
#[utoipa::path(put, path = "/models/{name}", tag = "attack score", params(("name" = String, Path)),
    request_body(description = "As the trainer wrote it", content = Binary, content_type = "application/octet-stream"),
    responses((status = OK, description = "It is stored", body = StoredModel)))]
async fn put_model(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
    Raw(file): Raw,
) -> Result<Json<StoredModel>, Problem> {
    check_name(&name)?;
    check_changeable(&name)?;
    app.blocking(move |app| {
        let version = Model::parse(&file).map_err(Problem::unusable)?.version().to_string();
        let model = StoredModel { name, time: Some(Timestamp::now()), version };
        let turn = app.deployer.turn();
        // A new name takes a change of the configuration, which can be rolled back.
        let what = format!("choose another name: the model {}", model.name);
        check_unused(&what, &turn.needs(|config| users(config, &model.name))?)?;
        app.store.put_model(&model, &file)?;
        app.audit(&actor, "model.put", format!("{}, version {}", model.name, model.version));
        Ok(Json(model))
    })
    .await
}

/// Remove a model that no policy names
#[utoipa::path(delete, path = "/models/{name}", tag = "attack score", params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone")))]
async fn remove_model(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
) -> Result<StatusCode, Problem> {
    check_changeable(&name)?;
    app.blocking(move |app| {
        let turn = app.deployer.turn();
        check_unused(&format!("the model {name}"), &turn.needs(|config| users(config, &name))?)?;
        if !app.store.remove_model(&name)? {
            return Err(Problem::not_found(format!("there is no model {name}")));
        }
        app.audit(&actor, "model.remove", name);
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
