//! Serves the web console, which is built into the program from `ui/dist`.

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{Method, Uri};
use axum::response::{Html, IntoResponse, Response};

use crate::{Problem, access};

/// What `ui/vite.config.js` has in the page in place of a nonce.
const NONCE: &str = "WEIR_NONCE";
/// The names of the files in it change with their content.
const ASSETS: &str = "assets/";

#[derive(rust_embed::Embed)]
#[folder = "../../ui/dist"]
#[allow_missing = true]
struct Files;

/// For whatever no route takes. The console has routes of its own, and its one page serves them all.
pub async fn serve(method: Method, uri: Uri) -> Result<Response, Problem> {
    let name = uri.path().trim_start_matches('/');
    let nothing =
        || Problem::not_found(format!("there is nothing at /{name}; see /api/v1/openapi.json"));
    if !matches!(method, Method::GET | Method::HEAD) || name.split('/').next() == Some("api") {
        return Err(nothing());
    }
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "",
    };
    match Files::get(name).filter(|_| !media_type.is_empty()) {
        Some(file) => {
            let life =
                if name.starts_with(ASSETS) { "max-age=31536000, immutable" } else { "no-cache" };
            Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, life)], file.data).into_response())
        }
        None if name.starts_with(ASSETS) => Err(nothing()),
        None => page(),
    }
}

fn page() -> Result<Response, Problem> {
    let page = Files::get("index.html");
    let page =
        page.ok_or_else(|| Problem::not_found("this build has no console: `make` builds it in"))?;
    let nonce = access::random_secret()?;
    // Libraries add style sheets as they run. No script may be added.
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self'; \
         font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let page = String::from_utf8_lossy(&page.data).replace(NONCE, &nonce);
    Ok(([(CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response())
}
