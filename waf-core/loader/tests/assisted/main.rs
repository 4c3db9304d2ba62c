//! The assisted engine, and the choice of it, against the real library.

mod bodies;
mod collections;
mod features;
mod rule_files;
mod site;
mod skipping;
