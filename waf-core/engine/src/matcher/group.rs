//! Tests that Hyperscan searches for in one pass.

use std::ffi::CString;
use std::fmt::Write;

use super::TestSet;
use super::cache::Cache;
use super::hyperscan::{self, Database, Expression, Mode};
use crate::operator::Operator;

/// A database that tells which of its tests cannot match a value. What it does find is confirmed
/// by the operator itself, so it may find too much.
pub struct Group {
    pub tests: TestSet,
    database: Database,
    /// The test behind each of the database's ids. Ids are the group's own, so that its cached
    /// database stays good when other rules change.
    by_id: Vec<usize>,
}

impl Group {
    /// Compiles as many of `members` as Hyperscan takes, or finds them in the cache.
    pub fn new(members: &[(usize, &Operator)], mode: Mode, cache: &Cache) -> Option<Self> {
        let expressions: Vec<Expression> =
            (0..).zip(members).flat_map(|(id, (_, operator))| expressions(operator, id)).collect();
        let mut key = format!("hyperscan {mode:?} {}\n", hyperscan::platform()).into_bytes();
        for Expression { pattern, flags, id } in &expressions {
            key.extend(
                format!("{id} {flags} ").bytes().chain(pattern.as_bytes_with_nul().to_vec()),
            );
        }

        // The format: a byte for each member that says whether it was taken, then the database.
        let build = || {
            let (taken, database) = compile(expressions.clone(), mode).unzip();
            let taken: Vec<Expression> = taken.unwrap_or_default();
            let is_taken = |id| u8::from(taken.iter().any(|each| each.id == id));
            let database = database.and_then(|database| database.to_bytes()).unwrap_or_default();
            (0..members.len() as u32).map(is_taken).chain(database).collect()
        };
        let bytes = cache.get_or_build(&key, build);
        let (taken, database) = bytes.split_at_checked(members.len())?;
        let by_id: Vec<usize> = members.iter().map(|&(test, _)| test).collect();
        let tests =
            by_id.iter().zip(taken).filter(|(_, taken)| **taken == 1).map(|(&test, _)| test);
        Some(Self { tests: tests.collect(), database: Database::from_bytes(database)?, by_id })
    }

    /// The tests that cannot match `value`.
    pub fn misses(&self, value: &[u8]) -> TestSet {
        let mut found = TestSet::EMPTY;
        let scanned = self.database.scan(value, |id| found.insert(self.by_id[id as usize]));
        if scanned { self.tests - found } else { TestSet::EMPTY }
    }

    /// The same in stream mode, for a value that `feed` passes on in pieces.
    pub fn misses_in_pieces(
        &self,
        feed: impl FnOnce(&mut dyn FnMut(&[u8]) -> bool) -> bool,
    ) -> TestSet {
        let mut found = TestSet::EMPTY;
        let scanned = self.database.scan_pieces(feed, |id| found.insert(self.by_id[id as usize]));
        if scanned { self.tests - found } else { TestSet::EMPTY }
    }
}

/// Expressions of which one matches whenever the operator does.
fn expressions(operator: &Operator, id: u32) -> Vec<Expression> {
    let expression = |pattern: Vec<u8>, flags| {
        let flags = flags | hyperscan::SINGLE_MATCH | hyperscan::ALLOW_EMPTY;
        CString::new(pattern).ok().map(|pattern| Expression { pattern, flags, id })
    };
    let literal = |text: &[u8], flags| {
        let mut escaped = String::new();
        text.iter().for_each(|byte| _ = write!(escaped, "\\x{byte:02x}"));
        expression(escaped.into_bytes(), flags)
    };
    match (operator, operator.regex()) {
        (_, Some(regex)) => {
            let flags = hyperscan::DOTALL | hyperscan::MULTILINE;
            expression(regex.pattern().to_vec(), flags).into_iter().collect()
        }
        (Operator::Phrases(phrases), _) => {
            phrases.phrases().iter().filter_map(|text| literal(text, hyperscan::CASELESS)).collect()
        }
        _ => Vec::new(),
    }
}

/// Compiles what can be compiled, and returns which expressions that was.
fn compile(mut expressions: Vec<Expression>, mode: Mode) -> Option<(Vec<Expression>, Database)> {
    while !expressions.is_empty() {
        let error = match Database::compile(&expressions, mode) {
            Ok(database) => return Some((expressions, database)),
            Err(error) => error,
        };
        let longest =
            || (0..expressions.len()).max_by_key(|&i| expressions[i].pattern.count_bytes());
        let culprit = error.expression.or_else(longest)?;
        // Prefilter mode approximates look-around well. What it makes of a pattern
        // that is too large matches nearly everything, and only slows the others down.
        let is_too_large = error.expression.is_none() || error.message.contains("too large");
        let Expression { flags, id, .. } = expressions[culprit];
        if is_too_large || flags & hyperscan::PREFILTER != 0 {
            expressions.retain(|each| each.id != id);
        } else {
            expressions[culprit].flags |= hyperscan::PREFILTER;
        }
    }
    None
}
