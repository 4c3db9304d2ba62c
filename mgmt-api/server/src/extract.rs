//! axum's extractors, with a [`Problem`] for whatever they refuse.

use std::fs::File;
use std::io::Seek;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;

use crate::Problem;

/// The most bytes of a body, unless its route allows more.
pub const LARGEST_DOCUMENT: usize = 16 << 20;

/// A body in JSON, either way.
pub struct Json<T>(pub T);
/// The query string.
pub struct Query<T>(pub T);
/// The parameters in the path.
pub struct Path<T>(pub T);
/// A body as it came.
pub struct Raw(pub Bytes);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let found = axum::Json::from_request(request, state).await;
        found.map(|it| Self(it.0)).map_err(|it| Problem::new(it.status(), it.body_text()))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let found = axum::extract::Query::from_request_parts(parts, state).await;
        found.map(|it| Self(it.0)).map_err(|it| {
            let detail =
                it.body_text().replace("Failed to deserialize query string: ", "the parameter ");
            Problem::new(it.status(), detail)
        })
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let found = axum::extract::Path::from_request_parts(parts, state).await;
        found.map(|it| Self(it.0)).map_err(|it| Problem::new(it.status(), it.body_text()))
    }
}

impl<S: Send + Sync> FromRequest<S> for Raw {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let found = Bytes::from_request(request, state).await;
        found.map(Self).map_err(|it| Problem::new(it.status(), it.body_text()))
    }
}

/// Stands for bytes in the OpenAPI document.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(#[expect(dead_code, reason = "only its schema is used")] Vec<u8>);

/// A body of any length, in a file without a name in `folder`.
pub async fn spool(body: Body, folder: &std::path::Path) -> Result<File, Problem> {
    let mut file = tokio::fs::File::from(tempfile::tempfile_in(folder)?);
    let mut pieces = body.into_data_stream();
    while let Some(piece) = pieces.next().await {
        file.write_all(&piece.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error))?)
            .await?;
    }
    file.flush().await?;
    let mut file = file.into_std().await;
    file.rewind()?;
    Ok(file)
}
