//! Releases and plugins of the CRS, and the rules in them.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Config, Invalid, Policy, RuleFiles};
use weir_rule_sets::{Catalogue, Content, Files, LARGEST_ARCHIVE, Library, RuleInfo, RuleSet};

use super::{check_name, check_unused};
use crate::access::{Actor, Operator, Viewer};
use crate::extract::{Binary, Json, Path, Raw};
use crate::{App, Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(put_rule_set, remove_rule_set))
        .layer(DefaultBodyLimit::max(LARGEST_ARCHIVE))
        .routes(routes!(list_rule_sets))
        .routes(routes!(fetch_rule_set))
        .routes(routes!(list_rules))
        .routes(routes!(list_policy_rules))
}

fn named_by(policy: &Policy) -> impl Iterator<Item = &String> {
    iter::once(&policy.rule_set).chain(&policy.plugins).filter(|_| policy.rule_file.is_none())
}

/// The names of the policies that use a rule set.
pub fn users(config: &Config, name: &str) -> Vec<String> {
    let using = config.policies.iter().filter(|(_, it)| named_by(it).any(|used| used == name));
    using.map(|(policy, _)| policy.clone()).collect()
}

pub(super) fn gather(
    state: &std::path::Path,
    config: &Config,
) -> Result<BTreeMap<String, RuleFiles>, Problem> {
    let (library, mut found) = (Library::new(state), BTreeMap::new());
    for name in config.policies.values().flat_map(named_by).collect::<BTreeSet<_>>() {
        let blame = |error| Invalid::new(format!("policies.{}", users(config, name)[0]), error);
        let files = match library.files(name).map_err(blame)? {
            Some(Files::Release { major, setup, rules }) => {
                RuleFiles::Release { major, setup, rules }
            }
            Some(Files::Plugin { before, after }) => RuleFiles::Plugin { before, after },
            None => continue,
        };
        found.insert(name.clone(), files);
    }
    Ok(found)
}

fn missing(name: &str) -> Problem {
    Problem::not_found(format!("there is no rule set {name}"))
}

/// A rule set, and where it is used.
#[derive(Serialize, ToSchema)]
struct RuleSetEntry {
    #[serde(flatten)]
    rule_set: RuleSet,
    /// The policies that use it.
    policies: Vec<String>,
}

/// The stored rule sets.
#[derive(Serialize, ToSchema)]
struct RuleSetList {
    /// The built-in one first.
    rule_sets: Vec<RuleSetEntry>,
}

/// List the rule sets
#[utoipa::path(get, path = "/rule-sets", tag = "rule sets",
    responses((status = OK, description = "All of them", body = RuleSetList)))]
async fn list_rule_sets(
    State(app): State<Shared>,
    _: Viewer,
) -> Result<Json<RuleSetList>, Problem> {
    app.blocking(|app| {
        let (library, config) = (Library::new(&app.setup.state), &app.deployer.current().config);
        let mut rule_sets = Vec::new();
        for name in library.names()? {
            let entry = |rule_set| RuleSetEntry { rule_set, policies: users(config, &name) };
            rule_sets.extend(library.get(&name)?.map(entry));
        }
        Ok(Json(RuleSetList { rule_sets }))
    })
    .await
}

/// What an import came to.
#[derive(Serialize, ToSchema)]
struct Imported {
    /// False if the same files were there under that name.
    changed: bool,
    /// As it is stored.
    rule_set: RuleSet,
    /// What the archive held that has been left out.
    warnings: Vec<String>,
}

/// It blocks.
fn import(
    app: &App,
    actor: &Actor,
    name: &str,
    archive: &[u8],
    url: Option<&str>,
) -> Result<Imported, Problem> {
    let content = Content::read(archive, app.setup.trusts_rules)?;
    let (library, _turn) = (Library::new(&app.setup.state), app.deployer.turn());
    let stored = library.get(name).ok().flatten().and_then(|it| it.digest);
    let changed = stored != Some(content.digest());
    if changed {
        // The rules in force change only with a revision, which can be rolled back.
        let what = format!("import it under another name, and switch to that: {name}");
        check_unused(&what, &users(&app.deployer.current().config, name))?;
        library.put(name, &content, url)?;
        app.audit(actor, "rule_set.import", format!("{name}, digest {}", content.digest()));
    }
    let rule_set = library.get(name)?.ok_or_else(|| missing(name))?;
    Ok(Imported { changed, rule_set, warnings: content.warnings })
}

/// Import a release or a plugin from an archive
///
/// It takes effect when a policy names it.
#[utoipa::path(put, path = "/rule-sets/{name}", tag = "rule sets", params(("name" = String, Path)),
    request_body(description = "A tar.gz, tar or zip archive", content = Binary, content_type = "application/octet-stream"),
    responses((status = OK, description = "It is stored", body = Imported)))]
async fn put_rule_set(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
    Raw(archive): Raw,
) -> Result<Json<Imported>, Problem> {
    check_name(&name)?;
    app.blocking(move |app| import(app, &actor, &name, &archive, None)).await.map(Json)
}

/// Where an archive is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Download {
    /// With `https` or `http`.
    url: String,
    /// The archive's SHA-256, in hexadecimal.
    sha256: String,
}

/// Import a release or a plugin from a URL
#[utoipa::path(post, path = "/rule-sets/{name}/fetch", tag = "rule sets", params(("name" = String, Path)),
    request_body = Download, responses((status = OK, description = "It is stored", body = Imported)))]
async fn fetch_rule_set(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
    Json(Download { url, sha256 }): Json<Download>,
) -> Result<Json<Imported>, Problem> {
    check_name(&name)?;
    app.blocking(move |app| {
        let archive = weir_rule_sets::fetch(&url, &sha256)?;
        import(app, &actor, &name, &archive, Some(&url)).map(Json)
    })
    .await
}

/// Remove a rule set that no policy uses
#[utoipa::path(delete, path = "/rule-sets/{name}", tag = "rule sets", params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone")))]
async fn remove_rule_set(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
) -> Result<StatusCode, Problem> {
    app.blocking(move |app| {
        let turn = app.deployer.turn();
        check_unused(&name, &turn.needs(|config| users(config, &name))?)?;
        if !Library::new(&app.setup.state).remove(&name)? {
            return Err(missing(&name));
        }
        app.audit(&actor, "rule_set.remove", name);
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

/// Rules, and what each says about itself.
#[derive(Serialize, ToSchema)]
struct RuleList {
    /// In the order of their files.
    rules: Vec<RuleInfo>,
}

impl From<Catalogue> for Json<RuleList> {
    fn from(catalogue: Catalogue) -> Self {
        Json(RuleList { rules: catalogue.rules().to_vec() })
    }
}

/// List the rules of a rule set
#[utoipa::path(get, path = "/rule-sets/{name}/rules", tag = "rule sets", params(("name" = String, Path)),
    responses((status = OK, description = "All of them", body = RuleList)))]
async fn list_rules(
    State(app): State<Shared>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<Json<RuleList>, Problem> {
    app.blocking(move |app| {
        let files = Library::new(&app.setup.state).files(&name)?.ok_or_else(|| missing(&name))?;
        Ok(files.catalogue()?.into())
    })
    .await
}

/// List the rules of a policy, with its custom ones and its plugins'
#[utoipa::path(get, path = "/policies/{name}/rules", tag = "rule sets", params(("name" = String, Path)),
    responses((status = OK, description = "None if it is off", body = RuleList)))]
async fn list_policy_rules(
    State(app): State<Shared>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<Json<RuleList>, Problem> {
    app.blocking(move |app| {
        let current = app.deployer.current();
        let catalogue = current.regime(&name)?.source.map(|source| Catalogue::load(&source.file));
        Ok(catalogue.transpose().map_err(Problem::unusable)?.unwrap_or_default().into())
    })
    .await
}
