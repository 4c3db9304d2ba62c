//! The benchmark behind `make bench`. Each section is a module that lines up contenders for a
//! [`race`]. Times on a shared machine drift, so only ratios within one table mean much.
//!
//! This crate must know only the `weir` command and the public interfaces of the engines.

mod client;
mod engine;
mod events;
mod learning;
mod nginx;
mod packets;
mod proxy;
mod race;
mod scaling;
mod server;
mod sites;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use weir_conformance::{Crs, Level, Policy, Set};
use weir_loader::EngineKind;
use weir_replay::Record;

use crate::race::Workload;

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
    /// Write the ablation to this file, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    child: scaling::Child,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// A worker's CPU time and throughput: bare nginx, ModSecurity's connector, and Weir
    Proxy,
    /// Each engine's CPU time, without nginx
    Engine,
    /// What each stage adds, from libmodsecurity to the learned order, by share of attacks
    Ablation,
    /// The learned order's gain, by distribution of attacks
    Order,
    /// The caches' gain, by share of repeated values, and their cost without reuse
    Cache,
    /// The cost of large requests, at one size and at ten times it
    Scaling,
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
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    if let Some(result) = args.child.run() {
        return result;
    }
    let sections =
        if args.sections.is_empty() { Section::value_variants() } else { &args.sections };
    let has_chart = sections.contains(&Section::Ablation);
    anyhow::ensure!(args.chart.is_none() || has_chart, "--chart needs the section `ablation`");
    if cfg!(debug_assertions) {
        println!("This build is not optimised, so its figures mean nothing.");
    }
    let crs = if weir_conformance::shared().is_some() { Crs::Shared } else { Crs::Debian };
    if crs == Crs::Debian {
        println!("There is no ../shared, so the rules are Debian's CRS 3.3, not CRS 4.28.0.");
    }
    println!("libmodsecurity {}, {}", weir_loader::modsecurity_version(), nginx::version()?);

    let rounds = args.rounds.into();
    let mut lesson =
        Set::Synthetic(learning::LESSON + Workload::records_needed(rounds)).records()?;
    let records = lesson.split_off(learning::LESSON);
    let setup = Setup {
        policies: [Policy(crs, Level::Pl1), Policy(crs, Level::Pl2)],
        engines: args.engines,
        rounds,
        lesson,
        synthetic: Workload::fresh(&records),
    };
    sections.iter().try_for_each(|section| match section {
        Section::Proxy => proxy::run(&setup),
        Section::Engine => engine::run(&setup),
        Section::Ablation => learning::ablation::run(&setup, args.chart.as_deref()),
        Section::Order => learning::order::run(&setup),
        Section::Cache => learning::cache::run(&setup),
        Section::Scaling => scaling::run(&setup),
        Section::Sites => sites::run(&setup),
        Section::Events => events::run(&setup),
        Section::Packets => packets::run(&setup),
    })
}
