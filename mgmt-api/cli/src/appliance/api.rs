//! The API's service, whose [`Host`] is the other services.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Context;
use jiff::Timestamp;
use weir_server::{ADMIN_CERTIFICATE, CURRENT, Host, HostStatus, ProcessStatus};
use weir_system::{Call, Layout, Unit, notify, paths, rpc};

use super::{learner, nginx};
use crate::run;

const PROBE_INTERVAL: Duration = Duration::from_secs(10);
const FIRST_PROBE_INTERVAL: Duration = Duration::from_millis(250);

pub fn main(layout: &Layout) -> anyhow::Result<()> {
    let setup = super::setup(layout)?;
    let listener = TcpListener::bind(setup.admin)
        .with_context(|| format!("cannot listen on {}", setup.admin))?;
    thread::spawn(report_to_systemd);
    crate::api::serve(setup, Arc::new(Services { since: layout.booted }), listener)
}

/// The API is up for as long as it answers.
fn report_to_systemd() {
    let answers = || {
        let certificate = fs::read_to_string(Path::new(paths::STATE).join(ADMIN_CERTIFICATE));
        certificate.is_ok_and(|it| super::local_api("", &it).get("/setup").is_ok())
    };
    while !answers() {
        thread::sleep(FIRST_PROBE_INTERVAL);
    }
    notify::ready();
    loop {
        thread::sleep(PROBE_INTERVAL);
        answers().then(notify::alive);
    }
}

struct Services {
    since: Timestamp,
}

impl Host for Services {
    fn test(&self, folder: &Path) -> Result<(), String> {
        rpc::call(paths::NGINX_SOCKET, &nginx::Call::Test(folder.to_owned()))
    }

    fn activate(&self, folder: &Path) -> Result<(), String> {
        let stage = Path::new(paths::STAGE);
        let before = fs::read_link(stage.join(CURRENT)).map_err(|error| error.to_string())?;
        let point_to = |folder| run::point_to(stage, folder).map_err(|error| error.to_string());
        point_to(folder)?;
        rpc::call(paths::NGINX_SOCKET, &nginx::Call::Reload)
            .or_else(|cause| point_to(&before).and(Err(cause)))
    }

    fn preview(&self, question: String) -> Result<String, String> {
        rpc::call(paths::LEARNER_SOCKET, &learner::Call::Preview(question))
    }

    fn status(&self) -> Result<HostStatus, String> {
        // A helper that does not answer has its alarm.
        let units: BTreeMap<String, Unit> =
            rpc::call(paths::HELPER_SOCKET, &Call::Services).unwrap_or_default();
        let of_unit = |name: &str| {
            let &Unit { id, failures, .. } = units.get(name)?;
            Some((name.to_owned(), ProcessStatus { id, failures }))
        };
        let learning = rpc::call(paths::LEARNER_SOCKET, &learner::Call::Processes);
        let mut processes: BTreeMap<_, _> =
            learning.unwrap_or_else(|_| of_unit("learner").into_iter().collect());
        processes.extend(["api", "filter", "nginx"].into_iter().filter_map(of_unit));
        Ok(HostStatus { since: self.since, processes })
    }
}
