//! The operators.

pub mod addresses;
pub mod checksum;
pub mod encoding;
pub mod geo;
pub mod injection;
pub mod phrases;
pub mod rbl;
