//! The typed configuration, its validation, and the `nginx.conf` that it becomes.
//!
//! This crate does no I/O, and must not know how rules are matched or how nginx is started.

mod model;
mod nginx_conf;
mod origin;

pub use model::{Config, Invalid, Policy, Rules, Site};
pub use nginx_conf::{Exchange, Machine, render};
pub use origin::{InvalidOrigin, Origin};

/// The SecLang of [`Rules::Default`]: Debian's CRS, blocking, with the settings that it needs.
pub const DEFAULT_RULES: &str = include_str!("default-rules.conf");
