//! The nginx dynamic module. The C half, in `module/`, moves a request through nginx; this half
//! inspects it.
//!
//! This crate must not know about the configuration document or its users.

mod allowance;
mod answer;
mod coding;
#[cfg(not(test))]
mod exports;
mod ffi;
mod finding;
mod grpc;
mod inspection;
mod learning;
mod ledger;
mod log_line;
mod objection;
mod outbox;
mod parameters;
mod reports;
mod shared;
mod site;
mod worker;

// The `faulty` example puts its own in this place.
use weir_loader::load;
