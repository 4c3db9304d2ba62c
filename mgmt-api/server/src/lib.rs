//! The management API.
//!
//! This crate must not know how rules are matched, or how nginx is started.
