//! The benchmark behind `make bench`. Each section is a module that lines up contenders for a
//! [`race`]. Times on a shared machine drift, so only ratios within one table mean much.
//!
//! This crate must know only the `weir` command and the public interfaces of the engines.

mod chart;
mod client;
mod engine;
mod events;
mod hostile;
#[cfg(all(test, target_arch = "x86_64"))]
mod instructions;
mod latency;
mod learning;
mod library;
mod nginx;
mod packets;
mod proxy;
mod race;
mod scaling;
mod score;
mod server;
mod sites;
mod traffic;
mod workers;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};
use weir_conformance::{Crs, Level, Policy};
use weir_loader::EngineKind;
use weir_replay::Record;

use crate::chart::Chart;
use crate::race::Workload;
use crate::traffic::Mix;

/// Measures Weir against bare nginx and ModSecurity
#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// The timed rounds of each contender
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..=50))]
    rounds: u8,
    /// Weir's engines to measure
    #[arg(long, value_delimiter = ',', default_value = "core,assisted,modsecurity")]
    engines: Vec<EngineKind>,
    /// Draw proxy.svg and ablation.svg in this folder, if their sections run
    #[arg(long, value_name = "DIR")]
    charts: Option<PathBuf>,
    /// Write the worst requests that the section `hostile` finds to this traffic file
    #[arg(long, value_name = "FILE")]
    worst: Option<PathBuf>,
    /// Where that section starts its search
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    child: library::Child,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// A worker's CPU time and throughput: bare nginx, ModSecurity's connector, and Weir
    Proxy,
    /// The latency that Weir adds at half load, also with TLS and HTTP/2
    Latency,
    /// What a second worker costs in CPU time and in memory
    Workers,
    /// Each engine's CPU time without nginx, beside Coraza's and zentinel-modsec's
    Engine,
    /// Each tier's share of the bytes that the matcher scans
    Tiers,
    /// The attack score's time for a byte, and what it adds to a worker's
    Score,
    /// What each stage adds, from libmodsecurity to the learned order, by share of attacks
    Ablation,
    /// The learned order's gain, by distribution of attacks
    Order,
    /// The caches' gain, by share of repeated values, and their cost without reuse
    Cache,
    /// The cost of large requests, at one size and at ten times it
    Scaling,
    /// A search for the requests that cost the core most for each byte
    Hostile,
    /// The memory of 200 sites, and the time that an exclusion takes
    Sites,
    /// The time to search a million events
    Events,
    /// The time for a packet: the XDP filter, xdp-filter and nftables
    Packets,
}

/// What all sections share.
struct Setup {
    policies: [Policy; 2],
    engines: Vec<EngineKind>,
    rounds: usize,
    /// The start of `traffic.py`'s default mix, for Weir to learn from.
    lesson: Vec<Record>,
    /// The rest of it.
    synthetic: Workload,
    charts: Option<PathBuf>,
}

impl Setup {
    /// Writes `chart` to a file of this name, if charts are wanted.
    fn save(&self, name: &str, chart: &Chart<'_>) -> anyhow::Result<()> {
        let Some(file) = self.charts.as_ref().map(|folder| folder.join(name)) else {
            return Ok(());
        };
        std::fs::write(&file, chart.svg())
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    if let Some(result) = args.child.run() {
        return result;
    }
    let sections =
        if args.sections.is_empty() { Section::value_variants() } else { &args.sections };
    if let Some(folder) = &args.charts {
        let is_drawn = sections.iter().any(|it| matches!(it, Section::Proxy | Section::Ablation));
        ensure!(is_drawn, "--charts needs the section `proxy` or `ablation`");
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    }
    let searches = sections.contains(&Section::Hostile);
    ensure!(args.worst.is_none() || searches, "--worst needs the section `hostile`");
    if cfg!(debug_assertions) {
        println!("This build is not optimised, so its figures mean nothing.");
    }
    let crs = if weir_conformance::shared().is_some() { Crs::Shared } else { Crs::Debian };
    if crs == Crs::Debian {
        println!("There is no ../shared, so the rules are Debian's CRS 3.3, not CRS 4.28.0.");
    }
    println!("libmodsecurity {}, {}", weir_loader::modsecurity_version(), nginx::version()?);

    let rounds = args.rounds.into();
    let (lesson, records) = Mix::Default.after_lesson(Workload::records_needed(rounds))?;
    let setup = Setup {
        policies: [Policy(crs, Level::Pl1), Policy(crs, Level::Pl2)],
        engines: args.engines,
        rounds,
        lesson,
        synthetic: Workload::fresh(&records),
        charts: args.charts,
    };
    sections.iter().try_for_each(|section| match section {
        Section::Proxy => proxy::run(&setup),
        Section::Latency => latency::run(&setup),
        Section::Workers => workers::run(&setup),
        Section::Engine => engine::run(&setup),
        Section::Tiers => engine::tiers::run(&setup),
        Section::Score => score::run(&setup),
        Section::Ablation => learning::ablation::run(&setup),
        Section::Order => learning::order::run(&setup),
        Section::Cache => learning::cache::run(&setup),
        Section::Scaling => scaling::run(&setup),
        Section::Hostile => hostile::run(&setup, args.seed, args.worst.as_deref()),
        Section::Sites => sites::run(&setup),
        Section::Events => events::run(&setup),
        Section::Packets => packets::run(&setup),
    })
}
