//! The section that measures whole proxies: one worker each, in front of the same origin.
//! Weir learns first, from other requests than those that it is measured on.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use weir_loader::EngineKind;

use crate::learning::server::{SHORT_WINDOW, teach};
use crate::race::{Contender, Pace, race};
use crate::server::{Server, free_address};
use crate::{Setup, engine, nginx};

/// Weir's state folder, in that of its server.
const STATE: &str = "state";

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let origin = nginx::origin()?;
    let contender = |name: &str, pace, server: Server| Contender {
        name: name.to_owned(),
        pace,
        subject: Box::new(server),
    };
    for policy in setup.policies {
        let rules = policy.path()?;
        let mut contenders = vec![
            contender(
                "nginx + ModSecurity",
                Pace::Slow,
                nginx::modsecurity(origin.address, &rules)?,
            ),
            contender("nginx, no WAF", Pace::Fast, nginx::bare(origin.address)?),
        ];
        for &kind in &setup.engines {
            let mut server = weir(origin.address, |_, command| {
                command.arg(format!("--engine={kind}")).arg("--rules").arg(&rules);
                Ok(())
            })?;
            if kind != EngineKind::Modsecurity {
                let state = state(&server);
                teach(&mut server, &state, &setup.lesson)?;
            }
            contenders.push(contender(&format!("Weir, {kind}"), engine::pace(kind), server));
        }
        let title = format!("One nginx worker: {policy}, traffic.py");
        race(&title, &mut contenders, &setup.synthetic)?;
    }
    Ok(())
}

/// Starts the `weir` that was built beside this program. `prepare` gets its state folder, which is
/// not there yet, and its command.
pub fn weir(
    origin: SocketAddr,
    prepare: impl FnOnce(&Path, &mut Command) -> anyhow::Result<()>,
) -> anyhow::Result<Server> {
    Server::start(|address, folder| {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("weir"));
        command.args(["run", "--workers=1", SHORT_WINDOW]);
        command.args([format!("--listen={address}"), format!("--upstream=http://{origin}")]);
        command.arg(format!("--admin={}", free_address()?));
        prepare(&folder.join(STATE), command.arg("--state").arg(folder.join(STATE)))?;
        Ok(command)
    })
}

/// The state folder of such a server.
pub fn state(server: &Server) -> PathBuf {
    server.folder.path().join(STATE)
}
