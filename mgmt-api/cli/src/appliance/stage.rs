//! Makes the state ready at each boot, and the first configuration at the first.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use weir_config::{Config, Format, Invalid};
use weir_filter::BanTable;
use weir_rule_sets::{Content, Library};
use weir_store::{NewRevision, Store};
use weir_system::{Layout, credential, image_version, paths};

use super::fallback;
use crate::run::{self, Boot, Flags, say};

/// Where `make image CRS=…` puts the release.
const BAKED: &str = "/usr/share/weir/crs";

pub fn main(layout: &Layout) -> anyhow::Result<()> {
    let setup = super::setup(layout)?;
    let store = fallback::open_store(&setup.state, &image_version())?;
    if let Err(error) = import_baked(&Library::new(&setup.state)) {
        say(format_args!("warning: the image's own CRS is left out: {error:#}"));
    }
    if store.latest_revision()?.is_none() {
        begin(&store, layout)?;
    }
    let code = credential("weir.setup-code")
        .map(|it| String::from_utf8_lossy(&weir_seclang::decode(&it)).into_owned());
    weir_server::offer_setup_code(&setup.state, &store, code.as_deref())?;
    weir_server::admin_token(&setup.state)?;

    let boot = Boot::plan(&store, Flags::default())?;
    run::load_bans(&BanTable::open(paths::BANS.as_ref())?, &store, boot.config().filter.mode)?;
    Ok(run::point_to(&setup.run_dir, &boot.stage(&setup, &store)?.folder)?)
}

fn begin(store: &Store, layout: &Layout) -> anyhow::Result<()> {
    let read = |text: Vec<u8>| {
        let config = Config::parse(&text, Format::guess(&text))?;
        config.validate().map(|()| config)
    };
    let given: Option<Result<Config, Invalid>> = credential("weir.config").map(read);
    let (mut config, comment) = match given {
        None => (Config::default(), "the first boot".to_owned()),
        Some(Ok(config)) => (config, "from the credential weir.config".to_owned()),
        Some(Err(invalid)) => {
            (Config::default(), format!("the credential weir.config is refused: {invalid}"))
        }
    };
    say(format_args!("revision 1: {comment}"));
    config.system.get_or_insert_with(|| layout.system.clone());
    store.add_revision(&NewRevision {
        config: &config,
        author: "weir",
        comment: &comment,
        unconfirmed: None,
    })?;
    Ok(())
}

fn import_baked(library: &Library) -> anyhow::Result<()> {
    if Path::new(BAKED).exists() {
        let (name, content) = release(BAKED.as_ref())?;
        if library.get(&name)?.is_none() {
            library.put(&name, &content, None)?;
        }
    }
    Ok(())
}

/// The release of the CRS in a folder or an archive, with its name in the library.
pub fn release(path: &Path) -> anyhow::Result<(String, Content)> {
    let archive = if path.is_dir() { weir_rule_sets::pack(path) } else { fs::read(path) };
    let content = Content::read(&archive.with_context(|| path.display().to_string())?, false)?;
    ensure!(content.is_release(), "it is a plugin, and no release of the CRS");
    let name = format!("crs-{}", content.version().context("the release names no version")?);
    weir_rule_sets::check_name(&name)?;
    Ok((name, content))
}
