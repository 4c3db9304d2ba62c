//! The first run. There is no default password: whoever can read the state folder makes the first
//! user.

use std::fs;
use std::path::{Path, PathBuf};

use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_store::{Role, Store};

use super::actor::unknown;
use super::secret::{self, Hash};
use super::sign_in::{Identity, welcome};
use super::users;
use crate::extract::Json;
use crate::listener::Peer;
use crate::{App, Problem, Shared};

const SETUP_CODE: &str = "setup.code";

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_setup, set_up))
}

/// While there is no user, the file with the code that makes the first. It is made or removed as
/// need be.
pub fn setup_code(state: &Path, store: &Store) -> Result<Option<PathBuf>, Problem> {
    let file = state.join(SETUP_CODE);
    if store.users()?.is_empty() {
        secret::kept_in(&file)?;
        return Ok(Some(file));
    }
    // One that stays is of no use.
    let _ = fs::remove_file(file);
    Ok(None)
}

/// The same for a code that is read off a screen: `given`, or else one that is easy to type.
pub fn offer_setup_code(state: &Path, store: &Store, given: Option<&str>) -> Result<(), Problem> {
    const SHORTEST: usize = 12;
    let file = state.join(SETUP_CODE);
    if !file.exists() && store.users()?.is_empty() {
        let given = given.map(str::trim).filter(|it| it.len() >= SHORTEST);
        secret::write_private(&file, &given.map_or_else(secret::legible, |it| Ok(it.to_owned()))?)?;
    }
    Ok(())
}

/// Whether the first user is still to be made.
#[derive(Serialize, ToSchema)]
struct SetupState {
    /// True while there is no user.
    is_due: bool,
}

/// Say whether the first user is still to be made
#[utoipa::path(get, path = "/setup", tag = "access",
    responses((status = OK, description = "Whether it is", body = SetupState)))]
async fn get_setup(State(app): State<Shared>) -> Result<Json<SetupState>, Problem> {
    app.blocking(|app| Ok(Json(SetupState { is_due: app.store.users()?.is_empty() }))).await
}

/// The first user, who is an admin.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FirstUser {
    /// What `setup.code` or `admin.token` holds, in the state folder. The appliance's console shows it.
    code: String,
    /// Letters, digits and `._@+-`.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._@+-]*$", max_length = 64)]
    name: String,
    /// Theirs.
    #[schema(format = Password, min_length = 12, max_length = 256)]
    password: String,
}

/// Make the first user, and sign in as them
#[utoipa::path(post, path = "/setup", tag = "access", request_body = FirstUser,
    responses((status = OK, description = "The session's cookie is set", body = Identity)))]
async fn set_up(
    State(app): State<Shared>,
    peer: Peer,
    Json(FirstUser { code, name, password }): Json<FirstUser>,
) -> Result<Response, Problem> {
    let code = Hash::of(code.trim());
    // Once before the costly hash, and again when nobody else can be first.
    app.blocking(move |app| check_code(app, code)).await?;
    users::check_name(&name)?;
    let hash = app.access.hasher.hash(password).await?;
    app.blocking(move |app| {
        let _turn = app.access.turn();
        check_code(app, code)?;
        welcome(app, &peer, users::add(app, &name, Role::Admin, &hash)?, "user.set_up")
    })
    .await
}

fn check_code(app: &App, code: Hash) -> Result<(), Problem> {
    let file = setup_code(&app.setup.state, &app.store)?;
    let file = file.ok_or_else(|| Problem::conflict("there is a user already: sign in"))?;
    if code == Hash::of(&secret::kept_in(&file)?) || code == app.access.admin_token {
        return Ok(());
    }
    Err(unknown(&match app.setup.helper {
        Some(_) => "the code is wrong: the appliance's console shows it".to_owned(),
        None => format!("the code is wrong: it is in the file {SETUP_CODE} in the state folder"),
    }))
}
