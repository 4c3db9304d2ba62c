//! The distribution's libmodsecurity3 as an [`Engine`]. [`Stock`] is the reference for the core's
//! verdicts, and [`Assisted`] runs the rules that only the library can.
//!
//! This crate must not know about nginx.

mod assisted;
mod dialect;
mod error;
mod release;
mod shim;
mod transaction;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use weir_engine::{Engine, Rules, Transaction};
use weir_seclang::{Diagnostic, Document, Position};

pub use assisted::{Assisted, AssistedError};
use dialect::Seal;
pub use error::LoadError;
use release::Release;

/// A rule set that the stock library evaluates.
///
/// Persistent collections, such as `IP`, belong to the thread and are shared by its engines.
/// In nginx, each worker thus has its own, as with ModSecurity's connector.
#[derive(Clone)]
pub struct Stock {
    rules: Arc<shim::Rules>,
}

impl Stock {
    /// Has the library read a rule file and all that it includes.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        // The library does not say why it cannot open a file.
        match File::open(path).and_then(|file| file.metadata()) {
            Ok(metadata) if metadata.is_file() => {}
            Ok(_) => return Err(LoadError::in_file(path, "not a regular file")),
            Err(error) => return Err(LoadError::in_file(path, error)),
        }
        let mut rules =
            shim::Rules::load(path, None).map_err(|text| LoadError::from_library(path, &text))?;
        rules.add_plain_gates().map_err(|_| LoadError::in_file(path, "out of memory"))?;
        Ok(Self { rules: Arc::new(rules) })
    }

    /// Gives the library `document`, which has been compiled to `rules`, in its own dialect. No
    /// rule may write to a persistent collection: the dialect leaves that to the assisted engine.
    pub fn translate(document: &Document, rules: &Rules) -> Result<Self, Diagnostic> {
        let mut rules = assisted::load(document, rules, Release::installed(), &Seal::random())?;
        let out_of_memory = |_| Position::start_of(&document.file).report("out of memory");
        rules.add_gates(&[], &[]).map_err(out_of_memory)?;
        Ok(Self { rules: Arc::new(rules) })
    }
}

impl Engine for Stock {
    fn transaction(&self) -> Box<dyn Transaction> {
        Box::new(transaction::StockTransaction::new(Arc::clone(&self.rules)))
    }
}

/// The version of the library that this process has loaded, such as `3.0.14`.
pub fn version() -> String {
    let identity = shim::identity();
    let number = identity.split(' ').find_map(|word| word.strip_prefix('v'));
    number.unwrap_or(&identity).to_owned()
}
