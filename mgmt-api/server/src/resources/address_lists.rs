//! Lists of addresses for the packet filter, kept as they were uploaded.

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Config;
use weir_rule_sets::is_archive;
use weir_store::AddressList;

use super::{check_name, check_unused, only_file};
use crate::access::{Operator, Viewer};
use crate::extract::{Binary, Json, Path, Raw};
use crate::{Problem, Shared, filter};

const LARGEST: usize = 128 << 20;

pub fn routes() -> OpenApiRouter<Shared> {
    let one = OpenApiRouter::new().routes(routes!(
        get_address_list,
        put_address_list,
        remove_address_list
    ));
    one.layer(DefaultBodyLimit::max(LARGEST)).routes(routes!(list_address_lists))
}

fn users(config: &Config, name: &str) -> Vec<String> {
    let keys =
        [("allow_lists", &config.filter.allow_lists), ("deny_lists", &config.filter.deny_lists)];
    let using = keys.into_iter().filter(|(_, names)| names.iter().any(|it| it == name));
    using.map(|(key, _)| format!("filter.{key}")).collect()
}

fn missing(name: &str) -> Problem {
    Problem::not_found(format!("there is no address list {name}"))
}

/// A stored list, and its use.
#[derive(Serialize, ToSchema)]
struct AddressListEntry {
    #[serde(flatten)]
    list: AddressList,
    /// `filter.allow_lists` or `filter.deny_lists`, if one of them names it.
    used_by: Option<String>,
}

impl AddressListEntry {
    fn new(list: AddressList, config: &Config) -> Self {
        Self { used_by: users(config, &list.name).pop(), list }
    }
}

/// The stored lists.
#[derive(Serialize, ToSchema)]
struct AddressLists {
    /// By name.
    lists: Vec<AddressListEntry>,
}

/// List the stored lists of addresses
#[utoipa::path(get, path = "/address-lists", tag = "filter",
    responses((status = OK, description = "The lists", body = AddressLists)))]
async fn list_address_lists(
    State(app): State<Shared>,
    _: Viewer,
) -> Result<Json<AddressLists>, Problem> {
    app.blocking(|app| {
        let (lists, config) = (app.store.address_lists()?, &app.deployer.current().config);
        Ok(Json(AddressLists {
            lists: lists.into_iter().map(|it| AddressListEntry::new(it, config)).collect(),
        }))
    })
    .await
}

/// Download a list of addresses
#[utoipa::path(get, path = "/address-lists/{name}", tag = "filter", params(("name" = String, Path)),
    responses((status = OK, description = "As it was uploaded, unpacked", body = Binary, content_type = "application/octet-stream")))]
async fn get_address_list(
    State(app): State<Shared>,
    _: Viewer,
    Path(name): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    let file =
        app.blocking(move |app| app.store.address_list(&name)?.ok_or_else(|| missing(&name)));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], file.await?))
}

/// Upload a list of addresses, or replace one
///
/// With a line that cannot be read, nothing changes.
#[utoipa::path(put, path = "/address-lists/{name}", tag = "filter", params(("name" = String, Path)),
    request_body(description = "One address, prefix or range on each line; as it is or in an archive", content = Binary, content_type = "application/octet-stream"),
    responses((status = OK, description = "It is stored", body = AddressListEntry)))]
async fn put_address_list(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
    Raw(bytes): Raw,
) -> Result<Json<AddressListEntry>, Problem> {
    check_name(&name)?;
    app.blocking(move |app| {
        let unpacked = is_archive(&bytes)
            .then(|| only_file(&bytes, LARGEST, "files", |_| true))
            .transpose()?;
        let file = unpacked.as_deref().unwrap_or(&bytes);
        let entries = weir_filter::list::parse(file).map_err(Problem::unusable)?.len() as u32;
        // A feed that has failed must not empty a list.
        if entries == 0 {
            return Err(Problem::unusable("the file has no address"));
        }
        let (_turn, config) = (app.deployer.turn(), &app.deployer.current().config);
        let list = AddressList { name, time: Timestamp::now(), entries };
        filter::check(
            config,
            &[vec![list.clone()], app.store.address_lists()?].concat(),
            &app.setup,
        )?;
        app.store.put_address_list(&list, file)?;
        app.audit(&actor, "address_list.put", format!("{}, with {entries} entries", list.name));
        Ok(Json(AddressListEntry::new(list, config)))
    })
    .await
}

/// Remove a list of addresses that the filter does not use
#[utoipa::path(delete, path = "/address-lists/{name}", tag = "filter", params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone")))]
async fn remove_address_list(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(name): Path<String>,
) -> Result<StatusCode, Problem> {
    app.blocking(move |app| {
        let turn = app.deployer.turn();
        check_unused(
            &format!("the address list {name}"),
            &turn.needs(|config| users(config, &name))?,
        )?;
        if !app.store.remove_address_list(&name)? {
            return Err(missing(&name));
        }
        app.audit(&actor, "address_list.remove", name);
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
