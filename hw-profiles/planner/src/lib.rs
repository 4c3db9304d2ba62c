//! Plans the use of a machine from a hardware profile: its processors, queues, huge pages and sysctls.
//!
//! This crate changes nothing, and must not know how a plan is applied.

mod cpus;
mod detect;
mod plan;
mod profile;
mod topology;

pub use cpus::Cpus;
pub use plan::{HugePages, Plan};
pub use profile::{AUTO, Backend, Profile};
pub use topology::{Instructions, Node, Port, Topology};

/// What is wrong with a profile or with the description of a machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    fn unless(holds: bool, problem: impl ToString) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self(problem.to_string())) }
    }
}

impl From<toml::de::Error> for Invalid {
    fn from(error: toml::de::Error) -> Self {
        Self(error.to_string().trim_end().to_owned())
    }
}
