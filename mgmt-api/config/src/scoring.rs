//! Renders a policy's attack score, with a file for each stored model that it names.

use std::collections::BTreeMap;
use std::path::Path;

use weir_engine::scoring::{ModelFile, Scoring};

use crate::validate::Field;
use crate::{AttackScore, BUILT_IN_MODEL, Invalid, Resources};

pub struct ModelWriter<'a> {
    pub folder: &'a Path,
    pub resources: &'a Resources,
    /// By file name, which follows from the content.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl ModelWriter<'_> {
    pub fn write(&mut self, at: &Field, wanted: &AttackScore) -> Result<Scoring, Invalid> {
        let shadow = wanted.shadow_model.as_ref().map(|it| self.add(&at.key("shadow_model"), it));
        Ok(Scoring {
            mode: wanted.mode,
            threshold: wanted.threshold,
            lift_threshold: wanted.lift.then_some(wanted.lift_threshold),
            model: self.add(&at.key("model"), &wanted.model)?,
            shadow_model: shadow.transpose()?,
        })
    }

    fn add(&mut self, at: &Field, name: &str) -> Result<ModelFile, Invalid> {
        if name == BUILT_IN_MODEL {
            return Ok(ModelFile::BuiltIn);
        }
        let missing = || at.invalid(format!("no model is named `{name}`"));
        let content = self.resources.models.get(name).ok_or_else(missing)?;
        let file = format!("model-{}.bin", &blake3::hash(content).to_hex()[..32]);
        self.files.entry(file.clone()).or_insert_with(|| content.clone());
        Ok(ModelFile::File(self.folder.join(file)))
    }
}
