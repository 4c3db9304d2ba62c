//! A configuration in a request or a response, and the revision that a request is made from.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{ACCEPT, CONTENT_TYPE, ETAG, IF_MATCH, VARY};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use weir_config::{Config, Format};

use crate::Problem;
use crate::extract::Raw;

const TOML: &str = "application/toml";
const JSON: &str = "application/json";

/// A body that is a configuration, in TOML or JSON. The text tells which, because curl and others
/// label whatever they send a form.
pub struct Document(pub Config);

impl<S: Send + Sync> FromRequest<S> for Document {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Raw(bytes) = Raw::from_request(request, state).await?;
        let parse = move || Config::parse(&bytes, Format::guess(&bytes));
        Ok(Self(tokio::task::spawn_blocking(parse).await.map_err(Problem::internal)??))
    }
}

/// The configuration of a revision: in TOML if the request accepts that, else in JSON.
pub fn respond(request: &HeaderMap, revision: u32, config: &Config) -> Response {
    let accepted = request.get_all(ACCEPT).iter().filter_map(|it| it.to_str().ok());
    let (format, media_type) = match accepted.collect::<String>().contains(TOML) {
        true => (Format::Toml, TOML),
        false => (Format::Json, JSON),
    };
    ([(CONTENT_TYPE, media_type), (VARY, "Accept")], tag(revision), config.write(format))
        .into_response()
}

/// The header that names a revision, for a later [`IfMatch`].
pub fn tag(revision: u32) -> [(HeaderName, String); 1] {
    [(ETAG, format!("\"{revision}\""))]
}

/// The revision that must be in force, if the request names one.
pub struct IfMatch(pub Option<u32>);

impl<S: Send + Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let Some(value) = parts.headers.get(IF_MATCH).filter(|&it| it != "*") else {
            return Ok(Self(None));
        };
        // A proxy that compresses makes a tag weak.
        let tag = value.to_str().unwrap_or_default().trim_start_matches("W/").trim_matches('"');
        tag.parse().map(|number| Self(Some(number))).map_err(|_| {
            let detail = "If-Match takes the ETag of the configuration, such as \"7\"";
            Problem::new(StatusCode::PRECONDITION_FAILED, detail)
        })
    }
}
