//! The sites' certificates. A key goes in, and comes out only to nginx and into an encrypted backup.

mod acme;
mod pem;
mod renewal;

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Config, Invalid, KeyPair};
use weir_store::{Certificate, Store};

use self::pem::Facts;
pub use self::renewal::keep_valid;
use super::{check_name, check_unused};
use crate::access::{Actor, Operator, Viewer};
use crate::extract::{Json, Path};
use crate::metrics::Scrape;
use crate::{App, Problem, Shared};

/// The setting with what ACME's sites present until their own are issued.
const STAND_IN: &str = "stand-in certificate";
const MOST_HOSTS: usize = 100;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_certificates))
        .routes(routes!(put_certificate, remove_certificate))
        .routes(routes!(make_certificate))
}

pub(super) fn gather(store: &Store, config: &Config) -> Result<BTreeMap<String, KeyPair>, Problem> {
    let stored = store.certificates()?.into_iter();
    let mut pairs: BTreeMap<_, _> = stored.map(|(name, it)| (name, it.pair)).collect();
    let acme_sites = config.sites.iter().filter(|(_, site)| site.acme);
    for name in acme_sites.filter_map(|(name, site)| site.certificate_name(name)) {
        if let std::collections::btree_map::Entry::Vacant(place) = pairs.entry(name) {
            place.insert(stand_in(store)?);
        }
    }
    Ok(pairs)
}

/// It is kept, so that rendering gives the same files each time.
fn stand_in(store: &Store) -> Result<KeyPair, Problem> {
    if let Some(text) = store.setting(STAND_IN)? {
        return Ok(pem::read(&text, &text)?);
    }
    let made =
        pem::self_signed(vec!["not-yet-issued.invalid".to_owned()]).map_err(Problem::internal)?;
    store.set_setting(STAND_IN, &(made.chain + &made.key))?;
    stand_in(store)
}

/// The names of the sites that present a certificate.
fn users(config: &Config, certificate: &str) -> Vec<String> {
    let using = (config.sites.iter())
        .filter(|(name, site)| site.certificate_name(name).as_deref() == Some(certificate));
    using.map(|(name, _)| name.clone()).collect()
}

/// A stored certificate.
#[derive(Serialize, ToSchema)]
struct CertificateEntry {
    /// What a site calls it.
    name: String,
    #[serde(flatten)]
    facts: Facts,
    /// The URL of the ACME directory that issued it, if one did.
    directory: Option<String>,
    /// The sites that present it.
    sites: Vec<String>,
    /// It and its issuers' certificates, in PEM.
    chain: String,
}

impl CertificateEntry {
    fn new(config: &Config, name: &str, certificate: &Certificate) -> Option<Self> {
        let Certificate { pair: KeyPair { chain, .. }, directory } = certificate.clone();
        let (facts, sites) = (Facts::of(&chain)?, users(config, name));
        Some(Self { name: name.to_owned(), facts, directory, sites, chain })
    }
}

fn entries(app: &App) -> Result<Vec<CertificateEntry>, Problem> {
    let (config, stored) = (&app.deployer.current().config, app.store.certificates()?);
    Ok(stored.iter().filter_map(|(name, it)| CertificateEntry::new(config, name, it)).collect())
}

pub fn scrape(app: &App, scrape: &mut Scrape) {
    for CertificateEntry { name, facts, .. } in entries(app).unwrap_or_default() {
        let (help, end) = ("When it expires, since 1970", facts.not_after.as_second() as f64);
        scrape.gauge("certificate_expiry_seconds", help, &[("certificate", &name)], end);
    }
}

/// Stores a certificate, and has the sites that name it present it. It blocks.
fn install(
    app: &App,
    actor: &Actor,
    name: &str,
    new: &Certificate,
) -> Result<CertificateEntry, Problem> {
    let turn = app.deployer.turn();
    let entry = CertificateEntry::new(&app.deployer.current().config, name, new);
    let entry = entry.ok_or_else(|| Invalid::new("chain", "the certificate cannot be read"))?;
    if app.store.certificates()?.get(name).is_some_and(|old| old.pair.chain == new.pair.chain) {
        return Ok(entry);
    }
    let is_used = !entry.sites.is_empty();
    if is_used {
        // What nginx refuses must not be stored, or it would refuse to start.
        turn.test_with(|resources| {
            _ = resources.certificates.insert(name.to_owned(), new.pair.clone())
        })?;
    }
    app.store.put_certificate(name, new)?;
    app.audit(actor, "certificate.put", format!("{name}, SHA-256 {}", entry.facts.fingerprint));
    if is_used {
        turn.refresh()?;
    }
    Ok(entry)
}

/// The stored certificates.
#[derive(Serialize, ToSchema)]
struct CertificateList {
    /// By name.
    certificates: Vec<CertificateEntry>,
}

/// List the certificates
#[utoipa::path(get, path = "/certificates", tag = "certificates",
    responses((status = OK, description = "All of them", body = CertificateList)))]
async fn list_certificates(
    State(app): State<Shared>,
    _: Viewer,
) -> Result<Json<CertificateList>, Problem> {
    app.blocking(|app| Ok(Json(CertificateList { certificates: entries(app)? }))).await
}

/// A certificate and its key.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CertificateUpload {
    /// It and its issuers' certificates, in PEM.
    chain: String,
    /// In PEM, without a passphrase. It may be in `chain` instead.
    #[schema(write_only)]
    key: Option<String>,
}

/// Upload a certificate
///
/// The sites that name it present it at once.
#[utoipa::path(put, path = "/certificates/{name}", tag = "certificates", params(("name" = String, Path)),
    request_body = CertificateUpload, responses((status = OK, description = "It is stored", body = CertificateEntry)))]
async fn put_certificate(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
    Json(CertificateUpload { chain, key }): Json<CertificateUpload>,
) -> Result<Json<CertificateEntry>, Problem> {
    check_name(&name)?;
    app.blocking(move |app| {
        let pair = pem::read(&chain, key.as_ref().unwrap_or(&chain))?;
        install(app, &actor, &name, &Certificate { pair, directory: None }).map(Json)
    })
    .await
}

/// A certificate to be made.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SelfSignedOrder {
    /// Names, patterns such as `*.shop.example`, or addresses.
    #[schema(min_items = 1, max_items = 100)]
    hosts: Vec<String>,
}

/// Make a self-signed certificate, under a name that is free
#[utoipa::path(post, path = "/certificates/{name}/self-signed", tag = "certificates", params(("name" = String, Path)),
    request_body = SelfSignedOrder, responses((status = OK, description = "It is stored", body = CertificateEntry)))]
async fn make_certificate(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
    Json(SelfSignedOrder { hosts }): Json<SelfSignedOrder>,
) -> Result<Json<CertificateEntry>, Problem> {
    check_name(&name)?;
    let is_host = |host: &String| {
        rustls::pki_types::ServerName::try_from(host.strip_prefix("*.").unwrap_or(host)).is_ok()
    };
    if !(1..=MOST_HOSTS).contains(&hosts.len()) || !hosts.iter().all(is_host) {
        let problem = format!("give 1 to {MOST_HOSTS} host names or addresses, in ASCII");
        return Err(Invalid::new("hosts", problem).into());
    }
    app.blocking(move |app| {
        // A key that is overwritten cannot be had back.
        if app.store.certificates()?.contains_key(&name) {
            return Err(Problem::conflict(format!("there is a certificate {name} already")));
        }
        let pair = pem::self_signed(hosts).map_err(|error| Invalid::new("hosts", error))?;
        install(app, &actor, &name, &Certificate { pair, directory: None }).map(Json)
    })
    .await
}

/// Remove a certificate that no site presents
#[utoipa::path(delete, path = "/certificates/{name}", tag = "certificates", params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone")))]
async fn remove_certificate(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
) -> Result<StatusCode, Problem> {
    app.blocking(move |app| {
        let turn = app.deployer.turn();
        check_unused(&name, &turn.needs(|config| users(config, &name))?)?;
        if !app.store.remove_certificate(&name)? {
            return Err(Problem::not_found(format!("there is no certificate {name}")));
        }
        app.audit(&actor, "certificate.remove", name);
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
