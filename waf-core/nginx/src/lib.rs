//! The nginx dynamic module. The C half, in `module/`, moves a request through nginx; this half
//! inspects it.
//!
//! This crate must not know about the configuration document or its users.

mod coding;
#[cfg(not(test))]
mod exports;
mod ffi;
mod grpc;
mod inspection;
mod learning;
mod log_line;
mod outbox;
mod parameters;
mod site;

// The `faulty` example puts its own in this place.
use weir_loader::load;
