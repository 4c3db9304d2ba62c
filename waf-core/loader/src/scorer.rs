//! Loads the models of the attack score, once for all the sites that use them.

use std::sync::Arc;

use weir_engine::Registry;
use weir_engine::scoring::{Model, ModelFile, ScoreMode, Scorer, Scoring, Version};

use crate::Error;

static IN_USE: Registry<Version, Model> = Registry::new();

/// None if nothing is to be scored.
pub fn load(settings: &Scoring) -> Result<Option<Scorer>, Error> {
    if settings.mode == ScoreMode::Off {
        return Ok(None);
    }
    let shadow = settings.shadow_model.as_ref().map(model).transpose()?;
    Ok(Some(Scorer { settings: settings.clone(), model: model(&settings.model)?, shadow }))
}

fn model(file: &ModelFile) -> Result<Arc<Model>, Error> {
    let ModelFile::File(path) = file else { return Ok(Model::built_in()) };
    let read = || Ok(Model::parse(&std::fs::read(path)?)?);
    let model = read().map_err(|cause| Error::Model(path.clone(), cause))?;
    Ok(IN_USE.all(&model.version()).pop().unwrap_or_else(|| IN_USE.add(model.version(), model)))
}
