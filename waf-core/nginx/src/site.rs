//! A server's rules, and the inspections that a worker keeps ready for it.

use std::io::{self, Write};
use std::sync::Arc;

use weir_engine::Engine;
use weir_guard::Plan;

use crate::grpc::Services;
use crate::inspection::Inspection;
use crate::learning::Link;
use crate::parameters::{Parameters, path};

/// The most inspections kept for later requests, which bounds what a burst leaves behind.
const MAX_IDLE: usize = 512;

/// Made in the master process. Each worker gets its own copy by `fork`, and with it shares the
/// memory of the compiled rules.
pub struct Site {
    engine: Arc<dyn Engine>,
    #[expect(clippy::vec_box, reason = "nginx holds an inspection by its address")]
    idle: Vec<Box<Inspection>>,
    pub grpc: Services,
    /// None for a site that does not learn.
    pub link: Option<Link>,
}

impl Site {
    /// Loads `weir_rules FILE [NAME=VALUE]...`.
    pub fn open(file: &[u8], parameters: &[&[u8]]) -> Result<Self, String> {
        let Parameters { kind, mut options, name, plan, rings, snapshots, .. } =
            Parameters::parse(parameters)?;
        if let Some(plan) = plan {
            options.exclusions = Plan::read(&plan).map_err(|error| error.to_string())?.exclusions;
        }
        let loaded = crate::load(kind, &path(file), &options).map_err(|error| error.to_string())?;
        let link = match (name, rings, snapshots) {
            (Some(name), Some(rings), Some(snapshots)) => loaded.engine.pupil().and_then(|pupil| {
                // A site must be served even if it cannot learn. Standard error is the error log.
                let report = |error: &_| _ = writeln!(io::stderr(), "weir: no learning: {error}");
                Link::open(pupil, name, loaded.digest, &rings, &snapshots).inspect_err(report).ok()
            }),
            _ => None,
        };
        Ok(Self { engine: loaded.engine, idle: Vec::new(), grpc: Services::default(), link })
    }

    /// An inspection for a new request.
    pub fn begin(&mut self) -> Box<Inspection> {
        let transaction = || match &self.link {
            Some(link) => link.record(self.engine.transaction()),
            None => self.engine.transaction(),
        };
        self.idle.pop().unwrap_or_else(|| Box::new(Inspection::new(transaction)))
    }

    /// Takes back an inspection, at whatever stage.
    pub fn release(&mut self, mut inspection: Box<Inspection>) {
        if self.idle.len() < MAX_IDLE && inspection.recycle() {
            self.idle.push(inspection);
        }
    }
}
