//! The time for a packet in Weir's XDP program, in xdp-filter and in nftables. No NIC takes part: the
//! kernel makes the frames, on one core.

mod cable;
mod generator;
mod peers;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use ipnet::{IpNet, Ipv4Net};
use nix::sched::{CloneFlags, unshare};
use weir_filter::{MOST_BANS, Rules, Source};
use weir_filter_loader::xdp::Program;

use self::cable::{Cable, FRAMES};
use self::generator::{Generator, SOURCES, Target, XDP_DROP, XDP_PASS};
use crate::Setup;
use crate::race::spread;

/// Listed sources are in the lower half of each such block, and the others in the upper.
const BLOCK_BITS: u32 = 9;

/// What is listed, and the sources of the packets that are and are not.
struct Case {
    title: String,
    are_bans: bool,
    prefixes: Vec<Ipv4Net>,
    listed: Vec<Ipv4Addr>,
    unlisted: Vec<Ipv4Addr>,
}

impl Case {
    fn new(count: usize, are_bans: bool) -> Self {
        let (mut random, mut blocks) = (fastrand::Rng::with_seed(1), BTreeSet::new());
        while blocks.len() < SOURCES {
            blocks.insert(random.u32(0x0100_0000..0x7f00_0000) >> BLOCK_BITS << BLOCK_BITS);
        }
        let mut blocks = Vec::from_iter(blocks);
        random.shuffle(&mut blocks);
        let unlisted =
            blocks.iter().map(|it| Ipv4Addr::from_bits(it + 256 + random.u32(..256))).collect();
        let (length, noun) = if are_bans { (32, "ban") } else { (24, "prefix") };
        let prefixes: Vec<_> =
            blocks[..count].iter().map(|&it| Ipv4Net::new_assert(it.into(), length)).collect();
        let within = |it: &Ipv4Net| {
            Ipv4Addr::from_bits(it.addr().to_bits() | random.u32(..) & it.hostmask().to_bits())
        };
        let listed = prefixes.iter().cycle().take(count.max(4096)).map(within).collect();
        let plural = if count == 1 {
            ""
        } else if are_bans {
            "s"
        } else {
            "es"
        };
        Self { title: format!("{count} {noun}{plural}"), are_bans, prefixes, listed, unlisted }
    }

    fn weir(&self, syns_per_second: u32) -> anyhow::Result<Program> {
        let denied =
            self.prefixes.iter().filter(|_| !self.are_bans).map(|&it| IpNet::from(it).into());
        let management = vec!["0.0.0.0:22".parse()?, "127.0.0.1:9180".parse()?];
        let syns_per_second = syns_per_second.try_into().ok();
        let rules =
            Rules { denied: denied.collect(), management, syns_per_second, ..Rules::default() };
        let program = Program::load(&rules.tables()?, None)?;
        for source in self
            .prefixes
            .iter()
            .filter(|_| self.are_bans)
            .flat_map(|it| Source::of(IpAddr::V4(it.addr())))
        {
            program.bans.set(source, Duration::from_secs(3600))?;
        }
        Ok(program)
    }
}

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    if !rustix::process::geteuid().is_root() {
        println!("\nPackets are not measured: that takes root.");
        return Ok(());
    }
    println!(
        "\nNanoseconds per packet, less the generator's own; medians of {} rounds",
        setup.rounds
    );
    println!("No physical NIC is measured.");
    row(
        "",
        [
            "Weir drop",
            "xdp-filter",
            "nftables",
            "Weir pass",
            "with limit",
            "xdp-filter",
            "nftables",
        ]
        .map(String::from),
    );
    let rounds = setup.rounds;
    // Only this thread, and what it starts, is in the new namespaces.
    let all = move || {
        unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS)?;
        peers::shell("mount --make-rprivate /")?;
        let compiled = generator::compile()?;
        let cable = Cable::lay(&compiled)?;
        for (count, are_bans) in [(1, true), (MOST_BANS, true), (1, false), (1_000_000, false)] {
            let case = Case::new(count, are_bans);
            let times =
                measure(&case, &compiled, &cable, rounds).with_context(|| case.title.clone())?;
            row(&case.title, times.map(|it| format!("{it:.1}")));
            let [weir, xdp_filter, nftables, ..] = times;
            println!(
                "    a drop costs {:.2} of xdp-filter's, and 1/{:.1} of nftables'",
                weir / xdp_filter,
                nftables / weir
            );
        }
        Ok(())
    };
    thread::spawn(all).join().expect("it does not panic")
}

fn row(title: &str, cells: [String; 7]) {
    println!("  {title:<18}{}", cells.map(|it| format!("{it:>12}")).concat());
}

/// In the order of the table's columns.
fn measure(case: &Case, compiled: &[u8], cable: &Cable, rounds: usize) -> anyhow::Result<[f64; 7]> {
    let (weir, limited, xdp_filter) =
        (case.weir(0)?, case.weir(100)?, peers::xdp_filter(&case.listed)?);
    peers::nftables(&case.prefixes)?;
    let programs =
        [weir.entry(), limited.entry(), xdp_filter.progs_mut().next().context("no program")?];
    let [weir, limited, xdp_filter] =
        [0, 1, 2].map(|at| Target::Program { program: &programs[at], has_fragments: at < 2 });
    let dropping = |target| Generator::new(compiled, &case.listed, target);
    let passing = |target| Generator::new(compiled, &case.unlisted, target);
    let in_xdp = [
        (dropping(Target::Verdict(XDP_DROP))?, XDP_DROP),
        (dropping(weir)?, XDP_DROP),
        (dropping(xdp_filter)?, XDP_DROP),
        (passing(weir)?, XDP_PASS),
        (passing(limited)?, XDP_PASS),
        (passing(xdp_filter)?, XDP_PASS),
    ];
    for (generator, verdict) in &in_xdp {
        ensure!(
            (0..1000).all(|_| generator.run(1).is_ok_and(|it| it == *verdict)),
            "a verdict is wrong"
        );
    }
    let (listed, unlisted) =
        (dropping(Target::Verdict(XDP_PASS))?, passing(Target::Verdict(XDP_PASS))?);
    let spared = Generator::new(compiled, &[Ipv4Addr::UNSPECIFIED], Target::Verdict(XDP_PASS))?;

    let mut samples = [(); 7].map(|()| Vec::new());
    for _ in 0..rounds {
        let times =
            in_xdp.iter().map(|(generator, _)| generator.time()).collect::<Result<Vec<_>, _>>()?;
        let net = |at: usize| times[at] - times[0];
        // A drop includes the socket buffer that XDP saves. A packet that passes needs that anyway.
        let dropped = cable.time(&listed)? - cable.time(&in_xdp[0].0)?;
        let passed = cable.time(&unlisted)? - cable.time(&spared)?;
        let round = [net(1), net(2), dropped, net(3), net(4), net(5), passed];
        samples.iter_mut().zip(round).for_each(|(all, time)| all.push(time));
    }
    ensure!(peers::passed()? == 2 * FRAMES * rounds as u64, "a verdict of nftables is wrong");
    Ok(samples.map(|all| spread(&all)[1]))
}
