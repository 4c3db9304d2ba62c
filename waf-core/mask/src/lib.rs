//! Takes the secrets out of requests, in two ways. A [`Masker`] makes text for people to read.
//! [`in_place`] keeps a request fit to be replayed, and masks on any suspicion.
//!
//! This crate must not know where a request comes from, or where the result goes.

mod decoded;
mod fields;
pub mod in_place;
mod masker;
mod names;
mod request;
mod shown;

pub use masker::Masker;
pub use request::{Excerpt, Request};
pub use shown::{MASK, Shown, visible};
