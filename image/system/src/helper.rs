//! Takes the calls.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow};
use rustix::fs::OFlags;
use weir_system::rpc::{self, Answer, answer};
use weir_system::{Call, Credentials, Layout, LocalCall, SlotState, notify, paths};

use crate::interrupts::Placement;
use crate::tools::{SECRET, put, systemctl};
use crate::{OWN_STATE, configure, disks, health, reports, update};

const ROUND: Duration = Duration::from_secs(10);
/// Enough for the answer to reach a browser.
const FAREWELL: Duration = Duration::from_secs(1);

static CONFIGURING: Mutex<()> = Mutex::new(());
static WRITING: Mutex<()> = Mutex::new(());

pub fn serve() -> anyhow::Result<()> {
    // The group of each socket's folder says who may call.
    rpc::serve(paths::HELPER_SOCKET, 0o660, take)?;
    rpc::serve(paths::CONSOLE_SOCKET, 0o660, take_local)?;
    notify::ready();
    let mut placement = Placement::default();
    loop {
        notify::alive();
        Layout::read().iter().for_each(|layout| placement.renew(layout));
        thread::sleep(ROUND);
    }
}

fn take(call: Call, attachment: &mut dyn Read) -> Answer {
    match call {
        Call::Status => answer(health::status()),
        Call::Services => answer(health::services()),
        Call::Check(system) => {
            answer(Layout::read().map(|it| configure::check(&system, &it).err()))
        }
        Call::Configure(settings) => {
            let _turn = CONFIGURING.lock().unwrap_or_else(PoisonError::into_inner);
            answer(configure::configure(&settings))
        }
        Call::Update => answer(alone(|| update::install(attachment))),
        Call::Reports => answer(anyhow::Ok(reports::all())),
        Call::Reboot => answer(alone(|| shut_down("reboot.target"))),
        Call::PowerOff => answer(alone(|| shut_down("poweroff.target"))),
    }
}

fn take_local(call: LocalCall, attachment: &mut dyn Read) -> Answer {
    match call {
        LocalCall::Usual(call) => take(*call, attachment),
        LocalCall::Credentials => answer(credentials()),
        LocalCall::Disks => answer(disks::list()),
        LocalCall::Install(disk) => answer(alone(|| disks::install(&disk))),
        LocalCall::FactoryReset => answer(alone(|| {
            // An update that began the new store and then failed would leave none that this version reads.
            update::withdraw(|slot| slot.state == SlotState::Waiting)?;
            // The initrd finds it.
            put(Path::new(OWN_STATE).join("factory-reset"), "\n", SECRET)?;
            shut_down("reboot.target")
        })),
    }
}

fn alone<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let _turn =
        WRITING.try_lock().map_err(|_| anyhow!("a disk is being written: try again later"))?;
    work()
}

fn shut_down(target: &'static str) -> anyhow::Result<()> {
    thread::Builder::new().spawn(move || {
        thread::sleep(FAREWELL);
        systemctl("start", target).inspect_err(|error| eprintln!("weir-system: {error:#}"))
    })?;
    Ok(())
}

fn credentials() -> anyhow::Result<Credentials> {
    // The folder is the API's, which must not lead root to any other file.
    let read = |name| {
        let (flags, mut options) = (OFlags::NOFOLLOW | OFlags::NONBLOCK, File::options());
        let file = options
            .read(true)
            .custom_flags(flags.bits() as i32)
            .open(Path::new(paths::STATE).join(name));
        std::io::read_to_string(file?.take(1 << 20)).map(|it| it.trim().to_owned())
    };
    let needed = |name| read(name).context("it has no keys");
    Ok(Credentials {
        token: needed("admin.token")?,
        certificate: needed("admin.crt")?,
        setup_code: read("setup.code").ok(),
    })
}
