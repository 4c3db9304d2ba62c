//! Reads a filter, and a route's own parameters, from one query string.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use serde::de::DeserializeOwned;
use utoipa::IntoParams;
use weir_events::Filter;

use crate::Problem;

/// A name that neither part knows is refused, since a misspelt condition would find too much.
pub struct Filtered<T>(pub Filter, pub T);

impl<T: DeserializeOwned + IntoParams, S: Sync> FromRequestParts<S> for Filtered<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let own = T::into_params(|| None);
        let is_own =
            |pair: &&str| own.iter().any(|it| pair.split('=').next() == Some(it.name.as_str()));
        let (own, filter) = parts.uri.query().unwrap_or_default().split('&').partition(is_own);
        Ok(Self(parse(filter)?, parse(own)?))
    }
}

fn parse<T: DeserializeOwned>(pairs: Vec<&str>) -> Result<T, Problem> {
    let refusal = |cause: String| Problem::new(StatusCode::BAD_REQUEST, cause);
    let uri =
        Uri::try_from(format!("/?{}", pairs.join("&"))).map_err(|it| refusal(it.to_string()))?;
    axum::extract::Query::try_from_uri(&uri).map(|it| it.0).map_err(|it| refusal(it.body_text()))
}
