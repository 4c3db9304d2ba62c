//! The shared memory and the services with which an instance learns.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Context;
use weir_config::{Exchange, Learner};
use weir_exchange::{Archive, Area, Rings};
use weir_loader::{EngineKind, Options, Source};
use weir_server::Manifest;

use super::folders::Folders;
use super::run_dir::replace;
use super::service::Service;
use crate::job::{self, Job};

const TMPFS: &str = "/dev/shm";
const JOB: &str = "job.json";

/// When dropped, stops the services and then removes what they have published.
pub struct Learning {
    learner: Option<Service>,
    verifier: Option<Service>,
    job: Job,
    job_file: PathBuf,
    /// None where they are the system's.
    own: Option<(Area, Rings)>,
    _archive: Archive,
}

impl Learning {
    /// Sets it all up. No service starts before there is something to [`follow`](Self::follow).
    pub fn prepare(most_workers: usize, folders: &Folders) -> anyhow::Result<Self> {
        let workers = job::workers_user()?;
        let area = Area::create(Path::new(TMPFS), workers).context(TMPFS)?;
        // During a reload, the old workers run beside the new.
        let rings = Rings::create(2 * most_workers).context("the rings")?;
        let archive = Archive::create().context("the archive")?;
        let job = Job {
            settings: Learner::default(),
            sites: BTreeMap::new(),
            state_dir: folders.state.clone(),
            rings: rings.path()?,
            archive: archive.path()?,
            folders: area.folders(),
            workers,
        };
        Ok(Self {
            own: Some((area, rings)),
            ..Self::of(job, folders.run.path().join(JOB), archive)
        })
    }

    /// With rings and folders that are there already.
    pub fn of(job: Job, job_file: PathBuf, archive: Archive) -> Self {
        Self { learner: None, verifier: None, job, job_file, own: None, _archive: archive }
    }

    /// Where the workers find it.
    pub fn exchange(&self) -> Exchange {
        Exchange { rings: self.job.rings.clone(), snapshots: self.job.folders.shared.clone() }
    }

    pub fn job_file(&self) -> &Path {
        &self.job_file
    }

    /// Gives the services the sites that are served. The learner keeps what it has learned unless
    /// that is of no use to them.
    pub fn follow(&mut self, served: &Manifest, run_dir: &Path) -> anyhow::Result<()> {
        let essence = |sites: &BTreeMap<String, Source>| -> Vec<_> {
            sites.iter().map(|(name, source)| (name.clone(), essence(source, run_dir))).collect()
        };
        let is_same = self.job.settings == served.learner
            && essence(&self.job.sites) == essence(&served.sites);
        let is_very_same = is_same && self.job.sites == served.sites;
        (self.job.settings, self.job.sites) = (served.learner.clone(), served.sites.clone());
        replace(&self.job_file, &serde_json::to_vec(&self.job)?)
            .with_context(|| format!("cannot write {}", self.job_file.display()))?;

        if !is_same {
            return self.replace_services();
        }
        self.verifier.iter_mut().filter(|_| !is_very_same).for_each(Service::restart);
        self.learner.iter_mut().chain(&mut self.verifier).for_each(Service::hurry);
        Ok(())
    }

    fn replace_services(&mut self) -> anyhow::Result<()> {
        (self.learner, self.verifier) = (None, None);
        if self.job.sites.values().all(|source| source.kind == EngineKind::Modsecurity) {
            return Ok(());
        }
        let service = |name, input| Service::new(name, &self.job_file, input, &self.job.state_dir);
        if self.job.settings.verifier_percent == 0 {
            self.learner = Some(service("learner", Stdio::null())?);
        } else {
            let ends = <[_; 2]>::from(UnixDatagram::pair()?);
            let [feed, samples] = ends.map(|end| OwnedFd::from(end).into());
            self.learner = Some(service("learner", feed)?);
            self.verifier = Some(service("verifier", samples)?);
        }
        Ok(())
    }

    /// Puts back whatever has been deleted or has ended.
    pub fn tend(&mut self) {
        self.own.iter_mut().for_each(|(area, _)| area.mend());
        self.learner.iter_mut().chain(&mut self.verifier).for_each(Service::tend);
    }

    pub fn services(&self) -> impl Iterator<Item = &Service> {
        self.learner.iter().chain(&self.verifier)
    }
}

/// `source` without what the learner's results do not depend on: the exclusions, the attack
/// score, and the folder of a rendered rule file, whose name tells its content.
fn essence(source: &Source, run_dir: &Path) -> Source {
    let name = source.file.file_name().filter(|_| source.file.starts_with(run_dir));
    Source {
        kind: source.kind,
        file: name.map_or_else(|| source.file.clone(), PathBuf::from),
        options: Options {
            exclusions: Vec::new(),
            scoring: Default::default(),
            ..source.options.clone()
        },
    }
}
