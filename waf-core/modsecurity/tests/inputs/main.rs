//! The core's variables against the real library's, on generated and mutated exchanges.
//!
//! Each case comes from its own seed. `WEIR_CASES` sets how many a test runs.

mod head;
mod json;
mod limits;
mod multipart;
mod random;
mod twins;
mod xml;
