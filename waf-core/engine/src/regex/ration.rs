//! The processor time that the matcher's searches may take in one phase, and then the evaluator's.
//!
//! The budget of a single search lets a request of many values, each just within it, hold a worker
//! for minutes. A search that finds the ration used up is [`Exhausted`], which never counts as a
//! miss: the matcher leaves the test undecided, and the evaluator refuses the request.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::Exhausted;
use crate::clock::thread_time;

/// What any phase gets, and what each byte of the exchange adds. The dearest honest text that was
/// found, a JSON schema in one field, takes about a quarter of that.
const TIME: Duration = Duration::from_millis(20);
const TIME_PER_BYTE: Duration = Duration::from_micros(4);
/// An upload adds to the size at no cost, so it must not buy time without end.
const MOST_TIME: Duration = Duration::from_secs(5);
/// Reading the processor's clock takes a system call, so it is done once in this much searching.
const SETTLED_EVERY: Duration = Duration::from_micros(500);

thread_local!(static OPEN: Cell<Option<Account>> = const { Cell::new(None) });

#[derive(Clone, Copy)]
struct Account {
    whole: Duration,
    left: Duration,
    /// By the wall clock, which also runs while the thread does not.
    unsettled: Duration,
    /// The thread's processor time at the last settlement.
    settled_at: Option<Duration>,
}

/// While it lives, this thread's rationed searches draw on it.
#[must_use]
pub struct Ration(());

impl Ration {
    /// For an exchange of so many bytes.
    pub fn open(bytes: u64) -> Self {
        let whole = TIME + TIME_PER_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX);
        OPEN.set(Some(Account::new(whole.min(MOST_TIME))));
        Self(())
    }

    /// Fills the open one up. The matcher also searches what exclusions hide and what no rule will
    /// reach, and that must not get the request refused.
    pub fn renew() {
        OPEN.set(OPEN.get().map(|account| Account::new(account.whole)));
    }

    /// Whether one is open, and has nothing left.
    pub fn is_spent() -> bool {
        OPEN.get().is_some_and(|account| account.left.is_zero())
    }
}

impl Drop for Ration {
    fn drop(&mut self) {
        OPEN.set(None);
    }
}

/// Charges the open ration for the time of one search.
pub struct Stopwatch(Instant);

impl Stopwatch {
    /// None if no ration is open.
    pub fn start() -> Result<Option<Self>, Exhausted> {
        match OPEN.get() {
            Some(account) if account.left.is_zero() => Err(Exhausted),
            account => Ok(account.map(|_| Self(Instant::now()))),
        }
    }

    /// Charges for the time since the last lap, and fails if that leaves nothing.
    pub fn lap(&mut self) -> Result<(), Exhausted> {
        let (Some(mut account), now) = (OPEN.get(), Instant::now()) else { return Ok(()) };
        account.add(now - std::mem::replace(&mut self.0, now), thread_time);
        OPEN.set(Some(account));
        if account.left.is_zero() { Err(Exhausted) } else { Ok(()) }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        // A search that has ended keeps its result. The next one fails.
        _ = self.lap();
    }
}

impl Account {
    fn new(whole: Duration) -> Self {
        Self { whole, left: whole, unsettled: Duration::ZERO, settled_at: None }
    }

    /// Charges the lesser of the two clocks, so that waiting for a processor costs nothing.
    fn add(&mut self, elapsed: Duration, thread_time: impl FnOnce() -> Duration) {
        self.unsettled += elapsed;
        if self.unsettled >= SETTLED_EVERY {
            let now = thread_time();
            let worked = self.settled_at.replace(now).map_or(SETTLED_EVERY, |then| now - then);
            self.left = self.left.saturating_sub(worked.min(std::mem::take(&mut self.unsettled)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_waiting_nor_other_work_is_charged() {
        let millis = Duration::from_millis;
        let mut account = Account::new(millis(50));
        account.add(millis(900), || millis(100));
        account.add(millis(900), || millis(102));
        account.add(millis(3), || millis(800));
        assert_eq!(account.left, millis(45) - SETTLED_EVERY);
    }
}
