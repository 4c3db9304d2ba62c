//! What someone needs who is asked to help: no key, password, token or request is in it.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Config, Format};
use weir_system::Call;

use super::ask;
use crate::access::Admin;
use crate::extract::Binary;
use crate::{App, Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(make_support_bundle))
}

/// Make a support bundle
///
/// It has the system's logs and state, and the configuration without its own SecLang.
#[utoipa::path(post, path = "/system/support-bundle", tag = "system",
    responses((status = OK, description = "A tar.gz", body = Binary, content_type = "application/octet-stream")))]
async fn make_support_bundle(
    State(app): State<Shared>,
    Admin(actor): Admin,
) -> Result<impl IntoResponse, Problem> {
    let time = Timestamp::now();
    let name = time.strftime("weir-support-%Y%m%d-%H%M%S").to_string();
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.tar.gz\"")),
    ];
    app.blocking(move |app| {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for (file, text) in files(app)? {
            let mut header = tar::Header::new_ustar();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(time.as_second().unsigned_abs());
            archive.append_data(&mut header, format!("{name}/{file}"), text.as_bytes())?;
        }
        app.audit(&actor, "system.support_bundle", "");
        Ok((headers, archive.into_inner()?.finish()?))
    })
    .await
}

fn files(app: &App) -> Result<BTreeMap<String, String>, Problem> {
    let mut files: BTreeMap<String, String> = ask(&app.setup, &Call::Reports)?;
    let (system, current) = (ask::<Value>(&app.setup, &Call::Status)?, app.deployer.current());
    let status = json!({ "revision": current.revision.number, "alarms": app.alarms.all(), "system": system });
    files.insert("status.json".to_owned(), format!("{status:#}\n"));

    // An operator's own rule may let in whoever knows a secret.
    let mut config = Config::clone(&current.config);
    for policy in config.policies.values_mut() {
        for rules in [&mut policy.rules_before, &mut policy.rules_after] {
            *rules = rules.lines().map(|_| "# left out\n").collect();
        }
    }
    files.insert("config.toml".to_owned(), config.write(Format::Toml));
    Ok(files)
}
