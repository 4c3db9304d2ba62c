//! The shared memory and the services with which an instance learns.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Stdio;

use anyhow::Context;
use weir_config::{Config, Exchange, Machine};
use weir_exchange::{Archive, Area, Rings};
use weir_loader::Source;

use super::nginx;
use super::run_dir::RunDir;
use super::service::Service;
use crate::job::{self, Job};

const TMPFS: &str = "/dev/shm";

/// When dropped, stops the services and then removes what they have published.
pub struct Learning {
    services: Vec<Service>,
    area: Area,
    _rings: Rings,
    _archive: Archive,
}

impl Learning {
    /// Sets it all up, and tells `machine` where it is. No service starts yet.
    pub fn prepare(
        config: &Config,
        machine: &mut Machine,
        sites: BTreeMap<String, Source>,
        run_dir: &RunDir,
    ) -> anyhow::Result<Self> {
        let workers = job::workers_user()?;
        let area = Area::create(Path::new(TMPFS), workers).context(TMPFS)?;
        // During a reload, the old workers run beside the new.
        let count = config.workers.map_or_else(nginx::default_workers, |count| count.get().into());
        let rings = Rings::create(2 * count).context("the rings")?;
        let archive = Archive::create().context("the archive")?;

        let (settings, folders) = (config.learner.clone(), area.folders());
        let job = Job {
            settings,
            sites,
            state_dir: machine.state_dir.clone(),
            rings: rings.path()?,
            archive: archive.path()?,
            folders,
            workers,
        };
        let file = run_dir.write("job.json", &serde_json::to_string(&job)?)?;
        let service = |name, input| Service::new(name, &file, input, &machine.state_dir);
        let services = if job.settings.verifier_percent == 0 {
            vec![service("learner", Stdio::null())?]
        } else {
            let ends = <[_; 2]>::from(UnixDatagram::pair()?);
            let [feed, samples] = ends.map(|end| OwnedFd::from(end).into());
            vec![service("learner", feed)?, service("verifier", samples)?]
        };
        machine.exchange = Some(Exchange { rings: job.rings, snapshots: job.folders.shared });
        Ok(Self { services, area, _rings: rings, _archive: archive })
    }

    /// Puts back whatever has been deleted or has ended.
    pub fn tend(&mut self) {
        self.area.mend();
        self.services.iter_mut().for_each(Service::tend);
    }

    /// For when the rules have been found good.
    pub fn hurry(&mut self) {
        self.services.iter_mut().for_each(Service::hurry);
    }
}
