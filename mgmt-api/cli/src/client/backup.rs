//! `weir backup`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use tempfile::NamedTempFile;

use super::config::outcome;
use super::connection::encoded;
use super::output::during;
use super::{Api, Output, input};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a backup, encrypted with a passphrase from the terminal or standard input
    Save {
        /// It is replaced only by a whole backup
        file: PathBuf,
        /// Leave out the events, which are most of its size
        #[arg(long)]
        without_events: bool,
    },
    /// Put a backup in force, with its users and tokens in place of the present ones
    Restore {
        /// What `weir backup save` wrote
        file: PathBuf,
    },
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    match args.action {
        Action::Save { file, without_events } => {
            let bytes = save(api, &file, without_events)?;
            let answer = json!({ "file": file.to_string_lossy(), "bytes": bytes });
            out.show(&answer, |_| format!("Wrote {bytes} bytes to {}.", file.display()))
        }
        Action::Restore { file } => {
            let backup =
                File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let passphrase = input::secret("passphrase", false)?;
            let request = api
                .request("POST", "/restore")
                .header("Weir-Passphrase", Some(encoded(&passphrase)));
            out.show(&during("Restoring", || request.send(backup))?, outcome)
        }
    }
}

fn save(api: &Api, file: &Path, without_events: bool) -> anyhow::Result<u64> {
    let unwritable = || format!("cannot write {}", file.display());
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut fresh = NamedTempFile::new_in(folder).with_context(unwritable)?;
    let order = json!({ "passphrase": input::secret("passphrase", true)?, "without_events": without_events });
    let request = api.request("POST", "/backup").header("Content-Type", Some("application/json"));
    let bytes = during("Making the backup", || {
        let mut backup = request.open(order.to_string())?.into_body().into_reader();
        io::copy(&mut backup, &mut fresh).with_context(unwritable)
    })?;
    fresh.as_file().sync_all().with_context(unwritable)?;
    fresh.persist(file).with_context(unwritable)?;
    Ok(bytes)
}
