//! The database that places addresses in countries. Weir ships none: their licences forbid it.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Serialize;
use tempfile::NamedTempFile;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Config;
use weir_guard::Countries;
use weir_rule_sets::is_archive;

use super::{check_unused, only_file};
use crate::access::{Operator, Viewer};
use crate::extract::{Binary, Json, Raw};
use crate::{App, Problem, Shared};

/// In the state folder.
pub const COUNTRIES_FILE: &str = "countries.mmdb";
const LARGEST: usize = 128 << 20;

pub fn routes() -> OpenApiRouter<Shared> {
    let routes =
        OpenApiRouter::new().routes(routes!(get_countries, put_countries, remove_countries));
    routes.layer(DefaultBodyLimit::max(LARGEST))
}

/// It is cheap while another of the same file is held.
pub fn open_countries(app: &App) -> Option<Countries> {
    Countries::open(&app.setup.state.join(COUNTRIES_FILE)).ok()
}

fn users(config: &Config) -> Vec<String> {
    let using = (config.policies.iter())
        .filter(|(_, it)| !(it.allow_countries.is_empty() && it.deny_countries.is_empty()));
    let filter = config.filter.has_countries().then(|| "the filter".to_owned());
    using.map(|(name, _)| name.clone()).chain(filter).collect()
}

fn missing() -> Problem {
    Problem::not_found("there is no database of countries")
}

/// The database of countries.
#[derive(Serialize, ToSchema)]
struct CountryDatabase {
    /// What its makers call it.
    kind: String,
    /// When they made it.
    #[schema(value_type = String, format = DateTime)]
    built: Timestamp,
}

impl From<&Countries> for CountryDatabase {
    fn from(countries: &Countries) -> Self {
        let (kind, built) = countries.edition();
        Self {
            kind: kind.to_owned(),
            built: Timestamp::from_second(built as i64).unwrap_or_default(),
        }
    }
}

/// Describe the database of countries
#[utoipa::path(get, path = "/countries", tag = "countries",
    responses((status = OK, description = "There is one", body = CountryDatabase)))]
async fn get_countries(
    State(app): State<Shared>,
    _: Viewer,
) -> Result<Json<CountryDatabase>, Problem> {
    app.blocking(|app| Ok(Json((&open_countries(app).ok_or_else(missing)?).into()))).await
}

/// Upload a database of countries
#[utoipa::path(put, path = "/countries", tag = "countries",
    request_body(description = "An .mmdb file, as it is or in an archive", content = Binary, content_type = "application/octet-stream"),
    responses((status = OK, description = "It is in force", body = CountryDatabase)))]
async fn put_countries(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Raw(bytes): Raw,
) -> Result<Json<CountryDatabase>, Problem> {
    app.blocking(move |app| {
        let mut file = NamedTempFile::new_in(&app.setup.run_dir)?;
        match is_archive(&bytes) {
            true => file.write_all(&only_file(&bytes, LARGEST, ".mmdb files", |it| {
                it.ends_with(".mmdb")
            })?)?,
            false => file.write_all(&bytes)?,
        }
        file.as_file().set_permissions(fs::Permissions::from_mode(app.setup.mode_of_rules()))?;
        file.as_file().sync_all()?;
        let unusable = |_| Problem::unusable("expected a database in MaxMind's format (.mmdb)");
        let database = CountryDatabase::from(&Countries::open(file.path()).map_err(unusable)?);

        let turn = app.deployer.turn();
        file.persist(app.setup.state.join(COUNTRIES_FILE)).map_err(|failure| failure.error)?;
        app.audit(&actor, "countries.put", format!("{} of {}", database.kind, database.built));
        if !users(&app.deployer.current().config).is_empty() {
            turn.refresh()?;
        }
        Ok(Json(database))
    })
    .await
}

/// Remove the database of countries, if nothing needs it
#[utoipa::path(delete, path = "/countries", tag = "countries",
    responses((status = NO_CONTENT, description = "It is gone")))]
async fn remove_countries(
    State(app): State<Shared>,
    Operator(actor): Operator,
) -> Result<StatusCode, Problem> {
    app.blocking(move |app| {
        let (turn, file) = (app.deployer.turn(), app.setup.state.join(COUNTRIES_FILE));
        check_unused("the database of countries", &turn.needs(users)?)?;
        fs::remove_file(Some(file).filter(|it| it.exists()).ok_or_else(missing)?)?;
        app.audit(&actor, "countries.remove", "");
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
