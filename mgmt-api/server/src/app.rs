//! What all routes and tasks share.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use serde::{Deserialize, Serialize};
use weir_config::Machine;
use weir_store::Store;

use crate::access::Access;
use crate::alarms::Alarms;
use crate::deploy::Deployer;
use crate::events::Events;
use crate::filter::Filter;
use crate::{Host, Problem};

/// What the API is told about its instance. Paths are absolute.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Setup {
    /// Where all that lasts is kept, and where the other services' status files are.
    pub state: PathBuf,
    /// Where configurations are staged.
    pub run_dir: PathBuf,
    /// The machine's folder for ACME challenges, as this process reaches it.
    pub challenge_dir: PathBuf,
    /// The rings through which workers report.
    pub reports: PathBuf,
    /// The most workers that those have room for.
    pub most_workers: u16,
    /// Where the API listens.
    pub admin: SocketAddr,
    /// The socket of the packet filter's loader, if there is one.
    pub filter: Option<PathBuf>,
    /// On the appliance, the socket of its privileged helper.
    pub helper: Option<PathBuf>,
    /// Whether rules from the API may use the machine's files and programs.
    pub trusts_rules: bool,
    /// What rendering needs.
    pub machine: Machine,
}

impl Setup {
    /// The permissions of a file that the rules need. The appliance's services are other users.
    pub(crate) fn mode_of_rules(&self) -> u32 {
        if self.helper.is_some() { 0o644 } else { 0o600 }
    }
}

pub type Shared = Arc<App>;

pub struct App {
    pub setup: Setup,
    pub host: Arc<dyn Host>,
    pub store: Arc<Store>,
    pub deployer: Deployer,
    pub alarms: Alarms,
    pub access: Access,
    pub events: Events,
    pub filter: Filter,
}

impl App {
    pub fn open(setup: Setup, host: Arc<dyn Host>) -> Result<Self, Problem> {
        let store = Arc::new(Store::open(&setup.state)?);
        Ok(Self {
            deployer: Deployer::open(setup.clone(), store.clone(), host.clone())?,
            access: Access::open(&setup.state, &store)?,
            alarms: Alarms::default(),
            events: Events::open(&setup.state),
            filter: Filter::open(&setup, &store)?,
            setup,
            host,
            store,
        })
    }

    /// Runs `work` on a thread of this name. If that fails, it leaves an alarm of the name, and the
    /// rest of the API running.
    pub fn spawn(self: &Shared, name: &str, work: impl FnOnce(Shared) + Send + 'static) {
        let (app, subject) = (self.clone(), name.to_owned());
        let guarded = move || {
            if catch_unwind(AssertUnwindSafe(|| work(app.clone()))).is_err() {
                app.alarms.raise(&subject, "it has failed: restart Weir");
            }
        };
        if let Err(error) = thread::Builder::new().name(name.to_owned()).spawn(guarded) {
            self.alarms.raise(name, format!("it cannot start: {error}"));
        }
    }

    /// Runs `work` where it may block. It runs to its end even if the client goes away.
    pub async fn blocking<T: Send + 'static>(
        self: &Shared,
        work: impl FnOnce(&Shared) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app)).await.map_err(Problem::internal)?
    }
}
