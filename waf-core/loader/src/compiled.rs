//! Engines, compiled once for all the sites that differ only in their exclusions and scoring.

use std::path::Path;
use std::sync::Arc;

use weir_engine::learning::{Pupil, Study};
use weir_engine::{Core, Deviations, Engine, Overlay, Registry, Rules, Transaction};
use weir_modsecurity::{Assisted, Stock};

use crate::choice::forcing_assisted;
use crate::digest::reads_untracked_files;
use crate::{EngineKind, Error, Loaded, Options, Parsed, scorer};

/// What has been made of one [`Parsed`], by the engine asked for and the options less a site's own.
pub(crate) type Engines = Registry<(EngineKind, Options), Compiled>;

pub(crate) struct Compiled {
    parsed: Arc<Parsed>,
    original: Original,
    warnings: Vec<String>,
}

/// It serves no request itself.
enum Original {
    Core(Core),
    Assisted(Assisted),
    Stock(Stock),
}

impl Compiled {
    pub(crate) fn shared(
        parsed: &Arc<Parsed>,
        kind: EngineKind,
        file: &Path,
        options: &Options,
    ) -> Result<Arc<Self>, Error> {
        let key = (
            kind,
            Options { exclusions: Vec::new(), scoring: Default::default(), ..options.clone() },
        );
        match parsed.engines.all(&key).pop() {
            Some(known) if !reads_untracked_files(parsed.document()) => Ok(known),
            _ => Ok(parsed.engines.add(key, Self::new(parsed, kind, file, options)?)),
        }
    }

    fn new(
        parsed: &Arc<Parsed>,
        kind: EngineKind,
        file: &Path,
        options: &Options,
    ) -> Result<Self, Error> {
        let compiled = |original, warnings| Ok(Self { parsed: parsed.clone(), original, warnings });
        if kind == EngineKind::Modsecurity {
            return compiled(Original::Stock(Stock::load(file)?), Vec::new());
        }
        let document = parsed.document();
        let rules = Rules::compile(document, Deviations::NONE)?;
        let mut warnings: Vec<_> = rules.warnings().iter().map(ToString::to_string).collect();
        if kind == EngineKind::Core {
            let forcing = forcing_assisted(document, &rules);
            if forcing.is_empty() {
                let core = crate::core(Arc::new(rules), options, &mut warnings)?;
                return compiled(Original::Core(core), warnings);
            }
            warnings.extend(forcing.iter().map(ToString::to_string));
        }
        let assisted = options
            .build(&mut warnings, |cache, store_file| Assisted::new(document, cache, store_file))?;
        warnings.extend(assisted.unassisted().map(ToString::to_string));
        compiled(Original::Assisted(assisted), warnings)
    }

    /// An engine for a site that names its rules `file`.
    pub(crate) fn for_site(
        self: Arc<Self>,
        file: &Path,
        options: &Options,
    ) -> Result<Loaded, Error> {
        let overlay = self.parsed.overlay(&options.exclusions)?;
        let digest = self.parsed.digest(&options.exclusions);
        let (engine, kind, digest): (Box<dyn Engine>, _, _) = match &self.original {
            Original::Core(core) => {
                let core = core.sibling()?.scoring(scorer::load(&options.scoring)?);
                (Box::new(core), EngineKind::Core, digest)
            }
            Original::Assisted(it) => (Box::new(it.sibling()), EngineKind::Assisted, digest),
            Original::Stock(stock) => (Box::new(stock.clone()), EngineKind::Modsecurity, 0),
        };
        let [first, own] =
            [&self.parsed.document().file, file].map(|it| format!("{}:", it.display()));
        let warnings = (self.warnings.iter().map(|warning| warning.replace(&first, &own)))
            .chain(overlay.iter().flat_map(|overlay| overlay.warnings().to_vec()))
            .collect();
        let engine = Arc::new(Site { engine, overlay, _compiled: self });
        Ok(Loaded { engine, kind, digest, warnings })
    }
}

struct Site {
    engine: Box<dyn Engine>,
    overlay: Option<Arc<Overlay>>,
    /// Keeps it in the registry.
    _compiled: Arc<Compiled>,
}

impl Engine for Site {
    fn transaction(&self) -> Box<dyn Transaction> {
        let mut transaction = self.engine.transaction();
        self.overlay.iter().for_each(|overlay| transaction.exclude(overlay));
        transaction
    }

    fn pupil(&self) -> Option<Pupil> {
        self.engine.pupil()
    }

    fn study(&self) -> Option<Study> {
        let mut study = self.engine.study()?;
        self.overlay.iter().for_each(|overlay| study.exclude(overlay));
        Some(study)
    }
}
