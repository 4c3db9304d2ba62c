//! The values behind a log entry.

use std::ops::Range;

use crate::exclusion::split_name;

const EXCERPT_BYTES: usize = 200;
/// How much of an excerpt lies before the match, if the value is cut.
const LEAD_BYTES: usize = 40;
const TARGET_BYTES: usize = 512;

/// A part of the exchange that a rule matched.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Hit {
    /// As an exclusion names it, such as `ARGS:q`.
    pub target: Vec<u8>,
    /// The value as the rule saw it, or the part of it around the match.
    pub excerpt: Vec<u8>,
    /// The start and end of the match in the excerpt, where the engine knows them.
    pub span: Option<(u16, u16)>,
}

impl Hit {
    /// The most that one log entry has.
    pub const MOST: usize = 16;

    /// Cuts `value` to size around `span`. None for what rules have computed, such as `TX:score`.
    pub fn new(target: &[u8], value: &[u8], span: Option<Range<usize>>) -> Option<Self> {
        split_name(target)?;
        let wanted = span.as_ref().map_or(0, |span| span.start.saturating_sub(LEAD_BYTES));
        let start = wanted.min(value.len().saturating_sub(EXCERPT_BYTES));
        let excerpt = &value[start..value.len().min(start + EXCERPT_BYTES)];
        let within = |offset: usize| (offset.saturating_sub(start)).min(excerpt.len()) as u16;
        Some(Self {
            target: target[..target.len().min(TARGET_BYTES)].to_vec(),
            excerpt: excerpt.to_vec(),
            span: span.map(|span| (within(span.start), within(span.end))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_excerpt_holds_the_start_of_the_match_wherever_that_is() {
        for (before, after) in [(0, 0), (0, 999), (999, 0), (999, 999), (100, 10)] {
            let value = format!("{}attack{}", "-".repeat(before), "-".repeat(after));
            let hit = Hit::new(b"ARGS:q", value.as_bytes(), Some(before..before + 6)).unwrap();
            let (start, end) = hit.span.unwrap();
            assert_eq!(&hit.excerpt[start.into()..end.into()], b"attack");
            assert_eq!(hit.excerpt.len(), value.len().min(EXCERPT_BYTES));
        }
        let long = Hit::new(b"REQUEST_BODY", &[0; 100_000], Some(70_000..90_000)).unwrap();
        assert_eq!(long.span, Some((40, 200)));
    }
}
