//! Finds the events that a filter accepts.

use std::sync::Arc;

use rusqlite::{Connection, OpenFlags, OptionalExtension, params};
use serde::Serialize;
use utoipa::ToSchema;
use weir_events::{Condition, Event, EventId, Facet, Filter};

use super::segment::{Column, SEGMENT, Segment, Selection};
use super::{EventStore, lock, record};
use crate::Error;

/// A page of events.
#[derive(Serialize, ToSchema)]
#[schema(as = EventPage)]
pub struct Page {
    /// The last recorded first.
    pub events: Vec<Event>,
    /// The `before` of the next page, if there is one.
    pub next: Option<i64>,
}

impl EventStore {
    /// The event with this id.
    pub fn event(&self, id: EventId) -> Result<Option<Event>, Error> {
        Ok(self.search(&Filter { id: Some(id), ..Filter::default() }, None, 1)?.events.pop())
    }

    /// Up to `limit` events. `before` is the `next` of the page before.
    pub fn search(
        &self,
        filter: &Filter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page, Error> {
        let (reader, conditions) = (self.reader()?, filter.conditions());
        let (mut events, mut before) = (Vec::new(), before.unwrap_or(i64::MAX));
        for segment in reader.segments()? {
            if segment.event(0) >= before {
                continue;
            }
            let Some(selection) = segment.select(&conditions)? else { continue };
            for position in (0..segment.length).rev().filter(|&it| selection.has(it)) {
                let number = segment.event(position);
                if number >= before {
                    continue;
                }
                let Some(event) = reader.event(number)? else { continue };
                if events.len() == limit {
                    return Ok(Page { events, next: Some(before) });
                }
                events.push(event);
                before = number;
            }
        }
        Ok(Page { events, next: None })
    }

    pub(super) fn reader(&self) -> Result<Reader, Error> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        Ok(Reader { connection, newest: lock(&self.newest).clone() })
    }
}

/// Sees no event that is recorded after it was made. Those that are deleted meanwhile go missing.
pub struct Reader {
    pub connection: Connection,
    newest: Arc<Segment>,
}

impl Reader {
    /// The newest first.
    pub fn segments(&self) -> Result<Vec<View<'_>>, Error> {
        let view = |number, length, times| View { reader: self, number, length, times };
        let newest = self.newest.times().map(|it| view(self.newest.number, self.newest.length, it));
        let sql = "SELECT * FROM segments WHERE number < ? ORDER BY number DESC";
        let mut statement = self.connection.prepare(sql)?;
        let filled = statement.query_map([self.newest.number], |row| {
            Ok(view(row.get(0)?, SEGMENT as usize, (row.get(1)?, row.get(2)?)))
        })?;
        Ok(newest.map(Ok).into_iter().chain(filled).collect::<Result<_, _>>()?)
    }

    pub fn event(&self, number: i64) -> Result<Option<Event>, Error> {
        let sql = "SELECT record FROM events WHERE number = ?";
        let record = self.connection.prepare_cached(sql)?.query_row([number], |row| row.get(0));
        Ok(record.optional()?.and_then(|record: Vec<u8>| record::unpack(&record)))
    }
}

/// A segment, stored or not.
pub struct View<'a> {
    reader: &'a Reader,
    number: i64,
    length: usize,
    times: (i64, i64),
}

impl View<'_> {
    /// The number of the event at `position`.
    pub fn event(&self, position: usize) -> i64 {
        self.number * SEGMENT + position as i64
    }

    pub fn column(&self, facet: Facet) -> Result<Column, Error> {
        let Reader { connection, newest } = self.reader;
        if self.number == newest.number {
            return Ok(newest.column(facet));
        }
        let sql = "SELECT entries FROM columns WHERE segment = ? AND facet = ?";
        let mut statement = connection.prepare_cached(sql)?;
        let entries = statement.query_row(params![self.number, facet as u8], |row| row.get(0));
        Ok(entries.optional()?.map(Column).unwrap_or_default())
    }

    /// The positions that meet all `conditions`, if any do.
    pub fn select(&self, conditions: &[Condition]) -> Result<Option<Selection>, Error> {
        let mut selection = Selection::first(self.length);
        for Condition(facet, range) in conditions {
            if *facet == Facet::Id {
                let (start, end) = (Facet::time_of(&range.start), Facet::time_of(&range.end));
                let (earliest, latest) = self.times;
                if latest < start || end < earliest {
                    return Ok(None);
                } else if start < earliest && latest < end {
                    continue;
                }
            }
            selection.keep(&self.column(*facet)?.within(range));
            if selection.count() == 0 {
                return Ok(None);
            }
        }
        Ok(Some(selection))
    }

    /// The positions that meet `filter`.
    pub fn all_of(&self, filter: Filter) -> Result<Selection, Error> {
        Ok(self.select(&filter.conditions())?.unwrap_or_else(|| Selection::first(0)))
    }
}
