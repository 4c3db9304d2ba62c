//! The record of an event, its masking, and its export.
//!
//! This crate must not know how events are stored or served.
