//! Errors, as RFC 9457 problem documents.

use std::fmt::{self, Display};
use std::io;

use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_config::Invalid;

pub const PROBLEM_JSON: &str = "application/problem+json";

/// Why a request was not carried out (RFC 9457).
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    pub r#type: String,
    /// The status in words.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// The cause, in words for the operator.
    pub detail: String,
    /// The field that is at fault, if one is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<Box<Invalid>>,
}

impl Problem {
    /// With any status.
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self {
            r#type: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            detail: detail.to_string(),
            invalid: None,
        }
    }

    pub(crate) fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(crate) fn no_policy(name: &str) -> Self {
        Self::not_found(format!("there is no policy {name}"))
    }

    /// For a request that the present state does not allow.
    pub(crate) fn conflict(detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    /// For content that is well formed, and cannot be used.
    pub(crate) fn unusable(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    /// For a fault of Weir's or of the machine's.
    pub(crate) fn internal(detail: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }

    fn of_storage(is_full: bool, cause: impl Display) -> Self {
        match is_full {
            true => {
                Self::new(StatusCode::INSUFFICIENT_STORAGE, format!("the disk is full: {cause}"))
            }
            false => Self::internal(cause),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        let problem = Self::unusable(&invalid);
        Self { invalid: Some(Box::new(invalid)), ..problem }
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        Self::of_storage(matches!(error.kind(), StorageFull | QuotaExceeded), error)
    }
}

impl From<weir_store::Error> for Problem {
    fn from(error: weir_store::Error) -> Self {
        Self::of_storage(error.is_full(), error)
    }
}

impl From<weir_rule_sets::Error> for Problem {
    fn from(error: weir_rule_sets::Error) -> Self {
        match error {
            weir_rule_sets::Error::Io(error) => error.into(),
            other => Self::unusable(other),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(CONTENT_TYPE, PROBLEM_JSON)], axum::Json(self)).into_response()
    }
}

pub async fn no_method(method: Method) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"))
}
