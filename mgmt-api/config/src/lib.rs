//! The typed configuration, its validation, and the `nginx.conf` that it becomes.
//!
//! This crate does no I/O, and must not know how rules are matched or how nginx is started.

mod diff;
mod document;
mod folder;
mod invalid;
mod machine;
mod model;
mod nginx;
mod origin;
mod plan;
mod rendered;
mod scoring;
mod seclang;
mod validate;

pub use diff::{Change, Diff, diff};
pub use document::Format;
pub use invalid::Invalid;
pub use machine::{Exchange, KeyPair, Machine, Resources, RuleFiles};
pub use model::*;
pub use origin::{InvalidOrigin, Origin};
pub use rendered::{NGINX_CONF, Rendered, render};
pub use seclang::ndjson::NDJSON_RULES;
