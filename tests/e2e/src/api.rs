//! A client of the management API.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

use crate::{PATIENCE, Weir};

/// Sends each request with the same headers: at first, the local operator's token.
#[derive(Clone)]
pub struct Api {
    /// Without a path.
    pub url: String,
    headers: Vec<(String, String)>,
}

/// A response of the API.
#[derive(Debug)]
pub struct Answer {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Vec<u8>,
}

impl Answer {
    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// Its body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Its body, which must be JSON or empty, after a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text());
        if self.body.is_empty() { Value::Null } else { serde_json::from_slice(&self.body).unwrap() }
    }

    /// Its body, which must be a problem document with this status.
    #[track_caller]
    pub fn problem(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        assert_eq!(self.header("content-type"), Some("application/problem+json"));
        let problem: Value = serde_json::from_slice(&self.body).unwrap();
        assert_eq!(problem["status"], status);
        problem
    }

    /// The `detail` of that.
    #[track_caller]
    pub fn detail(&self, status: u16) -> String {
        self.problem(status)["detail"].as_str().unwrap().to_owned()
    }
}

impl Api {
    /// That of the instance with this state folder.
    pub fn of(state: &Path) -> Self {
        let read = |name| fs::read_to_string(state.join(name)).unwrap().trim().to_owned();
        Self { url: read("admin.url"), headers: Vec::new() }.with_token(&read("admin.token"))
    }

    /// The same without any header.
    pub fn anonymous(&self) -> Self {
        Self { url: self.url.clone(), headers: Vec::new() }
    }

    /// The same with this header in place of any of its name.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        api.headers.push((name.to_owned(), value.to_owned()));
        api
    }

    /// The same client, of the API at `url`.
    pub fn at(self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self }
    }

    /// The same with another bearer token.
    pub fn with_token(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    /// `path` is under `/api/v1`, unless it starts with `//`. None if the connection broke.
    pub fn try_send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Option<Answer> {
        let (prefix, path) =
            if path.starts_with("//") { ("", &path[1..]) } else { ("/api/v1", path) };
        let request = Request::builder().method(method).uri(format!("{}{prefix}{path}", self.url));
        let request = self.headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        let config =
            Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let agent: Agent = config.timeout_global(Some(PATIENCE)).build().into();
        let (head, mut body) = agent.run(request.body(body.as_ref()).unwrap()).ok()?.into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_vec().ok()?;
        Some(Answer { status: head.status.as_u16(), headers: head.headers, body })
    }

    /// As [`try_send`](Self::try_send), where an answer must come.
    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.try_send(method, path, body).unwrap_or_else(|| panic!("no answer to {method} {path}"))
    }

    /// A GET.
    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    /// A DELETE.
    pub fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "")
    }

    /// A request with a body in JSON.
    pub fn json(&self, method: &str, path: &str, body: &Value) -> Answer {
        self.with("Content-Type", "application/json").send(method, path, body.to_string())
    }

    /// A POST of JSON.
    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.json("POST", path, body)
    }

    /// A PUT of JSON.
    pub fn put(&self, path: &str, body: &Value) -> Answer {
        self.json("PUT", path, body)
    }

    /// The configuration in force, after `edit`.
    pub fn edited(&self, edit: impl FnOnce(&mut Value)) -> Value {
        let mut config = self.get("/config").ok();
        edit(&mut config);
        config
    }

    /// Tries to put that in force.
    pub fn change(&self, edit: impl FnOnce(&mut Value)) -> Answer {
        self.put("/config", &self.edited(edit))
    }
}

/// A site for any host name, without TLS.
pub fn site(address: impl ToString, origin: &str, policy: &str) -> Value {
    let listener = json!({ "address": address.to_string() });
    json!({ "listeners": [listener], "origins": [{ "url": origin }], "policy": policy })
}

/// A database in MaxMind's format that places the lower half of IPv4 in one country.
pub fn countries(country: &str) -> Vec<u8> {
    let record = [b"\xe1\x4ccountry_code\x42", country.as_bytes()].concat();
    let metadata = b"\xab\xcd\xefMaxMind.com\xe9\x5bbinary_format_major_version\xa1\x02\
            \x5bbinary_format_minor_version\xa0\x4bbuild_epoch\x00\x02\x4ddatabase_type\x41T\
            \x4bdescription\xe0\x4aip_version\xa1\x04\x49languages\x00\x04\x4anode_count\xc1\x01\
            \x4brecord_size\xa1\x18";
    [&[0, 0, 17, 0, 0, 1][..], &[0; 16], &record, metadata].concat()
}

impl Weir {
    /// Its API, if it was started as [`managed`](crate::Launch::managed) or with `--state`.
    pub fn api(&self) -> Api {
        Api::of(&self.state())
    }
}
