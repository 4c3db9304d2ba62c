//! Finds an instance's API, and makes requests of it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, anyhow, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{self, Response};
use ureq::{Agent, AsSendBody, Body};
use weir_server::{ADMIN_CERTIFICATE, ADMIN_TOKEN, Problem};

use super::input;
use crate::run::{ADMIN_URL, usual_states};

const CONNECTING: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Flags {
    /// The state folder of an instance on this machine [default: that of the one that runs]
    #[arg(long, global = true, value_name = "DIR", env = "WEIR_STATE")]
    state: Option<PathBuf>,
    /// The API of any instance, such as https://waf.example:9443. It needs a token
    #[arg(long, global = true, env = "WEIR_URL")]
    api: Option<String>,
    /// A file with the token [default: WEIR_TOKEN, or admin.token in the state folder]
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The certificates to trust for the API [default: the state folder's, or the system's]
    #[arg(long, global = true, value_name = "FILE", env = "WEIR_CACERT")]
    cacert: Option<PathBuf>,
}

impl Flags {
    pub fn connect(self) -> anyhow::Result<Api> {
        let state = match (self.state, &self.api) {
            (None, None) => Some(running_instance()?),
            (state, _) => state,
        };
        let kept = |name| state.as_ref().map(|state| state.join(name));
        let url = match self.api {
            Some(url) => url,
            None => published_url(state.as_deref().unwrap_or(Path::new("")))?,
        };
        let token = match (self.token_file, env::var("WEIR_TOKEN")) {
            (None, Ok(token)) => token,
            (file, _) => {
                let file = file.or(kept(ADMIN_TOKEN));
                input::text(&file.context("give a token, in WEIR_TOKEN or with --token-file")?)?
            }
        };
        let trusted = self.cacert.or(kept(ADMIN_CERTIFICATE).filter(|file| file.exists()));
        let trusted = trusted.map(|file| input::text(&file)).transpose()?;
        Ok(Api::new(&url, &token, trusted.as_deref()))
    }
}

fn running_instance() -> anyhow::Result<PathBuf> {
    // Whether one runs in a folder that is closed to this user cannot be told.
    let (running, closed): (Vec<_>, Vec<_>) = (usual_states().into_iter())
        .filter(|state| state.join(ADMIN_URL).try_exists().unwrap_or(true))
        .partition(|state| state.join(ADMIN_URL).exists());
    match (&running[..], closed.first()) {
        ([only], _) => Ok(only.clone()),
        ([], Some(state)) => {
            bail!("{} is closed to this user: use sudo, or --api with a token", state.display())
        }
        ([], None) => {
            bail!("found no running instance: start `weir run`, or give --state or --api")
        }
        (several, _) => {
            let choices: Vec<_> =
                several.iter().map(|it| format!("--state {}", it.display())).collect();
            bail!("several instances run: give {}", choices.join(" or "))
        }
    }
}

fn published_url(state: &Path) -> anyhow::Result<String> {
    fs::read_to_string(state.join(ADMIN_URL)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("no instance runs with the state {}", state.display()),
        _ => anyhow!("cannot read {}: {error}", state.display()),
    })
}

pub struct Api {
    agent: Agent,
    url: String,
    token: String,
}

impl Api {
    /// Without `trusted` certificates, the system's are.
    pub fn new(url: &str, token: &str, trusted: Option<&str>) -> Self {
        // The token goes to this address, and to no proxy or other.
        let config = (Agent::config_builder().proxy(None).max_redirects(0))
            .tls_config(weir_tls::agent(trusted))
            .timeout_connect(Some(CONNECTING))
            .http_status_as_error(false);
        let url = url.trim().trim_end_matches('/').trim_end_matches("/api/v1").to_owned();
        Self { agent: config.build().into(), url, token: token.trim().to_owned() }
    }

    /// `path` is under `/api/v1`. What a user gave must be [`encoded`].
    pub fn request(&self, method: &'static str, path: &str) -> Request<'_> {
        let headers = vec![("Authorization", format!("Bearer {}", self.token))];
        Request { api: self, method, url: format!("{}/api/v1{path}", self.url), headers }
    }

    pub fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.request("GET", path).call()
    }
}

/// For a part of a path, or a header.
pub fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

pub struct Request<'a> {
    api: &'a Api,
    method: &'static str,
    url: String,
    headers: Vec<(&'static str, String)>,
}

impl Request<'_> {
    /// Adds a parameter, if it has a value.
    pub fn query(mut self, name: &str, value: Option<impl Display>) -> Self {
        if let Some(value) = value {
            let joint = if self.url.contains('?') { '&' } else { '?' };
            self.url += &format!("{joint}{name}={}", encoded(&value.to_string()));
        }
        self
    }

    /// Adds a header, if it has a value.
    pub fn header(mut self, name: &'static str, value: Option<impl Display>) -> Self {
        self.headers.extend(value.map(|value| (name, value.to_string())));
        self
    }

    /// Without a body, for an answer in JSON or none.
    pub fn call(self) -> anyhow::Result<Value> {
        self.send("")
    }

    pub fn send_json(self, body: &Value) -> anyhow::Result<Value> {
        self.header("Content-Type", Some("application/json")).send(body.to_string())
    }

    pub fn send(self, body: impl AsSendBody) -> anyhow::Result<Value> {
        let answer =
            self.open(body)?.into_body().into_with_config().limit(u64::MAX).read_to_vec()?;
        if answer.is_empty() { Ok(Value::Null) } else { Ok(serde_json::from_slice(&answer)?) }
    }

    /// The response, unread, if it is no problem.
    pub fn open(self, body: impl AsSendBody) -> anyhow::Result<Response<Body>> {
        let request = http::Request::builder().method(self.method).uri(&self.url);
        let request =
            self.headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        let request = request.body(body).context("the API's URL or the token is malformed")?;
        let unreachable = |error| anyhow!("cannot reach {}: {error}", self.api.url);
        let mut response = self.api.agent.run(request).map_err(unreachable)?;
        if response.status().is_success() {
            return Ok(response);
        }
        match response.body_mut().read_json::<Problem>() {
            Ok(problem) => Err(problem.into()),
            Err(_) => bail!("{} answers {}, and not as Weir does", self.api.url, response.status()),
        }
    }
}
