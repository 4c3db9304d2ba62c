//! Learns from one window of a site's traffic what makes the next one cheaper: a table of match
//! results for the values that weigh most, and an order of the matching units that blocks soon.
//! `docs/cache-and-order.md` describes both.
//!
//! This crate does no I/O, and must not know about HTTP, nginx or shared memory. Sampled values
//! hold session cookies, so no type that keeps one is `Debug` or `Serialize`.

mod cache;
mod order;
mod report;
mod settings;
mod shares;
pub mod status;

use weir_engine::learning::{Fingerprint, Order, Pupil};
use weir_engine::matcher::TestSet;
use weir_engine::{Engine, Transaction};

use crate::cache::CacheLearner;
use crate::order::OrderLearner;
pub use crate::report::{
    CacheReport, Cost, Costs, Improvement, OrderReport, PhaseReport, Report, UnitReport,
};
pub use crate::settings::Settings;
pub use crate::shares::Shares;

/// Learns for one site. Its memory, and its work in each window, are bounded by its [`Settings`].
pub struct SiteLearner {
    pupil: Pupil,
    cache: CacheLearner,
    /// None for an engine whose order is not ours to choose.
    order: Option<OrderLearner>,
    windows: u64,
}

/// What the workers are to use in the next window.
pub struct Learned {
    /// The matcher that it is valid for.
    pub matcher: Fingerprint,
    /// The result cache. It holds sampled values: keep it off disks and out of logs.
    pub table: Vec<u8>,
    /// The best order so far.
    pub order: Vec<u8>,
    /// Figures for the operator.
    pub report: Report,
}

impl SiteLearner {
    /// None for an engine that learns nothing.
    pub fn new(engine: &dyn Engine, settings: Settings) -> Option<Self> {
        let pupil = engine.pupil()?;
        let order = engine.study().map(|study| OrderLearner::new(study, pupil.units(), &settings));
        Some(Self { pupil, cache: CacheLearner::new(&settings), order, windows: 0 })
    }

    /// Holds it to other bounds from now on.
    pub fn set_bounds(&mut self, settings: &Settings) {
        self.cache.set_bounds(settings);
        self.order.iter_mut().for_each(|order| order.set_bounds(settings));
    }

    /// Goes on from the order in an earlier learner's lesson for the same matcher.
    pub fn resume(&mut self, order: &[u8]) {
        self.order.iter_mut().for_each(|learner| learner.resume(Order::from_bytes(order)));
    }

    /// Counts a sampled value, on which a worker wanted these tests of a bank.
    pub fn value(&mut self, bank: usize, wanted: TestSet, value: &[u8]) {
        self.cache.value(bank, wanted, value);
    }

    /// Offers a sampled request. If the window has room for it, `play` is called to take it
    /// through a transaction that measures it.
    pub fn request(&mut self, play: impl FnOnce(&mut dyn Transaction)) {
        if let Some(order) = &mut self.order {
            order.request(play);
        }
    }

    /// Ends the window. One without samples changes nothing that was learned.
    pub fn close_window(&mut self) -> Learned {
        self.windows += 1;
        let (table, cache) = self.cache.close_window(&self.pupil);
        let (order, ordering) = self.order.as_mut().map(OrderLearner::close_window).unzip();
        Learned {
            matcher: self.pupil.fingerprint(),
            table,
            order: order.unwrap_or_default().to_bytes(),
            report: Report { window: self.windows, cache, order: ordering },
        }
    }
}
