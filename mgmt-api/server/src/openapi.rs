//! The OpenAPI document, which is made from the routes themselves.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use utoipa::OpenApi as _;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{
    ApiKey, ApiKeyValue, HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme,
};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::{CSRF_HEADER, Role, SESSION_COOKIE};
use crate::extract::Json;
use crate::problem::PROBLEM_JSON;
use crate::{Problem, Shared};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Weir",
        version = "1",
        description = "The management API of the Weir firewall. Each operation's `security` names \
                       the least role that it takes: viewer, operator or admin."
    ),
    components(schemas(Problem))
)]
struct Frame;

/// `routes`, and one more that describes them.
pub fn described(routes: OpenApiRouter<Shared>) -> Router<Shared> {
    let (router, document) = describe(routes);
    router.layer(Extension(Arc::new(document)))
}

fn describe(routes: OpenApiRouter<Shared>) -> (Router<Shared>, OpenApi) {
    let all = OpenApiRouter::with_openapi(Frame::openapi()).merge(routes);
    let (router, mut document) = all.routes(routes!(get_openapi)).split_for_parts();
    document.components.get_or_insert_default().add_security_schemes_from_iter(schemes());
    for path in document.paths.paths.values_mut() {
        path.get.iter_mut().for_each(|operation| complete(operation, Role::Viewer));
        let changes = [&mut path.put, &mut path.post, &mut path.patch, &mut path.delete];
        changes.into_iter().flatten().for_each(|operation| complete(operation, Role::Operator));
    }
    (router, document)
}

fn schemes() -> [(&'static str, SecurityScheme); 2] {
    let token = HttpBuilder::new().scheme(HttpAuthScheme::Bearer);
    let token = token.description(Some("An API token, or what admin.token holds.")).build();
    let session = format!("From signing in. All but GET also needs the header {CSRF_HEADER}.");
    let session = ApiKey::Cookie(ApiKeyValue::with_description(SESSION_COOKIE, &session));
    [("token", SecurityScheme::Http(token)), ("session", SecurityScheme::ApiKey(session))]
}

/// Adds what all operations have in common.
fn complete(operation: &mut Operation, usual: Role) {
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure = ResponseBuilder::new().description("What went wrong");
    let failure = failure.content(PROBLEM_JSON, problem).build();
    operation.responses.responses.insert("default".to_owned(), failure.into());

    let role = least_role(operation.operation_id.as_deref().unwrap_or_default(), usual);
    let either = |role: Role| {
        ["token", "session"].map(|scheme| SecurityRequirement::new(scheme, [role.to_string()]))
    };
    operation.security = Some(role.into_iter().flat_map(either).collect());
}

/// What the document says. A handler's own extractor decides, and a test holds the two together.
fn least_role(operation: &str, usual: Role) -> Option<Role> {
    match operation {
        "get_openapi" | "get_setup" | "set_up" | "sign_in" => None,
        "sign_out" | "change_password" | "add_token" | "remove_token" => Some(Role::Viewer),
        "diff_config" | "test_request" => Some(Role::Viewer),
        "list_users" | "add_user" | "change_user" | "remove_user" => Some(Role::Admin),
        "list_audit" | "make_backup" | "restore_backup" => Some(Role::Admin),
        "reboot" | "power_off" | "install_update" => Some(Role::Admin),
        "put_snmp_passphrases" | "make_support_bundle" => Some(Role::Admin),
        _ => Some(usual),
    }
}

/// Describe the API
#[utoipa::path(get, path = "/api/v1/openapi.json", tag = "status",
    responses((status = OK, description = "This document", body = Object)))]
async fn get_openapi(Extension(document): Extension<Arc<OpenApi>>) -> Response {
    Json(&*document).into_response()
}
