//! Resolves the names in selections and macros, and notes what the rules read.

use std::collections::HashMap;
use std::sync::Arc;

use weir_seclang::{self as syntax, Diagnostic, Position, Variable};

use super::model::{Key, Piece, Selection, Slot, Template};
use crate::caseless::CaselessIndex;
use crate::input::{Wanted, XPath};
use crate::regex::Regex;

/// The members of `TX` that rules name outright. Slots 0 to 9 are the captures.
#[derive(Debug)]
pub struct SlotNames {
    names: Vec<Vec<u8>>,
    index: CaselessIndex,
    /// For each pattern that selects from `TX`, the slots whose names it matches.
    by_pattern: Vec<(Arc<Regex>, Vec<Slot>)>,
    /// For each key with macros, and each selection of all of `TX`: how its names must start.
    prefixes: Vec<Vec<u8>>,
}

impl SlotNames {
    pub const CAPTURES: usize = 10;

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, slot: Slot) -> &[u8] {
        &self.names[slot]
    }

    pub fn find(&self, name: &[u8]) -> Option<Slot> {
        self.index.find(name, |slot| &self.names[slot])
    }

    /// The slots whose names `pattern` matches, if it is the key of a selection from `TX`.
    pub fn matching(&self, pattern: &Arc<Regex>) -> &[Slot] {
        let known = self.by_pattern.iter().find(|(known, _)| Arc::ptr_eq(known, pattern));
        known.map_or(&[], |(_, slots)| slots)
    }

    /// The patterns that select from `TX`, once for each use.
    pub fn patterns(&self) -> impl Iterator<Item = &Arc<Regex>> {
        self.by_pattern.iter().map(|(pattern, _)| pattern)
    }

    /// Whether, patterns aside, just one key in the rules can name a member that starts so.
    pub fn has_one_key_for(&self, prefix: &[u8]) -> bool {
        let agrees = |it: &&Vec<u8>| it.iter().zip(prefix).all(|(a, b)| a.eq_ignore_ascii_case(b));
        let names = self.names.iter().filter(|name| name.len() >= prefix.len());
        names.chain(&self.prefixes).filter(agrees).count() == 1
    }

    fn intern(&mut self, name: &[u8]) -> Slot {
        self.find(name).unwrap_or_else(|| {
            self.names.push(name.to_vec());
            self.index.insert(self.names.len() - 1, |slot| &self.names[slot]);
            self.names.len() - 1
        })
    }
}

impl Default for SlotNames {
    fn default() -> Self {
        let (names, index, by_pattern, prefixes) = Default::default();
        let mut slots = Self { names, index, by_pattern, prefixes };
        for group in 0..Self::CAPTURES {
            slots.intern(group.to_string().as_bytes());
        }
        slots
    }
}

/// The prefixes and URIs of a rule's `xmlns` actions.
pub type Namespaces = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Default)]
pub struct Names {
    pub slots: SlotNames,
    pub wanted: Wanted,
    markers: HashMap<Vec<u8>, usize>,
    patterns: HashMap<Vec<u8>, Arc<Regex>>,
    pub beyond_core: Vec<Diagnostic>,
}

impl Names {
    pub fn marker(&mut self, name: &[u8]) -> usize {
        let next = self.markers.len();
        *self.markers.entry(name.to_vec()).or_insert(next)
    }

    pub fn key_pattern(&mut self, pattern: &[u8], at: &Position) -> Result<Arc<Regex>, Diagnostic> {
        if let Some(known) = self.patterns.get(pattern) {
            return Ok(known.clone());
        }
        let regex = Arc::new(Regex::caseless(pattern).map_err(|error| at.report(error))?);
        self.patterns.insert(pattern.to_vec(), regex.clone());
        Ok(regex)
    }

    /// To be called once every slot is known.
    pub fn match_slots_to_patterns(&mut self) {
        let SlotNames { names, by_pattern, .. } = &mut self.slots;
        for (pattern, slots) in by_pattern {
            let key = Key::Pattern(pattern.clone());
            slots.extend((0..names.len()).filter(|&slot| key.takes(&names[slot])));
        }
    }

    pub fn selection(
        &mut self,
        written: &syntax::Selection,
        namespaces: &Namespaces,
        at: &Position,
    ) -> Result<Selection, Diagnostic> {
        let variable = written.variable;
        if matches!(variable, Variable::FilesTmpContent | Variable::FilesTmpNames) {
            self.beyond_core.push(at.report(format!("{variable} needs uploads saved to disk")));
        }
        self.wanted.variables.insert(variable);
        let key = match &written.key {
            None => {
                self.slots.prefixes.extend((variable == Variable::Tx).then(Vec::new));
                Key::All
            }
            Some(syntax::Key::Name(name)) => return self.member(variable, name, at),
            Some(syntax::Key::Pattern(pattern)) => {
                let pattern = self.key_pattern(pattern, at)?;
                if variable == Variable::Tx {
                    self.slots.by_pattern.push((pattern.clone(), Vec::new()));
                }
                Key::Pattern(pattern)
            }
            Some(syntax::Key::XPath(expression)) => {
                let xpath =
                    XPath { expression: expression.clone(), namespaces: namespaces.clone() };
                let known = &mut self.wanted.xpaths;
                let index = known.iter().position(|other| *other == xpath).unwrap_or(known.len());
                if index == known.len() {
                    xpath.check().map_err(|error| at.report(error))?;
                    known.push(xpath);
                }
                Key::XPath(index, expression.clone())
            }
        };
        Ok(Selection { variable, key })
    }

    pub fn member(
        &mut self,
        variable: Variable,
        name: &syntax::Template,
        at: &Position,
    ) -> Result<Selection, Diagnostic> {
        self.wanted.variables.insert(variable);
        let key = match name.as_text() {
            Some(name) if variable == Variable::Tx => {
                Key::Slot(self.slots.intern(name), name.to_vec())
            }
            Some(name) => Key::Name(name.to_vec()),
            None => {
                let name = self.template(name, at)?;
                let prefix =
                    if let Some(Piece::Text(text)) = name.0.first() { &text[..] } else { &[] };
                self.slots.prefixes.extend((variable == Variable::Tx).then(|| prefix.to_vec()));
                Key::Expanded(name)
            }
        };
        Ok(Selection { variable, key })
    }

    pub fn template(
        &mut self,
        written: &syntax::Template,
        at: &Position,
    ) -> Result<Template, Diagnostic> {
        let pieces = written.0.iter().map(|piece| match piece {
            syntax::Piece::Text(text) => Ok(Piece::Text(text.clone())),
            syntax::Piece::Macro(selection) => {
                self.selection(selection, &Namespaces::new(), at).map(Piece::Macro)
            }
        });
        pieces.collect::<Result<_, _>>().map(Template)
    }
}
