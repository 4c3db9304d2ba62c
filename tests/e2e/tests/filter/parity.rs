//! The same frames go through the XDP program, by BPF_PROG_TEST_RUN, and through the forwarder.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, iter};

use libbpf_rs::ProgramInput;
use weir_e2e::{built, wait_for};
use weir_filter::protocol::{Request, ask};
use weir_filter::{Counters, Ranges, Reason, Rules, list};
use weir_filter_loader::xdp::Program;

use crate::frames::*;
use crate::rack::{DPDK_PROFILE, SOCKET, Wire, shell, status, wired};

const XDP_DROP: u32 = 1;
const MUTANTS: usize = 6000;
const PLAIN: [&str; 2] = ["203.0.113.1", "2001:db8:1::1"];
const BANNED: [&str; 2] = ["203.0.113.66", "2001:db8:66::5"];
const DENIED: [&str; 2] = ["10.255.255.255", "2001:db8:d0ff:ffff::"];

fn ranges(text: &str) -> Ranges {
    list::parse(text.as_bytes()).unwrap().into_iter().collect()
}

fn rules() -> Rules {
    Rules {
        management: vec!["0.0.0.0:22".parse().unwrap(), "192.0.2.9:9443".parse().unwrap()],
        allowed: ranges("10.1.1.1\n2001:db8:d000::1"),
        denied: ranges("10.0.0.0/8\n2001:db8:d000::/40"),
        countries: ranges("10.0.0.0/7\n2001:db8:c000::/36"),
        ..Rules::default()
    }
}

/// Frames whose verdict is known.
fn examples() -> Vec<(Reason, Vec<u8>)> {
    use Reason::*;
    let mut all = vec![
        (Allowed, tcp("10.1.1.1", 80, SYN)),
        (Allowed, tcp("2001:db8:d000::1", 80, SYN)),
        (Country, udp("11.0.0.0", 1, 2)),
        (Country, udp("2001:db8:cfff::1", 1, 2)),
        (Passed, udp("12.0.0.0", 1, 2)),
        (Passed, udp("9.255.255.255", 1, 2)),
        (Banned, tcp("2001:db8:66:0:ffff::", 80, SYN)),
        (Passed, tcp("2001:db8:66:1::", 80, SYN)),
        (Essential, ethernet(0x0806, &[0; 28])),
        (Essential, ethernet(0x8809, &[0; 110])),
        (Essential, udp(BANNED[0], 67, 68)),
        (Essential, ip(BANNED[0], 1, &[3, 4, 0, 0, 0, 0, 5, 0])),
        (Banned, ip(BANNED[0], 1, &[8, 0, 0, 0, 0, 0, 0, 0])),
        (Essential, ip(BANNED[1], 58, &[2, 0, 0, 0, 0, 0, 5, 0])),
        (Essential, on_link(ip(BANNED[1], 58, &[135; 24]))),
        (Banned, ip(BANNED[1], 58, &[135; 24])),
        (Banned, tcp("64:ff9b::203.0.113.66", 80, SYN)),
        (Passed, tcp("64:ff9b::203.0.113.67", 80, SYN)),
        (
            Essential,
            patched(
                ip("::", 0, &[&[58, 0, 5, 2, 0, 0, 1, 0][..], &[143; 8]].concat()),
                IP + 24,
                &[0xff, 2],
            ),
        ),
        (Banned, ip(BANNED[1], 58, &[128, 0, 0, 0, 0, 0, 0, 0])),
        (Malformed, tcp("127.0.0.1", 80, SYN)),
        (Malformed, tcp("224.0.0.1", 80, SYN)),
        (Malformed, tcp("::ffff:10.1.1.1", 80, SYN)),
        (Malformed, patched(tcp(PLAIN[0], 80, SYN), IP, &[0x44])),
        (Malformed, patched(tcp(PLAIN[0], 80, SYN), IP + 6, &[0, 1])),
        (Malformed, patched(udp(PLAIN[0], 1, 2), IP + 6, &[0x1f, 0xff])),
        (Passed, patched(ip(PLAIN[0], TCP, &[0; 8]), IP + 6, &[0, 100])),
        (Banned, patched(tcp(BANNED[0], 22, ACK), IP + 6, &[0, 100])),
        (
            Essential,
            patched(ip(BANNED[0], TCP, &[vec![1; 4], tcp_header(22, ACK)].concat()), IP, &[0x46]),
        ),
        (Essential, patched(tcp(BANNED[0], 9443, SYN), IP + 16, &[192, 0, 2, 9])),
        (Passed, ip(PLAIN[1], 44, &[TCP, 0, 0, 64, 0, 0, 0, 1, 9, 9])),
        (Malformed, ip(PLAIN[1], 44, &[TCP, 0, 0, 1, 0, 0, 0, 1, 9, 9])),
    ];
    for (count, reason) in [(1, Essential), (6, Essential), (7, Malformed)] {
        let nexts = iter::repeat_n(60, count - 1).chain([TCP]);
        let headers = nexts.flat_map(|next| [next, 0, 1, 4, 0, 0, 0, 0]).chain(tcp_header(22, SYN));
        all.push((reason, ip(BANNED[1], 60, &Vec::from_iter(headers))));
    }
    for [plain, banned, denied] in [0, 1].map(|family| [PLAIN, BANNED, DENIED].map(|it| it[family]))
    {
        all.extend([
            (Passed, tcp(plain, 80, SYN)),
            (Passed, [tcp(plain, 80, ACK), vec![0; 9]].concat()),
            (Passed, tagged(&[0x88a8, 0x8100], &tcp(plain, 80, SYN))),
            (Banned, tcp(banned, 80, ACK)),
            (Banned, tcp(banned, 9443, SYN)),
            (Banned, tagged(&[0x8100], &tcp(banned, 80, SYN))),
            (Denied, tagged(&[0x88a8, 0x8100], &udp(denied, 1, 2))),
            (Essential, tcp(banned, 22, SYN)),
            (Essential, on_link(ip(denied, 112, &[0; 12]))),
            (Denied, ip(denied, 112, &[0; 12])),
            (Malformed, tagged(&[0x8100; 3], &tcp(banned, 80, SYN))),
            (Malformed, tcp(plain, 80, SYN | FIN)),
            (Malformed, tcp(plain, 80, 0)),
            (Malformed, tcp(plain, 0, SYN)),
            (Malformed, ip(plain, TCP, &tcp_header(80, SYN)[..19])),
            (Malformed, tcp(plain, 80, SYN)[..50].to_vec()),
        ]);
    }
    all
}

fn mutant(mut frame: Vec<u8>, random: &mut fastrand::Rng) -> Vec<u8> {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(12..frame.len());
        match random.u8(..8) {
            0 => frame.truncate(at.max(IP)),
            1 => frame.extend(iter::repeat_with(|| random.u8(..)).take(at * 3).take(400)),
            2..5 => frame[at] ^= 1 << random.u8(..8),
            _ => frame[at] = random.choice([0, 1, 6, 17, 43, 44, 51, 58, 60, 0x81, 0xff]).unwrap(),
        }
    }
    frame
}

/// The one counter that has grown, and whether that is among the detected.
fn verdict(before: Counters, after: Counters) -> Option<(Reason, bool)> {
    let Counters { handled, detected } = after.zip(before, u64::wrapping_sub);
    assert!(handled.iter().chain(&detected).sum::<u64>() <= 1, "another frame has come between");
    let grown = |counts: [u64; _]| Reason::all().find(|&it| counts[it as usize] > 0);
    grown(handled).map(|it| (it, false)).or(grown(detected).map(|it| (it, true)))
}

struct Both {
    xdp: Program,
    wire: Wire,
    /// How many frames the forwarder should have passed on.
    passed: u64,
}

impl Both {
    fn new(rules: Rules, passed: u64) -> Self {
        let bans = BANNED.map(|it| (it.parse().unwrap(), Duration::from_secs(3600)));
        let xdp = Program::load(&rules.tables().unwrap(), None).unwrap();
        xdp.bans.set_all(&bans).unwrap();
        for request in [Request::AllBans(bans.into()), Request::Rules(rules)] {
            ask(Path::new(SOCKET), &request).unwrap();
        }
        Self { xdp, wire: Wire::open(), passed }
    }

    /// XDP's verdict and DPDK's. None for a frame that the kernel will not send.
    fn judge(&mut self, frame: &[u8]) -> Option<[(Reason, bool); 2]> {
        let before = status().packets;
        self.wire.send(frame).then_some(())?;
        let eager = (0..1000).find_map(|_| verdict(before, status().packets));
        let dpdk = eager.unwrap_or_else(|| {
            wait_for(&format!("{frame:x?}"), || verdict(before, status().packets))
        });
        self.passed += u64::from(!dpdk.0.is_bad() || dpdk.1);

        let (before, input) =
            (self.xdp.packets(), ProgramInput { data_in: Some(frame), ..Default::default() });
        let action = self.xdp.entry().test_run(input).unwrap().return_value;
        let xdp = verdict(before, self.xdp.packets()).unwrap();
        assert_eq!(action == XDP_DROP, xdp.0.is_bad() && !xdp.1, "{frame:x?}");
        Some([xdp, dpdk])
    }
}

#[test]
fn xdp_and_dpdk_give_each_frame_the_same_verdict() {
    wired(|| {
        let mut loader = Command::new(built("weir"));
        loader.args(["filter", "--outside", "outside", "--hardware-profile", DPDK_PROFILE]);
        let _loader = crate::restarts::Loader::spawn(loader);
        shell("ip netns exec clients sysctl -qw net.ipv6.conf.wire.disable_ipv6=1");
        wait_for("the forwarder", || status().ports["outside"].clone().ok());

        let (mut both, examples) = (Both::new(rules(), 0), examples());
        for (reason, frame) in &examples {
            assert_eq!(both.judge(frame), Some([(*reason, false); 2]), "{frame:x?}");
        }
        let (mut random, mut seen, mut sent) = (fastrand::Rng::with_seed(7), BTreeSet::new(), 0);
        let cut = examples
            .iter()
            .flat_map(|(_, it)| (IP..it.len()).step_by(3).map(|end| it[..end].to_vec()));
        let mutants =
            examples.iter().cycle().take(MUTANTS).map(|(_, it)| mutant(it.clone(), &mut random));
        for frame in cut.chain(mutants) {
            let Some([xdp, dpdk]) = both.judge(&frame) else { continue };
            assert_eq!(xdp, dpdk, "{frame:x?}");
            (_, sent) = (seen.insert(xdp.0 as u8), sent + 1);
        }
        println!("{} examples and {sent} frames made from them", examples.len());
        assert!(sent > MUTANTS && seen.len() == 7, "{sent}, {seen:?}");

        let mut both = Both::new(Rules { detect: true, ..rules() }, both.passed);
        for (reason, frame) in &examples {
            assert_eq!(both.judge(frame), Some([(*reason, reason.is_bad()); 2]), "{frame:x?}");
        }

        // An allowance comes back with time, so only the start of each series is certain.
        let limits = Rules {
            syns_per_second: 2.try_into().ok(),
            packets_per_second: 5.try_into().ok(),
            ..rules()
        };
        let mut both = Both::new(limits, both.passed);
        for (source, flags, reason, free) in [
            ("2001:db8:2::", SYN, Reason::SynRate, 2),
            ("2001:db8:3::", ACK, Reason::PacketRate, 5),
        ] {
            let series: Vec<_> = (0..50)
                .map(|host| both.judge(&tcp(&format!("{source}{host}"), 80, flags)).unwrap())
                .collect();
            assert!(
                series[..free].iter().all(|it| *it == [(Reason::Passed, false); 2]),
                "{series:?}"
            );
            assert!(series.contains(&[(reason, false); 2]), "{series:?}");
        }
        assert!(
            (0..50)
                .all(|_| both.judge(&tcp("10.1.1.1", 80, SYN))
                    == Some([(Reason::Allowed, false); 2]))
        );

        let received = || fs::read_to_string("/sys/class/net/weir0/statistics/rx_packets").unwrap();
        wait_for("the frames that passed", || {
            (received().trim() == both.passed.to_string()).then_some(())
        });
    });
}
