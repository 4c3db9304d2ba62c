//! What has been counted since the API started. Workers give the numbers, so nothing may overflow.

use std::collections::BTreeMap;
use std::mem;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use weir_config::Config;
use weir_events::Event;
use weir_exchange::report::{
    Distribution, INSPECTION_BOUNDS, OriginTraffic, SCORE_BOUNDS, ScoreCounts, Traffic,
};

use crate::metrics::Scrape;

/// The bounds on labels: origins of a site, and rules in all.
const MOST_ORIGINS: usize = 64;
const MOST_RULES: usize = 2000;
const STATUSES: [&str; 6] = ["none", "1xx", "2xx", "3xx", "4xx", "5xx"];

/// Why an event was dropped.
#[derive(Clone, Copy)]
pub enum Loss {
    Worker,
    Flood,
    Storage,
    Malformed,
}

const LOSSES: [&str; 4] = ["worker", "flood", "storage", "malformed"];

#[derive(Default)]
pub struct Counts {
    pub stored: u64,
    sites: BTreeMap<String, SiteCounts>,
    unstored: BTreeMap<String, Traffic>,
    rules: BTreeMap<u32, u64>,
    losses: [u64; LOSSES.len()],
    lost_reports: u64,
}

#[derive(Default)]
struct SiteCounts {
    traffic: Traffic,
    origins: BTreeMap<String, OriginHealth>,
}

/// How an origin has answered since the API started.
#[derive(Clone, Default, Serialize, ToSchema)]
pub struct OriginHealth {
    /// The name of its site.
    site: String,
    /// `ADDRESS:PORT`.
    address: String,
    /// Whether any of the latest attempts got a response.
    up: bool,
    /// The attempts.
    requests: u64,
    /// Those that got no response.
    failures: u64,
    /// When the last of those was.
    #[schema(value_type = Option<String>, format = DateTime)]
    last_failure: Option<Timestamp>,
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// All origins count as one.
fn add_up(sum: &mut Traffic, more: &Traffic) {
    let lists = sum.requests.iter_mut().chain(&mut sum.inspection);
    lists.zip(more.requests.iter().chain(&more.inspection)).for_each(|(sum, &it)| add(sum, it));
    add(&mut sum.blocked, more.blocked);
    add(&mut sum.detected, more.detected);
    add(&mut sum.logged, more.logged);
    add(&mut sum.dropped_events, more.dropped_events);
    add(&mut sum.inspection_micros, more.inspection_micros);
    sum.scores.add(&more.scores);
    sum.origins.resize_with(1, OriginTraffic::default);
    for origin in &more.origins {
        add(&mut sum.origins[0].requests, origin.requests);
        add(&mut sum.origins[0].failures, origin.failures);
    }
}

impl Counts {
    /// Starts new sites at zero, and forgets sites and origins that are gone.
    pub fn follow(&mut self, before: &Config, after: &Config) {
        self.sites.retain(|name, _| after.sites.contains_key(name));
        for (name, site) in &after.sites {
            let counts = self.sites.entry(name.clone()).or_default();
            if before.sites.get(name).is_some_and(|it| it.origins != site.origins) {
                counts.origins.clear();
            }
        }
    }

    pub fn add_traffic(&mut self, site: &str, traffic: &Traffic) {
        self.lose(Loss::Worker, traffic.dropped_events);
        add_up(self.unstored.entry(site.to_owned()).or_default(), traffic);
        let Some(counts) = self.sites.get_mut(site) else { return };
        add_up(&mut counts.traffic, traffic);
        for origin in traffic.origins.iter().filter(|it| it.requests > 0) {
            let address: String = origin.address.chars().take(100).collect();
            if counts.origins.len() == MOST_ORIGINS && !counts.origins.contains_key(&address) {
                continue;
            }
            let new = OriginHealth { site: site.to_owned(), address, ..OriginHealth::default() };
            let health = counts.origins.entry(new.address.clone()).or_insert(new);
            add(&mut health.requests, origin.requests);
            add(&mut health.failures, origin.failures);
            health.up = origin.failures < origin.requests;
            health.last_failure =
                (origin.failures > 0).then(Timestamp::now).or(health.last_failure);
        }
    }

    pub fn add_event(&mut self, event: &Event) {
        for rule in event.findings().filter_map(|it| it.rule) {
            if self.rules.len() < MOST_RULES || self.rules.contains_key(&rule) {
                *self.rules.entry(rule).or_default() += 1;
            }
        }
    }

    pub fn lose(&mut self, loss: Loss, events: u64) {
        add(&mut self.losses[loss as usize], events);
    }

    /// Workers count the events among these themselves.
    pub fn lose_reports(&mut self, reports: u64) {
        add(&mut self.lost_reports, reports);
    }

    /// Events, for any reason.
    pub fn lost(&self) -> u64 {
        self.losses.into_iter().fold(0, u64::saturating_add)
    }

    pub fn take_unstored(&mut self) -> Vec<(String, Traffic)> {
        mem::take(&mut self.unstored).into_iter().collect()
    }

    /// Those that have been tried, of one site or of all.
    pub fn origins(&self, site: Option<&str>) -> Vec<OriginHealth> {
        let all = self.sites.values().flat_map(|it| it.origins.values());
        all.filter(|it| site.is_none_or(|site| it.site == site)).cloned().collect()
    }

    pub fn scrape(&self, scrape: &mut Scrape) {
        self.sites.iter().for_each(|(site, counts)| scrape_site(site, &counts.traffic, scrape));
        for it in self.origins(None) {
            let labels = &[("site", &it.site as _), ("origin", &it.address as _)];
            scrape.counter("origin_requests", "Attempts to reach an origin", labels, it.requests);
            scrape.counter("origin_failures", "Attempts without a response", labels, it.failures);
            scrape.gauge("origin_up", "Whether it answered of late", labels, it.up);
        }
        for (rule, &count) in &self.rules {
            scrape.counter("rule_matches", "Matches in events", &[("rule", rule)], count);
        }
        for (reason, count) in LOSSES.iter().zip(self.losses) {
            scrape.counter("events_dropped", "Events not stored", &[("reason", reason)], count);
        }
        scrape.counter("events_stored", "Events stored", &[], self.stored);
        scrape.counter("reports_dropped", "Reports that met a full ring", &[], self.lost_reports);
    }
}

fn scrape_site(site: &str, traffic: &Traffic, scrape: &mut Scrape) {
    for (status, count) in STATUSES.iter().zip(traffic.requests) {
        let labels = &[("site", &site as _), ("status", status as _)];
        scrape.counter("requests", "Finished requests", labels, count);
    }
    let labels = &[("site", &site as _)];
    scrape.counter("blocked", "Requests that were stopped", labels, traffic.blocked);
    scrape.counter("detected", "Requests that only detect mode let pass", labels, traffic.detected);
    scrape.counter("logged", "Other requests that rules logged", labels, traffic.logged);
    let bounds = INSPECTION_BOUNDS.map(|micros| f64::from(micros) / 1e6);
    let times = (&bounds[..], &traffic.inspection[..], traffic.inspection_micros as f64 / 1e6);
    scrape.histogram("inspection_seconds", "The inspection of sampled requests", labels, times);
    scrape_scores(site, &traffic.scores, scrape);
}

fn scrape_scores(site: &str, counts: &ScoreCounts, scrape: &mut Scrape) {
    for (model, Distribution { buckets, sum, flagged }) in
        [("active", &counts.active), ("shadow", &counts.shadow)]
    {
        let labels = &[("site", &site as _), ("model", &model as _)];
        let scores = (&SCORE_BOUNDS.map(f64::from)[..], &buckets[..], *sum as f64);
        scrape.histogram("attack_score", "Requests by their attack score", labels, scores);
        scrape.counter("attack_score_flagged", "Requests within the threshold", labels, *flagged);
    }
    let ScoreCounts { disagreements, lifted, .. } = *counts;
    let labels = &[("site", &site as _)];
    scrape.counter(
        "attack_score_disagreements",
        "Flagged by one model alone",
        labels,
        disagreements,
    );
    scrape.counter("attack_score_lifted", "Blocks that were lifted", labels, lifted);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_report_overflows_a_counter_or_adds_labels_without_end() {
        let mut counts = Counts::default();
        counts.sites.insert("a".to_owned(), SiteCounts::default());
        let origin = |port| OriginTraffic { address: format!(":{port}"), requests: 2, failures: 2 };
        let origins = (0..999).map(origin).collect();
        let traffic = Traffic { inspection: [u64::MAX; _], origins, ..Traffic::default() };
        for site in ["a", "a", "gone"] {
            counts.add_traffic(site, &Traffic { dropped_events: u64::MAX, ..traffic.clone() });
        }
        let origins = counts.origins(None);
        assert_eq!((origins.len(), origins[0].failures, origins[0].up), (MOST_ORIGINS, 4, false));
        assert_eq!(counts.lost(), u64::MAX);
    }
}
