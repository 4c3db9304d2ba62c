//! Manages users.

use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Invalid;
use weir_store::{Role, User};

use super::actor::{Admin, LOCAL, WEIR};
use super::setup_code;
use crate::extract::{Json, Path};
use crate::{App, Problem, Shared};

const LONGEST_NAME: usize = 64;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_users, add_user))
        .routes(routes!(change_user, remove_user))
}

pub(super) fn check_name(name: &str) -> Result<(), Invalid> {
    let is_plain = name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "._@+-".contains(it));
    let problem = if !is_plain || name.len() > LONGEST_NAME {
        format!("give a letter or a digit, and then those or ._@+-, {LONGEST_NAME} at most")
    } else if [LOCAL, WEIR].iter().any(|it| it.eq_ignore_ascii_case(name)) {
        format!("{name} stands for someone else in the audit trail")
    } else {
        return Ok(());
    };
    Err(Invalid::new("name", problem))
}

/// It blocks.
pub(super) fn find(app: &App, name: &str) -> Result<User, Problem> {
    app.store.user(name)?.ok_or_else(|| Problem::not_found(format!("there is no user {name}")))
}

/// It blocks, and needs the turn.
pub(super) fn add(app: &App, name: &str, role: Role, hash: &str) -> Result<User, Problem> {
    if let Some(other) = app.store.user(name)? {
        return Err(Problem::conflict(format!("there is a user {} already", other.name)));
    }
    let user = app.store.put_user(name, role, hash)?;
    setup_code(&app.setup.state, &app.store)?;
    Ok(user)
}

fn keep_an_admin(app: &App, leaving: &User) -> Result<(), Problem> {
    let is_other_admin = |it: &User| it.role == Role::Admin && it.name != leaving.name;
    if leaving.role != Role::Admin || app.store.users()?.iter().any(is_other_admin) {
        return Ok(());
    }
    Err(Problem::conflict(format!("{} is the last admin: make another first", leaving.name)))
}

/// All users.
#[derive(Serialize, ToSchema)]
struct UserList {
    /// By name.
    users: Vec<User>,
}

/// List the users
#[utoipa::path(get, path = "/users", tag = "access",
    responses((status = OK, description = "All of them", body = UserList)))]
async fn list_users(State(app): State<Shared>, _: Admin) -> Result<Json<UserList>, Problem> {
    app.blocking(|app| Ok(Json(UserList { users: app.store.users()? }))).await
}

/// A user to be added.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewUser {
    /// Letters, digits and `._@+-`.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._@+-]*$", max_length = 64)]
    name: String,
    /// What they may do.
    role: Role,
    /// Theirs.
    #[schema(format = Password, min_length = 12, max_length = 256)]
    password: String,
}

/// Add a user
#[utoipa::path(post, path = "/users", tag = "access", request_body = NewUser,
    responses((status = CREATED, description = "The user", body = User)))]
async fn add_user(
    State(app): State<Shared>,
    Admin(actor): Admin,
    Json(NewUser { name, role, password }): Json<NewUser>,
) -> Result<(StatusCode, Json<User>), Problem> {
    check_name(&name)?;
    let hash = app.access.hasher.hash(password).await?;
    app.blocking(move |app| {
        let _turn = app.access.turn();
        let user = add(app, &name, role, &hash)?;
        app.audit(&actor, "user.add", format!("{name} as {role}"));
        Ok((StatusCode::CREATED, Json(user)))
    })
    .await
}

/// A change to a user. What is left out stays.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct UserChange {
    /// Their new role.
    role: Option<Role>,
    /// Their new password.
    #[schema(format = Password, min_length = 12, max_length = 256)]
    password: Option<String>,
}

/// Give a user another role or password
///
/// Their sessions end.
#[utoipa::path(patch, path = "/users/{name}", tag = "access", params(("name" = String, Path)),
    request_body = UserChange, responses((status = OK, description = "The user", body = User)))]
async fn change_user(
    State(app): State<Shared>,
    Admin(actor): Admin,
    Path(name): Path<String>,
    Json(change): Json<UserChange>,
) -> Result<Json<User>, Problem> {
    let hash = match change.password {
        Some(password) => Some(app.access.hasher.hash(password).await?),
        None => None,
    };
    app.blocking(move |app| {
        let _turn = app.access.turn();
        let old = find(app, &name)?;
        let (name, role) = (&old.name, change.role.unwrap_or(old.role));
        if role != old.role {
            keep_an_admin(app, &old)?;
        } else if hash.is_none() {
            return Ok(Json(old));
        }
        let new = app.store.put_user(name, role, hash.as_ref().unwrap_or(&old.password_hash))?;
        if role != old.role {
            app.audit(&actor, "user.role", format!("{name} from {} to {role}", old.role));
        }
        if hash.is_some() {
            app.audit(&actor, "user.password", name);
        }
        Ok(Json(new))
    })
    .await
}

/// Remove a user, with their sessions and tokens
#[utoipa::path(delete, path = "/users/{name}", tag = "access", params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "They are gone")))]
async fn remove_user(
    State(app): State<Shared>,
    Admin(actor): Admin,
    Path(name): Path<String>,
) -> Result<StatusCode, Problem> {
    app.blocking(move |app| {
        let _turn = app.access.turn();
        let user = find(app, &name)?;
        keep_an_admin(app, &user)?;
        app.store.remove_user(&name)?;
        app.audit(&actor, "user.remove", user.name);
        setup_code(&app.setup.state, &app.store)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
