//! Answers on the socket, and between requests keeps the back end running.

use std::fs::{self, File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FlockOperation, flock};
use weir_filter::protocol::{self, Reply, Request, Status};

use crate::dpdk::{self, Forwarder};
use crate::xdp::{self, Xdp};
use crate::{Backend, Error, Options, SOCKET};

const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const SYN_COOKIES: &str = "/proc/sys/net/ipv4/tcp_syncookies";

/// A loader that has its folder and its socket.
pub struct Server {
    options: Options,
    listener: UnixListener,
    instance: u64,
    /// Without one it still answers, to say why.
    backend: Result<Box<dyn Backend>, Error>,
    swept: Instant,
    _lock: File,
}

impl Server {
    /// Takes over whatever an earlier loader has left running.
    pub fn open(options: Options) -> Result<Self, Error> {
        let (lock, socket) = (lock(&options.folder)?, options.folder.join(SOCKET));
        _ = fs::remove_file(&socket);
        let listener = UnixListener::bind(&socket).map_err(Error::at(&socket))?;
        fs::set_permissions(&socket, Permissions::from_mode(0o660)).map_err(Error::at(&socket))?;
        Ok(Self {
            backend: open_backend(&options),
            instance: RandomState::new().hash_one(std::process::id()),
            swept: Instant::now(),
            options,
            listener,
            _lock: lock,
        })
    }

    /// Serves for ever. Calls `observe` with how the filter is, at least twice a second.
    pub fn run(mut self, mut observe: impl FnMut(&Reply)) -> ! {
        loop {
            observe(&self.answer(Request::Status));
            let mut socket = [PollFd::new(&self.listener, PollFlags::IN)];
            if poll(&mut socket, Some(&PAUSE)).is_ok_and(|ready| ready > 0)
                && let Ok((stream, _)) = self.listener.accept()
            {
                let request = protocol::receive(&stream).map_err(|error| error.to_string());
                // A client that has gone asks again.
                _ = protocol::send(&stream, &request.and_then(|request| self.answer(request)));
            } else if self.backend.is_err() {
                self.backend = open_backend(&self.options);
            }
        }
    }

    fn answer(&mut self, request: Request) -> Reply {
        let backend = self.backend.as_mut().map_err(|error| error.to_string())?;
        if self.swept.elapsed() > SWEEP_INTERVAL {
            self.swept = Instant::now();
            backend.bans().sweep();
        }
        match request {
            Request::Status => {}
            Request::Rules(rules) => {
                let tables = rules.tables().map_err(|error| error.to_string())?;
                backend.follow(&tables).map_err(|error| error.to_string())?;
            }
            Request::Bans(bans) => backend.bans().set_all(&bans).map_err(|it| it.to_string())?,
            Request::AllBans(bans) => {
                backend.bans().replace_all(&bans).map_err(|it| it.to_string())?
            }
        }
        Ok(Status {
            instance: self.instance,
            ports: backend.tend(),
            packets: backend.packets(),
            has_syn_cookies: !fs::read_to_string(SYN_COOKIES).is_ok_and(|it| it.trim() == "0"),
        })
    }
}

/// The other back end, which an earlier loader may have left, would keep this one from its port.
fn open_backend(options: &Options) -> Result<Box<dyn Backend>, Error> {
    match &options.dpdk {
        None => {
            dpdk::dismantle(&options.folder);
            Ok(Box::new(Xdp::open(&options.pins, &options.outside)?))
        }
        Some(dpdk) => {
            xdp::detach(&options.pins)?;
            Ok(Box::new(Forwarder::open(&options.folder, &options.outside, dpdk)?))
        }
    }
}

/// Ends all filtering that a loader with these folders has left running. Returns whether there was any.
pub fn detach(folder: &Path, pins: &Path) -> Result<bool, Error> {
    let _lock = lock(folder)?;
    Ok(dpdk::dismantle(folder) | xdp::detach(pins)?)
}

fn lock(folder: &Path) -> Result<File, Error> {
    let handle = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let handle = handle.map_err(Error::at(folder))?;
    flock(&handle, FlockOperation::NonBlockingLockExclusive)
        .map_err(|_| Error::Taken(folder.to_owned()))?;
    Ok(handle)
}
