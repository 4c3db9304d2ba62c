//! The named differences between the core and libmodsecurity.
//!
//! The plain interpreter can undo each of them. That is how a comparison shows that a deviation,
//! and nothing else, caused a difference. Live traffic never runs with one undone.

use strum::{Display, EnumIter};

/// A place where the core departs from libmodsecurity on purpose. Each has a row in
/// `docs/compatibility.md`.
#[derive(Clone, Copy, Debug, Display, EnumIter, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[strum(serialize_all = "kebab-case")]
pub enum Deviation {
    /// Collections are read in request order, not in the order of libstdc++'s hash table.
    CollectionOrder,
    /// `@pm` finds a phrase that follows the start of another.
    PhraseAfterPartialPhrase,
    /// `multiMatch` tests every intermediate value that changed. From 3.0.13, libmodsecurity
    /// asks the transformation, and some answer wrongly.
    MultiMatchChanges,
    /// A regular expression has a budget that grows with the value, and running out of it
    /// refuses the request. From 3.0.10, reaching `SecPcreMatchLimit` counts as no match.
    BacktrackingBudget,
    /// `SecRuleUpdateTargetById ID "!ARGS:/pattern/"` excludes that collection's members alone,
    /// not whatever else of the rule's has a name that matches.
    ExclusionStaysInCollection,
    /// `SecRuleUpdateActionById` keeps the rule's disruptive action unless it names another.
    UpdateKeepsDisruption,
    /// A phase 5 rule that denies, too late to block, is logged all the same.
    LateDenialLogged,
    /// With body access off, the body is not read, nor is a response's after `allow`.
    /// libmodsecurity applies the size limit all the same, and shows the body to later phases.
    BodyAccessOff,
    /// `expirevar` takes effect; 3.0.9 ignores it.
    VariablesExpire,
    /// `htmlEntityDecode` knows an entity by its start, as in `&ltscript`; 3.0.9 does not.
    EntityPrefix,
    /// `cssDecode` and `utf8toUnicode` keep what follows a NUL; 3.0.9 drops it.
    BytesAfterNul,
    /// `%3f` does not end the path; in 3.0.9 it does.
    EncodedQuestionMark,
    /// A multipart field keeps the line breaks inside its value.
    MultipartLineBreaks,
    /// `MULTIPART_PART_HEADERS` holds lines without their ends; in 3.0.9 they have them.
    PartHeaderLineEnd,
    /// A part header's name must be printable ASCII; 3.0.9 takes any.
    PartHeaderName,
    /// Passing the argument or nesting limit refuses the request instead of dropping input.
    ArgumentLimit,
    /// Passing a body limit gives 413, or has the start inspected, instead of dropping input.
    BodyLimit,
    /// A gzip or deflate request body is inspected decompressed.
    CompressedBody,
    /// In JSON, an unpaired `\ud800` does not swallow the `\u` escape that follows it.
    UnpairedSurrogate,
    /// An empty multipart boundary is an error, instead of leaving the body unparsed.
    EmptyBoundary,
    /// A repeated part header is inspected, and a second `Content-Disposition` is an error.
    RepeatedPartHeader,
    /// An unclosed quote in `Content-Disposition` sets `MULTIPART_INVALID_QUOTING`.
    /// libmodsecurity reads past the end of the header.
    UnclosedQuote,
    /// A bad `%` escape in an argument's name sets `URLENCODED_ERROR`, as in 3.0.9. In 3.0.14,
    /// decoding the value clears the error.
    BadEscapeInName,
    /// A body that is built to cost the square of its size to parse is refused.
    ParsingCost,
}

/// A set of deviations.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Deviations(u32);

impl Deviations {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Whether `deviation` is in the set.
    pub fn contains(self, deviation: Deviation) -> bool {
        self.0 >> deviation as u32 & 1 == 1
    }
}

impl FromIterator<Deviation> for Deviations {
    fn from_iter<I: IntoIterator<Item = Deviation>>(deviations: I) -> Self {
        Self(deviations.into_iter().fold(0, |set, deviation| set | 1 << deviation as u32))
    }
}
