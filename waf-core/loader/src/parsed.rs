//! Rule files, parsed once for all the sites that use them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use weir_engine::{Catalog, Exclusion, Overlay, Registry, Stack};
use weir_seclang::{Diagnostic, Document, Sources};

use crate::Error;
use crate::compiled::Engines;
use crate::digest::{DataFiles, digest};

/// By the folder of the rule file, from which its paths lead, and by what was pruned.
static IN_USE: Registry<(Option<PathBuf>, Stack), Parsed> = Registry::new();

/// The directives of a rule file. While one is held, loading the same again gives this very one.
pub struct Parsed {
    document: Document,
    sources: Sources,
    data_files: DataFiles,
    digest: u64,
    catalog: OnceLock<Result<Arc<Catalog>, Diagnostic>>,
    pub(crate) engines: Engines,
}

impl Parsed {
    /// Every file is read each time, so that a reload sees any change.
    pub(crate) fn shared(file: &Path, stack: &Stack) -> Result<Arc<Self>, Diagnostic> {
        let key = (file.parent().map(Path::to_owned), stack.clone());
        let is_current = |it: &Arc<Self>| {
            it.sources.are_those_of(file) && it.data_files == DataFiles::of(&it.document)
        };
        if let Some(known) = IN_USE.all(&key).into_iter().rfind(is_current) {
            return Ok(known);
        }
        let (mut document, sources) = weir_seclang::load_with_sources(file)?;
        stack.prune(&mut document)?;
        let (data_files, digest) = (DataFiles::of(&document), digest(&document));
        let (catalog, engines) = Default::default();
        Ok(IN_USE.add(key, Self { document, sources, data_files, digest, catalog, engines }))
    }

    /// After pruning. It may name another file with the same content.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The digest of the rules, with that of a site's exclusions if it has any.
    pub fn digest(&self, exclusions: &[Exclusion]) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.digest, exclusions).hash(&mut hasher);
        if exclusions.is_empty() { self.digest } else { hasher.finish() }
    }

    /// Resolves a site's exclusions, if it has any.
    pub fn overlay(&self, exclusions: &[Exclusion]) -> Result<Option<Arc<Overlay>>, Error> {
        if exclusions.is_empty() {
            return Ok(None);
        }
        let catalog = self.catalog.get_or_init(|| Catalog::of(&self.document).map(Arc::new));
        match Overlay::new(catalog.clone()?, exclusions) {
            Ok(overlay) => Ok(Some(Arc::new(overlay))),
            Err((index, fault)) => Err(Error::Exclusion(index, fault)),
        }
    }
}
