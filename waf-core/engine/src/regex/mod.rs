//! PCRE2 with JIT, compiled as libmodsecurity compiles it, under a backtracking budget.

mod pcre2;
mod ration;

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;
use std::{fmt, iter};

use pcre2_sys::{
    PCRE2_ANCHORED, PCRE2_CASELESS, PCRE2_DOTALL, PCRE2_MULTILINE, PCRE2_USE_OFFSET_LIMIT,
};

use self::pcre2::{Code, SEARCHER, Searcher};
pub(crate) use self::ration::Ration;
use self::ration::Stopwatch;
use crate::clock::thread_time;

/// Backtracking steps that any search may take, and those that each byte of the value adds.
const STEPS: usize = 200_000;
const STEPS_PER_BYTE: usize = 1_000;
/// PCRE2 does not count the bytes that a simple loop steps over, so processor time is bounded too.
const TIME: Duration = Duration::from_millis(50);
const TIME_PER_BYTE: Duration = Duration::from_micros(2);
/// The time is looked at between windows of starting points: at most so many, of at least so many.
const MOST_WINDOWS: usize = 256;
const SMALLEST_WINDOW: usize = 512;
/// How many starting points share a budget where one needs more than its part.
const POOLED_STARTS: usize = 256;

/// A search ran out of its budget, so that neither a match nor a miss is known.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Exhausted;

/// How long a search may backtrack.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Budget {
    /// In all, a number of steps that grows in line with the value.
    Linear,
    /// The same, at the cost of the time that the core gives all the searches of a phase.
    Rationed,
    /// As in libmodsecurity: this many steps from each starting point.
    PerStart(u32),
}

/// The processor time that the work on one value may take.
pub struct Allowance {
    time: Duration,
    /// Set at the first check, so that work which needs none never reads the clock.
    deadline: Option<Duration>,
}

impl Allowance {
    /// For `value`.
    pub fn new(value: &[u8]) -> Self {
        let bytes = u32::try_from(value.len()).unwrap_or(u32::MAX);
        Self { time: TIME + TIME_PER_BYTE * bytes, deadline: None }
    }

    /// Fails once the time since the first check is used up.
    pub fn check(&mut self) -> Result<(), Exhausted> {
        let now = thread_time();
        if now > *self.deadline.get_or_insert(now + self.time) { Err(Exhausted) } else { Ok(()) }
    }
}

fn steps_for(value: &[u8]) -> usize {
    STEPS + STEPS_PER_BYTE * value.len()
}

/// A regular expression on bytes, with `DOTALL` and `MULTILINE`.
pub struct Regex {
    pattern: Vec<u8>,
    options: u32,
    code: Code,
    plain: Option<Plain>,
    /// Whether a search may be cut into windows of starting points, to the same effect.
    is_divisible: bool,
    /// Several starting points as one anchored attempt, so that PCRE2 counts their steps together.
    pooled: OnceLock<Option<Code>>,
}

/// A pattern whose match shows without a search, which costs more to set up than these take.
enum Plain {
    /// `^.*$`, with which rules capture a whole value.
    Everything,
    /// `^` and a word, with which they select the members of a collection.
    Prefix(usize),
}

impl Plain {
    fn of(pattern: &[u8]) -> Option<Self> {
        let is_word = |text: &[u8]| text.iter().all(|&it| it.is_ascii_alphanumeric() || it == b'_');
        match pattern {
            b"^.*$" => Some(Self::Everything),
            [b'^', word @ ..] if is_word(word) => Some(Self::Prefix(word.len())),
            _ => None,
        }
    }
}

/// The groups of a match; group 0 is all of it.
pub struct Groups<'a>(&'a [usize]);

impl Groups<'_> {
    /// The whole match.
    pub fn whole(&self) -> Range<usize> {
        self.0[0].min(self.0[1])..self.0[1]
    }

    /// Each group that took part, with its number.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let groups = self.0.chunks_exact(2).map(|ends| ends[0]..ends[1]).enumerate();
        groups.filter(|(_, range)| range.end != usize::MAX && range.start <= range.end)
    }
}

impl Regex {
    /// Compiles `pattern`, or says where it is wrong.
    pub fn new(pattern: &[u8]) -> Result<Self, String> {
        Self::with_options(pattern, PCRE2_DOTALL | PCRE2_MULTILINE)
    }

    /// Compiles `pattern` to ignore case, as for the keys of a collection.
    pub fn caseless(pattern: &[u8]) -> Result<Self, String> {
        Self::with_options(pattern, PCRE2_DOTALL | PCRE2_MULTILINE | PCRE2_CASELESS)
    }

    fn with_options(pattern: &[u8], options: u32) -> Result<Self, String> {
        let code = Code::compile(pattern, options | PCRE2_USE_OFFSET_LIMIT)?;
        let has = |text: &[u8]| memchr::memmem::find(pattern, text).is_some();
        let knows_its_start =
            [&b"(*"[..], b"(?R", b"(?0", br"\g<0", br"\g'0", br"\G"].into_iter().any(has);
        let is_divisible = !code.is_anchored && !knows_its_start;
        Ok(Self {
            pattern: pattern.to_vec(),
            options,
            code,
            plain: Plain::of(pattern),
            is_divisible,
            pooled: OnceLock::new(),
        })
    }

    /// The text that it was compiled from.
    pub fn pattern(&self) -> &[u8] {
        &self.pattern
    }

    /// Makes the machine code now rather than at first use, so that forked workers share it.
    pub fn warm(&self) {
        self.code.jit();
    }

    /// Whether it matches anywhere in `value`.
    pub fn is_match(&self, value: &[u8]) -> Result<bool, Exhausted> {
        Ok(self.search(value, 0, Budget::Linear, |_| ())?.is_some())
    }

    /// Finds the first match from `start` on, and passes its groups to `found`.
    pub fn search<T>(
        &self,
        value: &[u8],
        start: usize,
        budget: Budget,
        found: impl FnOnce(Groups<'_>) -> T,
    ) -> Result<Option<T>, Exhausted> {
        // Only a match at the very start is told here. A later line may still hold one.
        match self.plain.as_ref().filter(|_| start == 0) {
            Some(Plain::Everything) => return Ok(Some(found(Groups(&[0, value.len()])))),
            Some(&Plain::Prefix(length)) if value.starts_with(&self.pattern[1..]) => {
                return Ok(Some(found(Groups(&[0, length]))));
            }
            _ => {}
        }
        if self.is_divisible && !matches!(budget, Budget::PerStart(_)) {
            return self.search_among(value, iter::once(start..value.len() + 1), budget, found);
        }
        self.warm();
        Search::run(value, budget, found, |search| match budget {
            Budget::PerStart(steps) => {
                search.attempt(&self.code, start..usize::MAX, steps as usize)
            }
            _ if self.code.is_anchored => search.persist(&self.code, start),
            _ => search.attempt(&self.code, start..usize::MAX, search.share()),
        })
    }

    /// The same from the start under a linear budget, where no match can start outside
    /// `stretches`, which are in order.
    pub fn search_among<T>(
        &self,
        value: &[u8],
        stretches: impl Iterator<Item = Range<usize>>,
        budget: Budget,
        found: impl FnOnce(Groups<'_>) -> T,
    ) -> Result<Option<T>, Exhausted> {
        if !self.is_divisible {
            return self.search(value, 0, budget, found);
        }
        self.warm();
        Search::run(value, budget, found, |search| self.search_in_windows(search, stretches))
    }

    /// PCRE2 counts steps anew at each starting point, so each gets an even share of them. That
    /// is nearly always enough; where it is not, a few starting points get them all.
    fn search_in_windows(
        &self,
        search: &mut Search<'_>,
        stretches: impl Iterator<Item = Range<usize>>,
    ) -> Result<usize, Exhausted> {
        let window = SMALLEST_WINDOW.max(search.value.len() / MOST_WINDOWS);
        let (mut start, mut unchecked) = (0, 0);
        for stretch in stretches {
            start = start.max(stretch.start);
            while start < stretch.end {
                if unchecked >= window {
                    search.check_time()?;
                    unchecked = 0;
                }
                let starts = start..stretch.end.min(start + window);
                let (groups, tried) =
                    match search.attempt(&self.code, starts.clone(), search.share()) {
                        Ok(groups) => (groups, starts.len()),
                        Err(Exhausted) => {
                            unchecked = window;
                            (search.persist(self.pooled().ok_or(Exhausted)?, start)?, POOLED_STARTS)
                        }
                    };
                if groups > 0 {
                    return Ok(groups);
                }
                (start, unchecked) = (start + tried, unchecked + tried);
            }
        }
        Ok(0)
    }

    fn pooled(&self) -> Option<&Code> {
        let compile = || {
            let opening = format!(r"\G.{{0,{}}}?\K(?:", POOLED_STARTS - 1);
            let wrapped = [opening.as_bytes(), &self.pattern, br"\E)"].concat();
            Code::compile(&wrapped, self.options | PCRE2_ANCHORED).ok()
        };
        self.pooled.get_or_init(compile).as_ref()
    }
}

/// The calls of PCRE2 for one pattern and one value. Each returns how many groups are set.
struct Search<'a> {
    searcher: &'a mut Searcher,
    value: &'a [u8],
    allowance: Allowance,
    stopwatch: Option<Stopwatch>,
}

impl Search<'_> {
    fn run<T>(
        value: &[u8],
        budget: Budget,
        found: impl FnOnce(Groups<'_>) -> T,
        calls: impl FnOnce(&mut Search<'_>) -> Result<usize, Exhausted>,
    ) -> Result<Option<T>, Exhausted> {
        SEARCHER.with_borrow_mut(|searcher| {
            let allowance = Allowance::new(value);
            let stopwatch = if budget == Budget::Rationed { Stopwatch::start()? } else { None };
            let groups = calls(&mut Search { searcher, value, allowance, stopwatch })?;
            Ok((groups > 0).then(|| found(searcher.groups(groups))))
        })
    }

    fn check_time(&mut self) -> Result<(), Exhausted> {
        self.stopwatch.iter_mut().try_for_each(Stopwatch::lap)?;
        self.allowance.check()
    }

    /// The steps of one starting point, if all get the same.
    fn share(&self) -> usize {
        steps_for(self.value) / (self.value.len() + 1)
    }

    fn attempt(
        &mut self,
        code: &Code,
        starts: Range<usize>,
        steps: usize,
    ) -> Result<usize, Exhausted> {
        self.searcher.run(code, self.value, starts, steps)
    }

    /// Gives an anchored pattern all the steps. PCRE2 cannot be interrupted, so it starts again
    /// with twice as many for as long as there is time.
    fn persist(&mut self, code: &Code, start: usize) -> Result<usize, Exhausted> {
        let (mut steps, most) = (STEPS / 2, steps_for(self.value));
        loop {
            match self.attempt(code, start..usize::MAX, steps) {
                Err(Exhausted) if steps < most => self.check_time()?,
                result => return result,
            }
            steps = most.min(2 * steps);
        }
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/", self.pattern.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_pattern_finds_what_pcre2_does() {
        for pattern in ["^.*$", "^ab_1", "^"] {
            let quick = Regex::new(pattern.as_bytes()).unwrap();
            let slow = Regex { plain: None, ..Regex::new(pattern.as_bytes()).unwrap() };
            assert!(quick.plain.is_some());
            for value in ["", "\n", "ab_1", "ab_12\n", "AB_1", "x\nab_1\r\n", "a\0b"] {
                let find = |it: &Regex| {
                    it.search(value.as_bytes(), 0, Budget::Linear, |it| Vec::from_iter(it.iter()))
                };
                assert_eq!(find(&quick), find(&slow), "{pattern} in {value:?}");
            }
        }
    }

    type Group = (usize, Range<usize>);

    fn groups(pattern: &str, value: &[u8]) -> Result<Option<Vec<Group>>, Exhausted> {
        let regex = Regex::new(pattern.as_bytes()).unwrap();
        regex.search(value, 0, Budget::Linear, |groups| groups.iter().collect())
    }

    #[test]
    fn groups_that_took_no_part_are_left_out() {
        assert_eq!(groups("(a)?(b)", b"xb"), Ok(Some(vec![(0, 1..2), (2, 1..2)])));
    }

    #[test]
    fn one_costly_starting_point_may_use_the_whole_budget() {
        let value = [b"x<", &b"ab".repeat(50_000)[..], b">"].concat();
        assert_eq!(groups("<(?:a|b|ab)*?>", &value), Ok(Some(vec![(0, 1..value.len())])));
    }

    #[test]
    fn a_match_is_found_at_either_side_of_a_window() {
        for length in SMALLEST_WINDOW - 3..SMALLEST_WINDOW + 3 {
            let value = [&b"-".repeat(length)[..], b"ab"].concat();
            assert_eq!(groups(r"(?<=-)ab$", &value), Ok(Some(vec![(0, length..length + 2)])));
            assert_eq!(groups(r"(?<=b)$", &value), Ok(Some(vec![(0, length + 2..length + 2)])));
        }
    }

    #[test]
    fn quadratic_scanning_runs_out_too() {
        let value = [&b"$a[".repeat(300_000)[..], b"(1)"].concat();
        assert_eq!(groups(r"\$a\[[^\]]+[\]!]", &value), Err(Exhausted));
    }

    #[test]
    fn exponential_backtracking_is_neither_match_nor_miss() {
        assert_eq!(
            groups(r"^(?:a|aa)+\1?(b)?$", &[&[b'a'; 80][..], b"!"].concat()),
            Err(Exhausted)
        );
    }
}
