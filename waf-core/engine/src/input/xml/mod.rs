//! XML bodies, parsed by libxml2 as in libmodsecurity, and the values that XPaths select in them.

mod cost;
mod libxml2;

use std::ffi::CString;

use self::libxml2::Document;
use super::limits::{Budget, Overspent};
use crate::{Deviation, Pairs, Refusal, Settings};

/// The selector of an `XML` target.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct XPath {
    /// Such as `/*` or `//@*`.
    pub expression: Vec<u8>,
    /// The prefixes and URIs of the rule's `xmlns` actions.
    pub namespaces: Vec<(Vec<u8>, Vec<u8>)>,
}

impl XPath {
    /// Says what is wrong if the expression does not compile.
    pub fn check(&self) -> Result<(), String> {
        match Query::new(self) {
            Some(query) if libxml2::compiles(&query.expression) => Ok(()),
            Some(_) => Err(format!("`{}` is not valid XPath", self.expression.escape_ascii())),
            None => Err("an XPath or its namespaces cannot hold a NUL byte".into()),
        }
    }
}

/// An [`XPath`] in the form that libxml2 takes.
struct Query {
    expression: CString,
    namespaces: Vec<(CString, CString)>,
}

impl Query {
    fn new(xpath: &XPath) -> Option<Self> {
        let text = |bytes: &[u8]| CString::new(bytes).ok();
        let namespaces = xpath.namespaces.iter().map(|(prefix, uri)| text(prefix).zip(text(uri)));
        Some(Self {
            expression: text(&xpath.expression)?,
            namespaces: namespaces.collect::<Option<_>>()?,
        })
    }
}

/// Why a document was not read whole.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Error {
    /// The nodes before the fault are still selected.
    Malformed,
    /// What grew too large.
    Overspent(&'static str),
    /// Why parsing was not tried.
    Costly(&'static str),
}

impl Error {
    /// Appends libmodsecurity's message, which is the same for every fault.
    pub fn describe(out: &mut Vec<u8>) {
        out.extend_from_slice(b"XML parsing error: XML: Failed parsing document.");
    }

    pub fn refusal(self) -> Option<Refusal> {
        match self {
            Self::Malformed => None,
            Self::Overspent(what) => Some(Overspent.refusal(what)),
            Self::Costly(why) => {
                Some(Refusal { status: 400, cause: format!("the XML body {why}") })
            }
        }
    }
}

/// A rule set's XPaths, each with what it selects in the current body.
pub struct Xml {
    checks_cost: bool,
    budget: Budget,
    selections: Vec<(Option<Query>, Pairs)>,
}

impl Xml {
    pub fn new(settings: &Settings, xpaths: &[XPath]) -> Self {
        let selections = xpaths.iter().map(|xpath| (Query::new(xpath), Pairs::default())).collect();
        let checks_cost = !settings.undone.contains(Deviation::ParsingCost);
        Self { checks_cost, budget: Budget::new(settings), selections }
    }

    pub fn reset(&mut self) {
        self.selections.iter_mut().for_each(|(_, values)| values.reset());
    }

    pub fn values(&self, xpath: usize) -> &Pairs {
        &self.selections[xpath].1
    }

    /// Evaluates every XPath on `text`. If it is `truncated`, ending early is no error.
    pub fn parse(&mut self, text: &[u8], truncated: bool) -> Result<(), Error> {
        if self.checks_cost {
            cost::check(text).map_err(Error::Costly)?;
        }
        let mut budget = self.budget;
        budget.earn(text.len());
        let (document, well_formed) = Document::parse(text, truncated);
        if let Some(document) = document {
            document.weigh(&mut { budget }).map_err(|_| Error::Overspent("the XML entities"))?;
            self.select(&document, budget)
                .map_err(|_| Error::Overspent("the selected XML values"))?;
        }
        if well_formed { Ok(()) } else { Err(Error::Malformed) }
    }

    /// Each XPath has the whole budget, for an element's text repeats in all its ancestors'.
    fn select(&mut self, document: &Document, budget: Budget) -> Result<(), Overspent> {
        for (query, values) in &mut self.selections {
            let Some(Query { expression, namespaces }) = query else { continue };
            let namespaces = namespaces.iter().map(|(prefix, uri)| (&**prefix, &**uri));
            let mut budget = budget;
            document.select(expression, namespaces, |text| {
                budget.spend(text.len()).map(|()| values.push(b"", text))
            })?;
        }
        Ok(())
    }
}
