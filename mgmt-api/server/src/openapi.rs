//! The OpenAPI document, which is made from the routes themselves.

use axum::Router;
use axum::routing::get;
use utoipa::OpenApi;
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use crate::extract::Json;
use crate::problem::PROBLEM_JSON;
use crate::{Problem, Shared};

#[derive(OpenApi)]
#[openapi(
    info(title = "Weir", version = "1", description = "The management API of the Weir firewall."),
    components(schemas(Problem))
)]
struct Frame;

/// `routes`, and one more that describes them.
pub fn described(routes: OpenApiRouter<Shared>) -> Router<Shared> {
    let (router, mut document) =
        OpenApiRouter::with_openapi(Frame::openapi()).merge(routes).split_for_parts();
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure = ResponseBuilder::new().description("What went wrong");
    let failure = failure.content(PROBLEM_JSON, problem).build();
    for path in document.paths.paths.values_mut() {
        let all = [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete];
        for operation in all.into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
    router.route("/api/v1/openapi.json", get(async move || Json(document)))
}
