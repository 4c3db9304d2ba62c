//! Filters a long body without making a transformed copy of it: it passes through a chain of
//! transformations and into Hyperscan one window at a time.

use weir_seclang::Transformation;

use super::TestSet;
use super::cache::Cache;
use super::group::Group;
use super::hyperscan::Mode;
use crate::operator::Operator;
use crate::transform::Transformer;

const WINDOW: usize = 32 << 10;

/// Gives the length of a start of the bytes that is transformed the same whatever follows it, and
/// after which the rest is transformed as if it stood alone.
type Cut = fn(&[u8]) -> usize;

/// The tests of one chain, all of whose transformations can work piece by piece.
pub struct StreamedGroup {
    group: Group,
    chain: Vec<(Transformation, Cut)>,
}

impl StreamedGroup {
    /// `members` must not have `multiMatch`, for only the end of the chain is searched.
    pub fn new(
        chain: &[Transformation],
        members: &[(usize, &Operator)],
        cache: &Cache,
    ) -> Option<Self> {
        let chain = chain.iter().map(|&step| Some((step, cut_of(step)?))).collect::<Option<_>>()?;
        Some(Self { group: Group::new(members, Mode::Stream, cache)?, chain })
    }

    pub fn tests(&self) -> TestSet {
        self.group.tests
    }

    /// The tests that cannot match `value`.
    pub fn misses(&self, transformer: &Transformer, value: &[u8]) -> TestSet {
        let mut held = vec![Vec::new(); self.chain.len()];
        let (mut piece, mut output) = (Vec::new(), Vec::new());
        self.group.misses_in_pieces(|search| {
            // The empty window at the end flushes what the steps have held back.
            value.chunks(WINDOW).chain([&[][..]]).all(|window| {
                piece.clear();
                piece.extend_from_slice(window);
                for (&(step, cut), held) in self.chain.iter().zip(&mut held) {
                    piece.splice(..0, held.drain(..));
                    let length = if window.is_empty() { piece.len() } else { cut(&piece) };
                    held.extend(piece.drain(length..));
                    if transformer.apply(step, &piece, &mut output) {
                        std::mem::swap(&mut piece, &mut output);
                    }
                }
                // An escape that never ends would be copied again for each window.
                held.iter().all(|held| held.len() <= WINDOW) && search(&piece)
            })
        })
    }
}

/// An escape holds its opening byte only once, so the place before that byte is always a cut.
fn cut_of(transformation: Transformation) -> Option<Cut> {
    use Transformation::*;
    Some(match transformation {
        Lowercase | Uppercase | RemoveNulls | ReplaceNulls | RemoveWhitespace => <[u8]>::len,
        UrlDecode | UrlDecodeUni => |bytes| {
            let mut tail = (0..bytes.len()).rev().take("%u0000".len());
            tail.find(|&at| bytes[at] == b'%').unwrap_or(bytes.len())
        },
        HtmlEntityDecode => |bytes| {
            let before_name = bytes.iter().rposition(|&b| !b.is_ascii_alphanumeric() && b != b'#');
            before_name.filter(|&at| bytes[at] == b'&').unwrap_or(bytes.len())
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use strum::IntoEnumIterator;

    use super::*;

    fn transformed(transformation: Transformation, input: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        let changed = Transformer::default().apply(transformation, input, &mut out);
        if changed { out } else { input.to_vec() }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_cut_does_not_change_the_result(text in "(%|%u|&|&#|&#x|&lt|[0-4aF; +\0]){0,12}") {
            for (step, cut) in Transformation::iter().filter_map(|t| Some((t, cut_of(t)?))) {
                for seen in 0..=text.len() {
                    let (start, rest) = text.as_bytes().split_at(cut(&text.as_bytes()[..seen]));
                    let in_pieces = [transformed(step, start), transformed(step, rest)].concat();
                    prop_assert_eq!(in_pieces, transformed(step, text.as_bytes()), "{}", step);
                }
            }
        }
    }
}
