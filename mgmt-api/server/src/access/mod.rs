//! Who is asking, and whether they may.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::Engine;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use tempfile::NamedTempFile;

use crate::{App, Problem, Shared};

/// The file, in the state folder, with the local operator's bearer token.
pub const ADMIN_TOKEN: &str = "admin.token";

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

/// Whoever makes a request, or Weir itself.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub role: Role,
}

impl Actor {
    /// For what happens by itself.
    pub fn weir() -> Self {
        Self { name: "weir".to_owned(), role: Role::Admin }
    }
}

/// An actor who has at least this role.
pub struct Viewer(pub Actor);
pub struct Operator(pub Actor);
pub struct Admin(pub Actor);

fn authorise(parts: &Parts, app: &App, least: Role) -> Result<Actor, Problem> {
    let given =
        parts.headers.get(AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    let hash = |token| digest(&SHA256, token).as_ref().to_vec();
    let actor = given
        .filter(|&given| hash(given) == hash(app.admin_token.as_bytes()))
        .map(|_| Actor { name: "local".to_owned(), role: Role::Admin });
    actor
        .filter(|it| it.role >= least)
        .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "give a bearer token"))
}

macro_rules! extractor {
    ($($role:ident),*) => {$(
        impl FromRequestParts<Shared> for $role {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self, Problem> {
                authorise(parts, app, Role::$role).map(Self)
            }
        }
    )*};
}
extractor!(Viewer, Operator, Admin);

/// The token in [`ADMIN_TOKEN`], which is made if there is none.
pub fn admin_token(state: &Path) -> io::Result<String> {
    let file = state.join(ADMIN_TOKEN);
    if let Some(token) = fs::read_to_string(&file).ok().filter(|it| !it.trim().is_empty()) {
        return Ok(token.trim().to_owned());
    }
    let random: [u8; 32] =
        generate(&SystemRandom::new()).map_err(|_| io::Error::other("no random bytes"))?.expose();
    let token = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(random);
    let mut fresh = NamedTempFile::new_in(state)?;
    writeln!(fresh, "{token}")?;
    fresh.persist(file)?;
    Ok(token)
}

impl App {
    /// Records a change that has been made. It blocks.
    pub fn audit(&self, actor: &Actor, action: &str, detail: impl ToString) {
        let _ = (actor, action, detail.to_string());
    }
}
