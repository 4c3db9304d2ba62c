//! Manages API tokens. Everyone has their own, and an admin has all.

use axum::extract::State;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Invalid;
use weir_store::{NewToken, Role, Token};

use super::actor::{Actor, Credential, LOCAL, Viewer, forbidden};
use super::secret::{self, Hash};
use super::users;
use crate::extract::{Json, Path};
use crate::{App, Problem, Shared};

/// Lets a scanner for leaked secrets know one.
const PREFIX: &str = "weir_";
const USUAL_LIFETIME: SignedDuration = SignedDuration::from_hours(90 * 24);
const LONGEST_LIFETIME: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);
const LONGEST_NAME: usize = 100;
const MOST_PER_OWNER: usize = 100;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_tokens, add_token)).routes(routes!(remove_token))
}

/// Those that `actor` may see and remove. The local operator's are not each other's.
fn tokens_of(app: &App, actor: &Actor) -> Result<Vec<Token>, Problem> {
    let is_own = |token: &Token| token.owner.is_some() && token.owner.as_deref() == actor.user();
    let all = app.store.tokens()?.into_iter();
    Ok(all.filter(|it| actor.role == Role::Admin || is_own(it) && it.role <= actor.role).collect())
}

fn describe(Token { id, name, owner, role, .. }: &Token) -> String {
    format!("{id} ({name}) for {} as {role}", owner.as_deref().unwrap_or(LOCAL))
}

/// API tokens.
#[derive(Serialize, ToSchema)]
struct TokenList {
    /// Oldest first, with those that have expired.
    tokens: Vec<Token>,
}

/// List one's own tokens, or as an admin all
#[utoipa::path(get, path = "/tokens", tag = "access",
    responses((status = OK, description = "The tokens", body = TokenList)))]
async fn list_tokens(
    State(app): State<Shared>,
    Viewer(actor): Viewer,
) -> Result<Json<TokenList>, Problem> {
    app.blocking(move |app| Ok(Json(TokenList { tokens: tokens_of(app, &actor)? }))).await
}

/// A token to be made.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TokenOrder {
    /// What it is for.
    #[schema(min_length = 1, max_length = 100)]
    name: String,
    /// The user that it acts for. Only an admin may name another.
    owner: Option<String>,
    /// At most, and by default, the lower of its maker's and its owner's.
    role: Option<Role>,
    /// Within ten years; by default in 90 days. It never outlasts a token that makes it.
    #[schema(value_type = Option<String>, format = DateTime)]
    expires: Option<Timestamp>,
}

impl TokenOrder {
    fn expiry(&self, maker: &Actor) -> Result<Timestamp, Invalid> {
        let now = Timestamp::now();
        let asked = self.expires.unwrap_or(now + USUAL_LIFETIME);
        if asked <= now || asked > now + LONGEST_LIFETIME {
            return Err(Invalid::new("expires", "give a time within the next ten years"));
        }
        Ok(match &maker.credential {
            Credential::Token(token) => asked.min(token.expires),
            _ => asked,
        })
    }
}

/// A token that has just been made.
#[derive(Serialize, ToSchema)]
struct IssuedToken {
    /// What follows `Authorization: Bearer`. It is never shown again.
    secret: String,
    /// As it is listed.
    #[serde(flatten)]
    token: Token,
}

/// Make a token
#[utoipa::path(post, path = "/tokens", tag = "access", request_body = TokenOrder,
    responses((status = CREATED, description = "The token and its secret", body = IssuedToken)))]
async fn add_token(
    State(app): State<Shared>,
    Viewer(actor): Viewer,
    Json(order): Json<TokenOrder>,
) -> Result<(StatusCode, Json<IssuedToken>), Problem> {
    let issued = app.blocking(move |app| issue(app, &actor, &order)).await?;
    Ok((StatusCode::CREATED, Json(issued)))
}

fn issue(app: &App, actor: &Actor, order: &TokenOrder) -> Result<IssuedToken, Problem> {
    let name = order.name.trim();
    if !(1..=LONGEST_NAME).contains(&name.chars().count()) || name.contains(char::is_control) {
        let problem = format!("give one line of 1 to {LONGEST_NAME} characters");
        return Err(Invalid::new("name", problem).into());
    }
    let is_other = order.owner.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case(&actor.name));
    if is_other && actor.role < Role::Admin {
        return Err(forbidden("only an admin makes a token for another user"));
    }

    let _turn = app.access.turn();
    let owner = if is_other { order.owner.as_deref() } else { actor.user() };
    let owner = owner.map(|name| users::find(app, name)).transpose()?;
    let highest = owner.as_ref().map_or(actor.role, |it| it.role.min(actor.role));
    let (owner, role) = (owner.map(|it| it.name), order.role.unwrap_or(highest));
    if role > highest {
        return Err(forbidden(format!("this token can have the role {highest} at most")));
    }
    if app.store.tokens()?.iter().filter(|it| it.owner == owner).count() >= MOST_PER_OWNER {
        return Err(Problem::conflict(format!("its owner has {MOST_PER_OWNER}: remove one first")));
    }

    let secret = format!("{PREFIX}{}", secret::random()?);
    let (owner, expires, hash) = (owner.as_deref(), order.expiry(actor)?, &Hash::of(&secret).0);
    let token = app.store.add_token(&NewToken { name, owner, role, expires, hash })?;
    app.audit(actor, "token.add", describe(&token));
    Ok(IssuedToken { secret, token })
}

/// Remove a token
#[utoipa::path(delete, path = "/tokens/{id}", tag = "access", params(("id" = u32, Path)),
    responses((status = NO_CONTENT, description = "It works no more")))]
async fn remove_token(
    State(app): State<Shared>,
    Viewer(actor): Viewer,
    Path(id): Path<u32>,
) -> Result<StatusCode, Problem> {
    app.blocking(move |app| {
        let _turn = app.access.turn();
        let token = tokens_of(app, &actor)?.into_iter().find(|it| it.id == id);
        let token = token.ok_or_else(|| Problem::not_found(format!("there is no token {id}")))?;
        app.store.remove_token(id)?;
        app.audit(&actor, "token.remove", describe(&token));
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
