//! Signing in and out, and changing one's own password.

use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Invalid;
use weir_store::{Deed, Role, User};

use super::actor::{Actor, Credential, Viewer, unknown};
use super::secret::{self, Hash};
use super::throttle::Key;
use super::{cookie, users};
use crate::extract::Json;
use crate::listener::Peer;
use crate::{App, Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_session, sign_in, sign_out))
        .routes(routes!(change_password))
}

/// Who a client is.
#[derive(Serialize, ToSchema)]
pub(super) struct Identity {
    /// A user's, or `local` for the local operator.
    name: String,
    /// What they may do.
    role: Role,
    /// When the session or the token ends at the latest; null for admin.token.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    expires: Option<Timestamp>,
    /// In a session, what `X-CSRF-Token` must hold in every request but a GET.
    #[schema(required)]
    csrf_token: Option<String>,
}

impl From<Actor> for Identity {
    fn from(Actor { name, role, credential, .. }: Actor) -> Self {
        let (expires, csrf_token) = match credential {
            Credential::Local => (None, None),
            Credential::Token(token) => (Some(token.expires), None),
            Credential::Session(session) => (Some(session.expires), Some(session.csrf_token)),
        };
        Self { name, role, expires, csrf_token }
    }
}

/// Begins a session, records that as `action`, and answers with its cookies. It blocks.
pub(super) fn welcome(
    app: &App,
    peer: &Peer,
    user: User,
    action: &str,
) -> Result<Response, Problem> {
    let device = cookie::set_device(peer, &user, &secret::random()?);
    let (session, secret) = app.access.sessions.begin(user, Instant::now())?;
    let actor = Actor::in_session(session, Some(peer.address));
    app.audit(&actor, action, "");
    let cookies = AppendHeaders([cookie::set_session(peer, &secret), device]);
    Ok((cookies, Json(Identity::from(actor))).into_response())
}

fn too_many(wait: Duration) -> Response {
    let seconds = wait.as_secs() + 1;
    let detail = format!("too many wrong passwords: try again in {seconds} s");
    ([(RETRY_AFTER, seconds)], Problem::new(StatusCode::TOO_MANY_REQUESTS, detail)).into_response()
}

/// Say who is asking
#[utoipa::path(get, path = "/session", tag = "access",
    responses((status = OK, description = "The client", body = Identity)))]
async fn get_session(Viewer(actor): Viewer) -> Json<Identity> {
    Json(actor.into())
}

/// What a user signs in with.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    /// In any case.
    name: String,
    /// Theirs.
    #[schema(format = Password)]
    password: String,
}

/// Sign in
///
/// After too many wrong passwords the answer is 429, with `Retry-After`.
#[utoipa::path(post, path = "/session", tag = "access", request_body = SignIn,
    responses((status = OK, description = "The session's cookie is set", body = Identity)))]
async fn sign_in(
    State(app): State<Shared>,
    peer: Peer,
    headers: HeaderMap,
    Json(SignIn { name, password }): Json<SignIn>,
) -> Result<Response, Problem> {
    let strangers = vec![Key::name(name.trim()), Key::network(peer.address)];
    let user = app.blocking(move |app| Ok(app.store.user(name.trim())?)).await?;
    let device = user.as_ref().and_then(|user| cookie::device(&headers, user));
    let keys = device.map_or(strangers, |device| vec![Key::Proof(Hash::of(device))]);
    if let Err(wait) = app.access.throttle.admit(&keys, Instant::now()) {
        return Ok(too_many(wait));
    }
    let hash = user.as_ref().map(|it| it.password_hash.clone());
    let is_right = app.access.hasher.verify(password, hash).await?;
    app.blocking(move |app| match user {
        Some(user) if is_right => {
            app.access.throttle.forgive(&keys);
            welcome(app, &peer, user, "session.begin")
        }
        user => {
            // A name that nobody has may be a password in the wrong field.
            let detail = user.map_or("no such user".to_owned(), |it| format!("as {}", it.name));
            let (address, action) = (Some(peer.address.to_string()), "session.refuse".to_owned());
            app.record(Deed { address, action, detail, ..Deed::default() });
            Err(unknown("the name or the password is wrong"))
        }
    })
    .await
}

/// Sign out
#[utoipa::path(delete, path = "/session", tag = "access",
    responses((status = NO_CONTENT, description = "The session has ended")))]
async fn sign_out(
    State(app): State<Shared>,
    Viewer(actor): Viewer,
    peer: Peer,
) -> Result<Response, Problem> {
    app.blocking(move |app| {
        let Credential::Session(session) = &actor.credential else {
            return Err(Problem::conflict("a token has no session: delete the token instead"));
        };
        app.access.sessions.end(session.key);
        app.audit(&actor, "session.end", "");
        Ok((StatusCode::NO_CONTENT, [cookie::clear_session(&peer)]).into_response())
    })
    .await
}

/// A change of one's own password.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PasswordChange {
    /// The one to be replaced.
    #[schema(format = Password)]
    current_password: String,
    /// The new one.
    #[schema(format = Password, min_length = 12, max_length = 256)]
    password: String,
}

/// Change one's own password
///
/// All the user's sessions end, and a new one begins.
#[utoipa::path(put, path = "/session/password", tag = "access", request_body = PasswordChange,
    responses((status = OK, description = "The new session's cookie is set", body = Identity)))]
async fn change_password(
    State(app): State<Shared>,
    Viewer(actor): Viewer,
    peer: Peer,
    Json(change): Json<PasswordChange>,
) -> Result<Response, Problem> {
    let Credential::Session(session) = actor.credential else {
        return Err(Problem::conflict("a token has no password: sign in to change yours"));
    };
    let (user, access) = (session.user, &app.access);
    let keys = [Key::Proof(Hash::of(&user.name))];
    if let Err(wait) = access.throttle.admit(&keys, Instant::now()) {
        return Ok(too_many(wait));
    }
    if !access.hasher.verify(change.current_password, Some(user.password_hash.clone())).await? {
        return Err(Invalid::new("current_password", "it is wrong").into());
    }
    access.throttle.forgive(&keys);
    let hash = access.hasher.hash(change.password).await?;
    app.blocking(move |app| {
        let _turn = app.access.turn();
        if users::find(app, &user.name)? != user {
            return Err(unknown("the session has ended: sign in again"));
        }
        welcome(app, &peer, app.store.put_user(&user.name, user.role, &hash)?, "user.password")
    })
    .await
}
