//! Each source's last ban, and which of them have changed.

use std::collections::{HashMap, HashSet};
use std::mem;

use jiff::{SignedDuration, Timestamp};
use weir_filter::{MOST_BANS, Source};
use weir_store::Ban;

/// A source that has not been banned for this long starts again with the shortest ban.
const MEMORY: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Of bans that have ended. The oldest go first.
const MOST_REMEMBERED: usize = 100_000;

/// There is no room for so many more bans.
#[derive(Debug, thiserror::Error)]
#[error("the table of bans is full, at {MOST_BANS}")]
pub struct Full;

pub struct Book {
    bans: HashMap<Source, Ban>,
    /// How many lasted at the last [`prune`](Self::prune), and have been added since.
    lasting: usize,
    /// Whose entries the tables do not have yet.
    unsent: HashSet<Source>,
    /// Whose entries the store does not have yet.
    unstored: HashSet<Source>,
    /// Whether a ban has found no room, and there has been none since.
    is_full: bool,
}

impl Book {
    pub fn new(stored: Vec<(Source, Ban)>) -> Self {
        let (unsent, unstored) = Default::default();
        let mut book =
            Self { bans: HashMap::from_iter(stored), lasting: 0, unsent, unstored, is_full: false };
        book.prune(Timestamp::now());
        book
    }

    /// Adds those of sources that it does not know.
    pub fn adopt(&mut self, stored: Vec<(Source, Ban)>) {
        for (source, ban) in stored {
            if !self.bans.contains_key(&source) && !self.unstored.contains(&source) {
                self.unsent.insert(source);
                self.bans.insert(source, ban);
            }
        }
    }

    /// The source's last ban, which may have ended.
    pub fn last(&self, source: Source) -> Option<&Ban> {
        self.bans.get(&source)
    }

    pub fn lasting(&self, now: Timestamp) -> impl Iterator<Item = (Source, &Ban)> {
        self.bans.iter().filter(move |(_, ban)| ban.until > now).map(|(&source, ban)| (source, ban))
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Enters all of `bans`, or none. Their sources must differ.
    pub fn enter(&mut self, bans: Vec<(Source, Ban)>, now: Timestamp) -> Result<(), Full> {
        let is_new =
            |(source, _): &&(Source, Ban)| self.last(*source).is_none_or(|it| it.until <= now);
        let lasting = self.lasting + bans.iter().filter(is_new).count();
        if lasting > MOST_BANS.max(self.lasting) {
            self.is_full |= self.lasting >= MOST_BANS;
            return Err(Full);
        }
        self.lasting = lasting;
        for (source, ban) in bans {
            self.bans.insert(source, ban);
            self.note(source);
        }
        Ok(())
    }

    /// Lifts a source's ban, and forgets its earlier ones. Returns whether it was banned.
    pub fn lift(&mut self, source: Source, now: Timestamp) -> bool {
        let was_banned = self
            .bans
            .remove(&source)
            .inspect(|_| self.note(source))
            .is_some_and(|it| it.until > now);
        self.lasting = self.lasting.saturating_sub(was_banned.into());
        was_banned
    }

    /// Forgets what ended long ago, and makes room for as many as have ended.
    pub fn prune(&mut self, now: Timestamp) {
        let mut ends: Vec<_> =
            self.bans.values().map(|it| it.until).filter(|&it| it <= now).collect();
        self.lasting = self.bans.len() - ends.len();
        self.is_full &= self.lasting >= MOST_BANS;
        let surplus = ends.len().checked_sub(MOST_REMEMBERED + 1);
        let crowded_out = surplus.map(|surplus| *ends.select_nth_unstable(surplus).1);
        let oldest = crowded_out.unwrap_or(Timestamp::MIN).max(now - MEMORY);
        self.unstored.extend(self.bans.extract_if(|_, ban| ban.until <= oldest).map(|it| it.0));
    }

    /// Has the source's entry sent and stored again.
    pub fn note(&mut self, source: Source) {
        self.unsent.insert(source);
        self.unstored.insert(source);
    }

    pub fn take_unsent(&mut self) -> Vec<(Source, Option<Ban>)> {
        let sources = mem::take(&mut self.unsent);
        self.entries(sources)
    }

    pub fn take_unstored(&mut self) -> Vec<(Source, Option<Ban>)> {
        let sources = mem::take(&mut self.unstored);
        self.entries(sources)
    }

    /// Undoes [`take_unstored`](Self::take_unstored).
    pub fn put_back(&mut self, changes: Vec<(Source, Option<Ban>)>) {
        self.unstored.extend(changes.into_iter().map(|(source, _)| source));
    }

    fn entries(&self, sources: HashSet<Source>) -> Vec<(Source, Option<Ban>)> {
        sources.into_iter().map(|source| (source, self.last(source).cloned())).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;
    use std::ops::Range;

    use weir_store::BanCause;

    use super::*;

    fn source(number: usize) -> Source {
        Source::of(Ipv4Addr::from_bits(number as u32).into()).unwrap()
    }

    fn time(seconds: usize) -> Timestamp {
        Timestamp::from_second(1_000_000 + seconds as i64).unwrap()
    }

    /// Each ends at the second of its number.
    fn bans(numbers: Range<usize>) -> Vec<(Source, Ban)> {
        let (since, cause, comment) = (time(0), BanCause::Rate, String::new());
        let ban = Ban {
            since,
            until: since,
            count: 1,
            cause,
            proxied: false,
            site: None,
            author: None,
            comment,
        };
        numbers.map(|it| (source(it), Ban { until: time(it), ..ban.clone() })).collect()
    }

    #[test]
    fn it_is_bounded_and_gives_up_no_ban_that_lasts() {
        let (mut book, end) = (Book::new(Vec::new()), MOST_BANS + 1);
        book.enter(bans(1..end), time(0)).unwrap();
        assert!(book.enter(bans(end..end + 1), time(0)).is_err() && book.is_full());
        book.enter(bans(5..6), time(0)).unwrap();

        book.prune(time(10));
        assert!(!book.is_full() && book.enter(bans(end..end + 11), time(10)).is_err());
        book.enter(bans(end..end + 10), time(10)).unwrap();
        assert_eq!(book.lasting(time(10)).count(), MOST_BANS);

        book.take_unstored();
        book.prune(time(end + 10));
        assert!(book.last(source(10)).is_none() && book.last(source(11)).is_some());
        assert_eq!(book.take_unstored().iter().filter(|(_, ban)| ban.is_none()).count(), 10);
        book.prune(time(end + 10) + MEMORY);
        assert!(book.bans.is_empty());
    }
}
