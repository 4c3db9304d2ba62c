//! The release in Debian's `modsecurity-crs` package. It is read in place, so updates take effect.

use std::io;
use std::path::Path;

use super::{BUILT_IN, Files, RuleSet, RuleSetKind, is_past_support, names_in};
use crate::layout::{SETUP, is_rules};
use crate::{Catalogue, Error, content};

const RULES: &str = "/usr/share/modsecurity-crs/rules";
const SETTINGS: &str = "/etc/modsecurity/crs";
/// Where the machine's administrator may have written exclusions.
const BEFORE: &str = "REQUEST-900-EXCLUSION-RULES-BEFORE-CRS.conf";
const AFTER: &str = "RESPONSE-999-EXCLUSION-RULES-AFTER-CRS.conf";
/// That of Debian 12 and 13.
const MAJOR: u8 = 3;

pub fn is_installed() -> bool {
    Path::new(RULES).is_dir()
}

pub fn files() -> io::Result<Option<Files>> {
    if !is_installed() {
        return Ok(None);
    }
    let local = |name| Some(Path::new(SETTINGS).join(name)).filter(|file| file.is_file());
    let packaged = names_in(Path::new(RULES))?.into_iter().filter(|name| is_rules(name));
    let packaged = packaged.map(|name| Path::new(RULES).join(name));
    let rules = local(BEFORE).into_iter().chain(packaged).chain(local(AFTER)).collect();
    Ok(Some(Files::Release { major: MAJOR, setup: Path::new(SETTINGS).join(SETUP), rules }))
}

pub fn describe() -> Result<Option<RuleSet>, Error> {
    let Some(files) = files()? else { return Ok(None) };
    let document = files.load()?;
    let version = content::version(&document);
    Ok(Some(RuleSet {
        name: BUILT_IN.to_owned(),
        kind: RuleSetKind::Release,
        rules: Catalogue::of(&document).rules().len(),
        built_in: true,
        past_support: is_past_support(version.as_deref()),
        version,
        digest: None,
        imported: None,
        url: None,
    }))
}
