//! A server with the interface `outside`, whose other end is in a namespace of clients.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use nix::sys::socket::{self as raw, AddressFamily, MsgFlags, SockFlag, SockType};
use rustix::process::geteuid;
use rustix::thread::move_into_link_name_space;
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};
use weir_e2e::{Api, Launch, Origin, Weir, in_own_network, skip, wait_for};
use weir_filter::Reason;
use weir_filter::protocol::{Request, Status, ask};

pub const SERVER: &str = "198.51.100.1";
pub const ATTACKER: &str = "198.51.100.66";
pub const VISITOR: &str = "198.51.100.7";
pub const PROXY: &str = "198.51.100.8";
pub const SOCKET: &str = "/run/weir-filter/control";
pub const DPDK_PROFILE: &str = "/run/dpdk.toml";
/// How long a client waits before it takes itself for cut off.
const SILENCE: Duration = Duration::from_millis(300);

const WIRING: &str = r#"
    mount -t tmpfs none /run
    mount -t sysfs none /sys
    ip netns add clients
    ip link add outside address 02:00:00:00:00:01 type veth peer name wire netns clients
    ip netns exec clients sysctl -qw net.ipv6.conf.wire.addr_gen_mode=1
    # A veth leaves checksums undone, which only the kernel at its other end would know.
    ip netns exec clients ethtool -K wire tx off >/dev/null
    ip -n clients link set wire up
    ip link set outside up
    printf '%s\n' 'filter = "dpdk"' 'cores = { dpdk = 1, housekeeping = 0, learner = 0, siblings = "separate" }' >/run/dpdk.toml
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Xdp,
    Dpdk,
}

pub fn shell(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs the calling test's `body` between the two ends of a veth, which have no addresses yet.
pub fn wired(body: impl FnOnce()) {
    if !geteuid().is_root() {
        return skip(thread::current().name().unwrap(), "root, for BPF");
    }
    in_own_network(|| {
        shell(WIRING);
        body();
    });
}

/// Gives the clients their addresses, and the server its own on `interface`.
pub fn address(interface: &str) {
    shell(&format!(
        "for client in {ATTACKER} {VISITOR} {PROXY}; do ip -n clients address add $client/24 dev wire; done
         for client in 66::1 66::2 7::1; do ip -n clients address add 2001:db8:0:$client/32 dev wire nodad; done
         ip link set {interface} up
         ip address add {SERVER}/24 dev {interface}
         ip address add 2001:db8::1/32 dev {interface} nodad
         ip route add default via {PROXY}"
    ));
}

pub fn among_clients<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let enter =
        || move_into_link_name_space(File::open("/run/netns/clients").unwrap().as_fd(), None);
    thread::scope(|scope| scope.spawn(|| enter().map(|()| work()).unwrap()).join().unwrap())
}

/// The loader's own answer, once it gives one.
pub fn status() -> Status {
    wait_for("the loader", || ask(Path::new(SOCKET), &Request::Status).ok())
}

pub fn counted(reason: Reason) -> u64 {
    status().packets.handled[reason as usize]
}

/// What the filter makes of one datagram from `client`.
pub fn drops(client: &str, reason: Reason) -> bool {
    let (before, socket) =
        (counted(reason), among_clients(|| UdpSocket::bind((client, 0)).unwrap()));
    socket.send_to(b"?", server_for(client)).unwrap();
    (0..4).any(|_| {
        thread::sleep(Duration::from_millis(2));
        counted(reason) > before
    })
}

fn server_for(client: &str) -> SocketAddr {
    (if client.contains(':') { "2001:db8::1" } else { SERVER }.parse::<IpAddr>().unwrap(), 80)
        .into()
}

/// A connection from one of the clients' addresses.
pub struct Client(TcpStream);

impl Client {
    /// None if the server stays silent.
    pub fn connect(from: &str) -> Option<Self> {
        Self::connect_to(from, server_for(from))
    }

    pub fn connect_to(from: &str, server: SocketAddr) -> Option<Self> {
        let socket =
            among_clients(|| Socket::new(Domain::for_address(server), Type::STREAM, None).unwrap());
        socket.bind(&SocketAddr::new(from.parse().unwrap(), 0).into()).unwrap();
        socket.connect_timeout(&server.into(), SILENCE).ok()?;
        // What it has not got through must not arrive after it has gone.
        socket.set_linger(Some(Duration::ZERO)).unwrap();
        Some(Self(socket.into()))
    }

    pub fn served(from: &str) -> Self {
        wait_for("a connection", || Self::connect(from))
    }

    /// The status of a HEAD request.
    pub fn ask(&mut self, uri: &str, headers: &str) -> u16 {
        self.ask_within(Duration::from_secs(60), uri, headers).expect("an answer")
    }

    pub fn is_cut_off(&mut self) -> bool {
        self.ask_within(SILENCE, "/", "").is_none()
    }

    fn ask_within(&mut self, patience: Duration, uri: &str, headers: &str) -> Option<u16> {
        self.0.set_read_timeout(Some(patience)).unwrap();
        let request = format!("HEAD {uri} HTTP/1.1\r\nHost: shop.test\r\n{headers}\r\n");
        self.0.write_all(request.as_bytes()).unwrap();
        let mut head = [0; 4096];
        self.0.read(&mut head).ok().map(|_| str::from_utf8(&head[9..12]).unwrap().parse().unwrap())
    }
}

/// Puts frames on the clients' end as they are.
pub struct Wire(OwnedFd);

impl Wire {
    pub fn open() -> Self {
        among_clients(|| {
            let socket =
                raw::socket(AddressFamily::Packet, SockType::Raw, SockFlag::SOCK_CLOEXEC, None)
                    .unwrap();
            let mut all =
                nix::ifaddrs::getifaddrs().unwrap().filter(|it| it.interface_name == "wire");
            raw::bind(
                socket.as_raw_fd(),
                &all.find_map(|it| it.address?.as_link_addr().copied()).unwrap(),
            )
            .unwrap();
            Self(socket)
        })
    }

    /// Returns whether the kernel took it.
    pub fn send(&self, frame: &[u8]) -> bool {
        raw::send(self.0.as_raw_fd(), frame, MsgFlags::empty()).is_ok()
    }
}

/// A `weir run` with a site on port 80 of all addresses.
pub struct Rack {
    pub weir: Weir,
    pub api: Api,
}

impl Rack {
    /// With its own loader, on `outside`.
    pub fn filtered(backend: Backend) -> Self {
        let profile = (backend == Backend::Dpdk).then_some(["--hardware-profile", DPDK_PROFILE]);
        let rack = Self::start(|it| {
            it.flag("--outside", "outside").with(|it| it.args(profile.iter().flatten()))
        });
        let (name, interface) = match backend {
            Backend::Xdp => ("xdp_native", "outside"),
            Backend::Dpdk => ("dpdk_", "weir0"),
        };
        wait_for(name, || rack.backend("outside").filter(|it| it.starts_with(name)));
        address(interface);
        rack
    }

    pub fn start(change: impl FnOnce(Launch) -> Launch) -> Self {
        let origin = Origin::forgetful();
        let launch = Launch::new(&origin.url).rules(crate::RULES).managed().flag("--verify", "0");
        let weir = change(launch.listen("[::]:80".parse().unwrap())).start();
        Self { api: weir.api(), weir }
    }

    pub fn backend(&self, interface: &str) -> Option<String> {
        self.api.get("/filter").ok()["interfaces"][interface]["backend"].as_str().map(str::to_owned)
    }

    /// Returns once the filter has the change.
    pub fn change(&self, edit: impl FnOnce(&mut Value)) {
        self.api.change(edit).ok();
        self.api.get("/filter").ok();
    }

    /// Has the third blocked request lead to a ban.
    pub fn ban_attackers_for(&self, seconds: u32) {
        let ban = json!({ "blocked": { "requests": 2, "seconds": 3600 }, "seconds": seconds });
        self.change(|config| config["policies"]["default"]["ban"] = ban);
    }

    pub fn ban(&self, address: &str) {
        self.api.post("/bans", &json!({ "addresses": [address], "seconds": 3600 })).ok();
    }

    /// Waits for the ban of this address.
    pub fn ban_of(&self, address: &str) -> Value {
        let found =
            || self.api.get(&format!("/bans?address={address}")).ok()["bans"].get(0).cloned();
        wait_for("a ban", found)
    }

    pub fn alarm(&self, subject: &str) -> Option<String> {
        let alarms = self.api.get("/status").ok()["alarms"].as_array().unwrap().clone();
        alarms.iter().find(|it| it["subject"] == subject).map(|it| it["message"].to_string())
    }

    /// The sum of the samples whose lines start so.
    pub fn metric(&self, start: &str) -> f64 {
        let metrics = self.api.get("//metrics").text();
        let lines = metrics.lines().filter(|line| line.starts_with(start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// What `weir` prints for these words, or its error.
    pub fn command(&self, words: &str) -> Result<String, String> {
        let mut weir = Command::new(weir_e2e::built("weir"));
        let output =
            weir.args(words.split(' ')).arg("--state").arg(self.weir.state()).output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        if output.status.success() { Ok(out) } else { Err(error) }
    }
}

/// One of the kernel's counters in this namespace, such as `SyncookiesSent`.
pub fn kernel_counter(name: &str) -> u64 {
    let text = fs::read_to_string("/proc/net/netstat").unwrap();
    let [names, values] = [0, 1].map(|line| text.lines().nth(line).unwrap().split(' '));
    names.zip(values).find(|(it, _)| *it == name).unwrap().1.parse().unwrap()
}
