//! Finds out who makes a request.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use weir_store::{Role, Token};

use super::cookie;
use super::secret::Hash;
use super::sessions::Session;
use crate::listener::Peer;
use crate::{App, Problem, Shared};

/// In a session, each request that may change something has the session's CSRF token here.
pub const CSRF_HEADER: &str = "X-CSRF-Token";
/// The names of those who are no users.
pub(super) const LOCAL: &str = "local";
pub(super) const WEIR: &str = "weir";

const LAST_USE_PRECISION: SignedDuration = SignedDuration::from_mins(5);
const STREAM_CHECK: Duration = Duration::from_secs(2);

/// Whoever makes a request, or Weir itself.
#[derive(Clone)]
pub struct Actor {
    pub name: String,
    pub role: Role,
    pub(super) credential: Credential,
    pub(super) address: Option<IpAddr>,
}

#[derive(Clone)]
pub(super) enum Credential {
    /// The state folder is theirs.
    Local,
    Token(Token),
    Session(Session),
}

impl Actor {
    /// For what happens by itself.
    pub fn weir() -> Self {
        Self::local(WEIR)
    }

    fn local(name: &str) -> Self {
        let (name, credential) = (name.to_owned(), Credential::Local);
        Self { name, role: Role::Admin, credential, address: None }
    }

    pub(super) fn in_session(session: Session, address: Option<IpAddr>) -> Self {
        let (name, role) = (session.user.name.clone(), session.user.role);
        Self { name, role, credential: Credential::Session(session), address }
    }

    /// The user that it is or acts for.
    pub(super) fn user(&self) -> Option<&str> {
        match &self.credential {
            Credential::Local => None,
            Credential::Token(token) => token.owner.as_deref(),
            Credential::Session(session) => Some(&session.user.name),
        }
    }
}

/// The secret that a request presents.
#[derive(Clone, Copy)]
enum Claim {
    Bearer(Hash),
    Cookie(Hash),
}

impl Claim {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let authorization = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        match authorization.and_then(|it| it.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                Some(Self::Bearer(Hash::of(token.trim())))
            }
            _ => cookie::find(headers, cookie::SESSION).map(|it| Self::Cookie(Hash::of(it))),
        }
    }

    async fn check(self, app: &Shared) -> Result<Actor, Problem> {
        match self {
            Self::Bearer(hash) if hash == app.access.admin_token => Ok(Actor::local(LOCAL)),
            Self::Bearer(hash) => app.blocking(move |app| check_token(app, hash)).await,
            Self::Cookie(hash) => app.blocking(move |app| check_session(app, hash)).await,
        }
    }
}

pub(super) fn unknown(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}

pub(super) fn forbidden(detail: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, detail)
}

fn check_token(app: &App, hash: Hash) -> Result<Actor, Problem> {
    let token = app.store.token(&hash.0)?.ok_or_else(|| unknown("the token is not known"))?;
    let now = Timestamp::now();
    if token.expires <= now {
        return Err(unknown(&format!("the token expired at {:.0}", token.expires)));
    }
    if token.last_used.is_none_or(|it| now.duration_since(it) > LAST_USE_PRECISION) {
        // A full disk must not lock out whoever comes to mend it.
        let _ = app.store.touch_token(token.id);
    }
    let name = token.owner.clone().unwrap_or_else(|| LOCAL.to_owned());
    Ok(Actor { name, role: token.role, credential: Credential::Token(token), address: None })
}

/// A session lasts only while its user is as they were when they gave their password.
fn check_session(app: &App, hash: Hash) -> Result<Actor, Problem> {
    match app.access.sessions.find(hash, Instant::now()) {
        Some(session) if app.store.user(&session.user.name)?.as_ref() == Some(&session.user) => {
            Ok(Actor::in_session(session, None))
        }
        _ => Err(unknown("the session has ended: sign in again")),
    }
}

async fn authorise(parts: &mut Parts, app: &Shared, least: Role) -> Result<Actor, Problem> {
    let peer = Peer::from_request_parts(parts, app).await?;
    let claim = Claim::of(&parts.headers).ok_or_else(|| unknown("sign in, or give a bearer token"));
    let actor = Actor { address: Some(peer.address), ..claim?.check(app).await? };
    if let Credential::Session(session) = &actor.credential {
        let given = parts.headers.get(CSRF_HEADER).and_then(|it| it.to_str().ok());
        if !parts.method.is_safe() && given.map(Hash::of) != Some(Hash::of(&session.csrf_token)) {
            return Err(forbidden(format!("{CSRF_HEADER} must hold the session's csrf_token")));
        }
        app.access.sessions.touch(session.key, Instant::now());
    }
    peer.set_known();
    if actor.role < least {
        return Err(forbidden(format!("this takes the role {least}, and yours is {}", actor.role)));
    }
    Ok(actor)
}

macro_rules! extractor {
    ($($role:ident),*) => {$(
        /// An actor who has at least this role.
        pub struct $role(pub Actor);

        impl FromRequestParts<Shared> for $role {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self, Problem> {
                authorise(parts, app, Role::$role).await.map(Self)
            }
        }
    )*};
}
extractor!(Viewer, Operator, Admin);

/// Ends a stream of events once the credential that opened it is no longer good.
pub async fn end_streams(State(app): State<Shared>, request: Request, next: Next) -> Response {
    let claim = Claim::of(request.headers());
    let response = next.run(request).await;
    let is_stream =
        response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "text/event-stream");
    let Some(claim) = claim.filter(|_| is_stream) else { return response };
    let lapse = async move {
        while claim.check(&app).await.is_ok() {
            tokio::time::sleep(STREAM_CHECK).await;
        }
    };
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(lapse)))
}
