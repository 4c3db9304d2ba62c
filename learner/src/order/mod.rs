//! Orders each phase's matching units so that attacks are known to be blocked soon.
//!
//! Sampled requests are evaluated in full, so a unit that runs late is measured as often as one
//! that runs first. An order changes what a request costs, never its verdict.

mod expectation;
mod genetic;
mod phase;
mod simulation;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use fastrand::Rng;
use weir_engine::Transaction;
use weir_engine::learning::{Order, Study};

use self::phase::PhaseOrder;
use crate::{Costs, OrderReport, PhaseReport, Settings};

pub struct OrderLearner {
    study: Study,
    settings: Settings,
    rng: Rng,
    /// By `Phase as usize`.
    phases: [PhaseOrder; 6],
    /// Of the latest window in which a request was studied.
    reports: Vec<PhaseReport>,
    changes: u64,
    window: Window,
    /// The chance that a sampled request is studied. It is set so that, if this window is as busy
    /// as the last, the studied requests are spread over all of it.
    chance: f64,
}

#[derive(Default)]
struct Window {
    sampled: usize,
    studied: usize,
    spent: Duration,
}

impl OrderLearner {
    pub fn new(study: Study, units: usize, settings: &Settings) -> Self {
        Self {
            study,
            settings: settings.clone(),
            rng: Rng::with_seed(settings.seed),
            phases: std::array::from_fn(|_| PhaseOrder::new(units)),
            reports: Vec::new(),
            changes: 0,
            window: Window::default(),
            chance: 1.0,
        }
    }

    pub fn set_bounds(&mut self, settings: &Settings) {
        self.settings = settings.clone();
    }

    pub fn resume(&mut self, order: Order) {
        self.phases.iter_mut().zip(order.0).for_each(|(phase, units)| phase.resume(units));
    }

    pub fn request(&mut self, play: impl FnOnce(&mut dyn Transaction)) {
        let Self { window, settings, .. } = self;
        window.sampled += 1;
        let is_full = window.studied >= settings.requests || window.spent >= settings.study_time;
        if is_full || self.rng.f64() >= self.chance {
            return;
        }
        let started = Instant::now();
        play(&mut self.study);
        for profile in self.study.take_profiles() {
            self.phases[profile.phase as usize].add(profile);
        }
        self.study.reset();
        window.studied += 1;
        window.spent += started.elapsed();
    }

    pub fn close_window(&mut self) -> (Order, OrderReport) {
        let Window { sampled, studied, .. } = std::mem::take(&mut self.window);
        let Settings { requests, search_time, .. } = self.settings;
        self.chance = requests as f64 / sampled.max(1) as f64;
        if studied > 0 {
            self.reports.clear();
        }
        for phase in &mut self.phases {
            let deadline = Instant::now() + search_time;
            if let Some(report) = phase.close_window(studied, requests, &mut self.rng, deadline) {
                self.changes += u64::from(report.published);
                self.reports.push(report);
            }
        }

        let report = OrderReport {
            sampled_requests: sampled,
            studied_requests: studied,
            changes: self.changes,
            total: Costs::total(&self.reports),
            phases: self.reports.clone(),
        };
        (Order(self.phases.each_ref().map(|phase| phase.current.clone())), report)
    }
}
