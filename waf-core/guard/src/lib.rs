//! Enforces a site's plan around its rules: lists and rate limits.
//!
//! This crate must not know nginx, or how policies are stored.
