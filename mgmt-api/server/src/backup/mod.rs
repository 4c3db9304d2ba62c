//! Backups of all that an instance keeps. They pass through the disk, for events can be large.

mod archive;
mod restore;

use std::fs::{self, File};
use std::io::Seek;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;

use jiff::Timestamp;
use percent_encoding::percent_decode;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use tokio::sync::Mutex;
use tokio_util::io::ReaderStream;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Invalid;
use weir_store::STORE_FILE;
use weir_store::events::EVENTS_FILE;

use crate::access::Admin;
use crate::config::Outcome;
use crate::extract::{Binary, Json, spool};
use crate::resources::COUNTRIES_FILE;
use crate::{App, Problem, Shared};

const MANIFEST: &str = "backup.json";
/// That of the backups that this release writes. What they hold has formats of its own.
const FORMAT: u32 = 1;
const PASSPHRASE_HEADER: &str = "Weir-Passphrase";
const SHORTEST_PASSPHRASE: usize = 12;

/// Each takes much memory for its key, and much of the disk.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(make_backup)).routes(routes!(restore_backup))
}

#[derive(Deserialize, Serialize)]
struct Manifest {
    format: u32,
    /// Weir's.
    version: String,
    time: Timestamp,
}

/// A folder for this user alone, on the state's disk. If the API is killed, it goes with the instance.
fn scratch(app: &App) -> std::io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(&app.setup.run_dir)
}

/// A backup to be made.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BackupOrder {
    /// Encrypts all of it. Weir does not keep it.
    #[schema(format = Password, min_length = 12)]
    passphrase: String,
    /// Leaves out the events and the traffic counters, which are most of its size.
    #[serde(default)]
    without_events: bool,
}

/// Make a backup
#[utoipa::path(post, path = "/backup", tag = "backup", request_body = BackupOrder,
    responses((status = OK, description = "A tar.gz, encrypted with age", body = Binary, content_type = "application/octet-stream")))]
async fn make_backup(
    State(app): State<Shared>,
    Admin(actor): Admin,
    Json(order): Json<BackupOrder>,
) -> Result<impl IntoResponse, Problem> {
    if order.passphrase.chars().count() < SHORTEST_PASSPHRASE {
        let problem = format!("give at least {SHORTEST_PASSPHRASE} characters");
        return Err(Invalid::new("passphrase", problem).into());
    }
    let (_alone, time) = (ONE_AT_A_TIME.lock().await, Timestamp::now());
    let file = app.blocking(move |app| {
        let file = pack(app, order, time)?;
        app.audit(&actor, "backup.make", "");
        Ok(file)
    });
    let file = file.await?;
    let name = time.strftime("weir-%Y%m%d-%H%M%S.age");
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, file.metadata()?.len().to_string()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    Ok((headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from(file)))))
}

fn pack(app: &App, order: BackupOrder, time: Timestamp) -> Result<File, Problem> {
    let (folder, state) = (scratch(app)?, &app.setup.state);
    let [manifest, store, events] =
        [MANIFEST, STORE_FILE, EVENTS_FILE].map(|it| folder.path().join(it));
    let about = Manifest { format: FORMAT, version: env!("CARGO_PKG_VERSION").to_owned(), time };
    fs::write(&manifest, serde_json::to_vec(&about).map_err(Problem::internal)?)?;
    if !order.without_events {
        app.events.copy_to(folder.path())?;
    }
    // So that the configuration and what it names are of one moment.
    let _turn = app.deployer.turn();
    app.store.copy_to(folder.path())?;
    let [rule_sets, countries] = [weir_rule_sets::FOLDER, COUNTRIES_FILE].map(|it| state.join(it));
    let mut file = tempfile::tempfile_in(&folder)?;
    archive::write(
        &[&manifest, &store, &rule_sets, &countries, &events],
        order.passphrase.into(),
        &file,
    )?;
    file.rewind()?;
    Ok(file)
}

/// Restore a backup
///
/// Its configuration becomes a new revision, and its users and tokens replace the present ones.
#[utoipa::path(post, path = "/restore", tag = "backup",
    params(("Weir-Passphrase" = String, Header, description = "The backup's, percent-encoded")),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = OK, description = "It is in force", body = Outcome)))]
async fn restore_backup(
    State(app): State<Shared>,
    Admin(actor): Admin,
    headers: HeaderMap,
    body: Body,
) -> Result<Outcome, Problem> {
    let bad_request = |detail: String| Problem::new(StatusCode::BAD_REQUEST, detail);
    let passphrase = headers.get(PASSPHRASE_HEADER).map(|it| percent_decode(it.as_bytes()));
    let passphrase =
        (passphrase.map(|it| it.decode_utf8_lossy().into_owned())).ok_or_else(|| {
            bad_request(format!("give the passphrase in the header {PASSPHRASE_HEADER}"))
        })?;

    let upload = spool(body, &app.setup.run_dir).await?;
    let _alone = ONE_AT_A_TIME.lock().await;
    app.blocking(move |app| {
        let folder = scratch(app)?;

        archive::read(&upload, passphrase.into(), folder.path())?;
        restore::restore(app, &actor, folder.path())
    })
    .await
}
