//! What the management API keeps, in SQLite.
//!
//! This crate must not know HTTP, or how a configuration is served.
