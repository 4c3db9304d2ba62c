//! The index of 4,096 events with consecutive numbers.
//!
//! SQLite uses one index for a query, so two common conditions that seldom meet would cost it a
//! visit to half of all events. Here each facet is a *column*: its sorted values, each with the
//! positions of the events that have it. A condition costs one pass over one blob for each segment.
//!
//! An entry of a column is the value's length, the value, the length of the positions in bytes,
//! and the positions. Lengths and positions have two bytes, the low one first.

use std::collections::BTreeMap;
use std::ops::Range;

use rusqlite::{Connection, params};
use weir_events::{Event, Facet};

use super::record;
use crate::Error;

pub const SEGMENT: i64 = 4096;

#[derive(Clone, Default)]
pub struct Segment {
    pub number: i64,
    /// The positions up to its last event. Those of deleted events are in no column.
    pub length: usize,
    columns: BTreeMap<Facet, BTreeMap<Vec<u8>, Vec<u8>>>,
}

impl Segment {
    pub fn new(number: i64) -> Self {
        Self { number, ..Self::default() }
    }

    /// Indexes the events that are stored.
    pub fn build(connection: &Connection, number: i64) -> Result<Self, Error> {
        let mut segment = Self::new(number);
        let sql = "SELECT number, record FROM events WHERE number >= ? AND number < ?";
        let mut statement = connection.prepare_cached(sql)?;
        let mut rows = statement.query([number * SEGMENT, (number + 1) * SEGMENT])?;
        while let Some(row) = rows.next()? {
            segment.length = (row.get::<_, i64>(0)? % SEGMENT) as usize;
            match record::unpack(&row.get::<_, Vec<u8>>(1)?) {
                Some(event) => segment.push(&event),
                None => segment.length += 1,
            }
        }
        Ok(segment)
    }

    pub fn next_event(&self) -> i64 {
        self.number * SEGMENT + self.length as i64
    }

    pub fn push(&mut self, event: &Event) {
        for &facet in Facet::ALL {
            let column = self.columns.entry(facet).or_default();
            for value in facet.values(event) {
                column.entry(value).or_default().extend((self.length as u16).to_le_bytes());
            }
        }
        self.length += 1;
    }

    /// The times of its earliest and latest events, if it has any.
    pub fn times(&self) -> Option<(i64, i64)> {
        let ids = self.columns.get(&Facet::Id)?;
        Some((Facet::time_of(ids.keys().next()?), Facet::time_of(ids.keys().next_back()?)))
    }

    pub fn column(&self, facet: Facet) -> Column {
        let mut bytes = Vec::new();
        let entries = self.columns.get(&facet).into_iter().flatten();
        for part in entries.flat_map(|(value, positions)| [value, positions]) {
            bytes.extend((part.len() as u16).to_le_bytes());
            bytes.extend_from_slice(part);
        }
        Column(bytes)
    }

    /// Takes the place of whatever is stored under its number.
    pub fn store(&self, connection: &Connection) -> Result<(), Error> {
        connection.execute("DELETE FROM segments WHERE number = ?", [self.number])?;
        let Some((earliest, latest)) = self.times() else { return Ok(()) };
        connection
            .execute("INSERT INTO segments VALUES (?, ?, ?)", [self.number, earliest, latest])?;
        let mut insert = connection.prepare_cached("INSERT INTO columns VALUES (?, ?, ?)")?;
        for &facet in Facet::ALL {
            insert.execute(params![self.number, facet as u8, self.column(facet).0])?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Column(pub Vec<u8>);

impl Column {
    /// Each value with its positions, in rising order. They end where the column is damaged.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], impl Iterator<Item = usize>)> {
        fn part<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
            let length = rest.split_off(..2)?;
            rest.split_off(..usize::from(u16::from_le_bytes([length[0], length[1]])))
        }
        let position = |bytes: &[u8; 2]| usize::from(u16::from_le_bytes(*bytes)) % SEGMENT as usize;
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            Some((part(&mut rest)?, part(&mut rest)?.as_chunks().0.iter().map(position)))
        })
    }

    /// The events with a value in `range`.
    pub fn within(&self, range: &Range<Vec<u8>>) -> Selection {
        let entries = self.entries().skip_while(|(value, _)| **value < *range.start);
        let entries = entries.take_while(|(value, _)| **value < *range.end);
        entries.flat_map(|(_, positions)| positions).collect()
    }
}

/// Some of a segment's positions.
#[derive(Clone)]
pub struct Selection([u64; SEGMENT as usize / 64]);

impl Selection {
    /// The first `length`.
    pub fn first(length: usize) -> Self {
        let word = |at: usize| u64::MAX.unbounded_shl(length.saturating_sub(at * 64) as u32);
        Self(std::array::from_fn(|at| !word(at)))
    }

    pub fn has(&self, position: usize) -> bool {
        self.0[position / 64] >> (position % 64) & 1 == 1
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word &= other);
    }
}

impl FromIterator<usize> for Selection {
    fn from_iter<T: IntoIterator<Item = usize>>(positions: T) -> Self {
        let mut selection = Self::first(0);
        positions.into_iter().for_each(|it| selection.0[it / 64] |= 1 << (it % 64));
        selection
    }
}
