//! Every route in the OpenAPI document.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use weir_e2e::{Api, Connection, Launch, Message, Origin, wait_for};

use crate::access::{PASSWORD, add_user, cookies, sign_in};
use crate::launch;
use weir_e2e::in_own_network;

const ROLES: [&str; 4] = ["anyone", "viewer", "operator", "admin"];
/// Who may use each route is a decision, so a new route must be entered here.
const LEAST_ROLES: &str = include_str!("routes.txt");
const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// By `METHOD PATH`.
fn operations(document: &Value) -> BTreeMap<String, &Value> {
    let paths = document["paths"].as_object().unwrap().iter();
    let all = paths.flat_map(|(path, item)| {
        let methods = item.as_object().unwrap().iter();
        methods.map(move |(method, it)| (format!("{} {path}", method.to_uppercase()), it))
    });
    all.collect()
}

/// Asks for a route with no body, about a thing that does not exist. Reads only an error's body,
/// since a stream has no end.
fn ask(api: &Api, route: &str, header: &str) -> Message {
    let parts = route.split('/').map(|part| if part.starts_with('{') { "999999" } else { part });
    let line = parts.collect::<Vec<_>>().join("/");
    let mut connection = Connection::to(api.url["http://".len()..].parse().unwrap());
    connection.send(format!("{line} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n"));
    let (mut answer, mut body) = (connection.head(), Vec::new());
    if answer.status() >= 400 {
        connection.copy_body(&answer, &mut body).unwrap();
        assert_eq!(answer.header("content-type"), Some("application/problem+json"), "{route}");
        let problem: Value = serde_json::from_slice(&body).unwrap();
        assert_eq!(problem["status"], answer.status(), "{route}");
        let has = |member: &str| problem[member].as_str().is_some_and(|it| !it.is_empty());
        assert!(["type", "title", "detail"].into_iter().all(has), "{route}: {problem}");
    }
    answer.body = body;
    answer
}

#[test]
fn each_route_admits_the_roles_that_it_should_and_no_other() {
    let weir = Launch::empty().start();
    let api = weir.api();
    let document = api.anonymous().get("/openapi.json").ok();
    let stated = operations(&document).into_iter().map(|(route, operation)| {
        format!("{:8} {route}", operation["security"][0]["token"][0].as_str().unwrap_or(ROLES[0]))
    });
    let (stated, decided): (BTreeSet<_>, BTreeSet<_>) =
        (stated.collect(), LEAST_ROLES.lines().map(str::to_owned).collect());
    let differing: Vec<_> = stated.symmetric_difference(&decided).collect();
    assert!(differing.is_empty(), "the document and routes.txt differ: {differing:#?}");

    let mut clients =
        vec![(0, "Accept: */*".to_owned()), (0, "Authorization: Bearer x".to_owned())];
    for (rank, role) in ROLES.into_iter().enumerate().skip(1) {
        let token = api.post("/tokens", &json!({ "name": role, "role": role })).ok();
        clients
            .push((rank, format!("Authorization: Bearer {}", token["secret"].as_str().unwrap())));
    }
    add_user(&api, "admin", "admin");
    let without_csrf = format!("Cookie: {}", cookies(&sign_in(&api, "admin", PASSWORD)));

    for (least, route) in LEAST_ROLES.lines().map(|line| line.split_once(' ').unwrap()) {
        let (least, route) = (ROLES.iter().position(|&it| it == least).unwrap(), route.trim());
        let refusal = |header: &str| {
            let answer = ask(&api, route, header);
            let body = String::from_utf8_lossy(&answer.body);
            assert!((200..500).contains(&answer.status()), "{route}: {}{body}", answer.head);
            Some(answer.status()).filter(|it| [401, 403].contains(it))
        };
        for (rank, header) in &clients {
            let expected = (*rank < least).then_some(if *rank == 0 { 401 } else { 403 });
            assert_eq!(refusal(header), expected, "{route} as {}", ROLES[*rank]);
        }
        let expected = (least > 0 && !route.starts_with("GET ")).then_some(403);
        assert_eq!(refusal(&without_csrf), expected, "{route} without a CSRF token");
    }
    assert_eq!(ask(&api, "GET /api/v1/nothing", &clients[0].1).status(), 404);
    assert_eq!(ask(&api, "DELETE /api/v1/status", &clients[0].1).status(), 405);
}

#[test]
fn the_document_is_whole_and_is_the_one_checked_in() {
    let weir = Launch::empty().start();
    let document = weir.api().get("/openapi.json").ok();
    let text = serde_json::to_string_pretty(&document).unwrap() + "\n";
    for rest in text.split("\"$ref\": \"#").skip(1) {
        let target = rest.split('"').next().unwrap();
        assert!(document.pointer(target).is_some(), "{target} is missing");
    }
    let mut ids = BTreeSet::new();
    for (route, operation) in operations(&document) {
        assert!(ids.insert(operation["operationId"].as_str().unwrap()), "{route} repeats an id");
    }

    let file = Path::new(CHECKOUT).join("mgmt-api/server/openapi.json");
    if env::var_os("WEIR_WRITE_OPENAPI").is_some() {
        fs::write(&file, &text).unwrap();
    }
    let is_same = fs::read_to_string(&file).unwrap() == text;
    assert!(is_same, "the API has changed: run this test with WEIR_WRITE_OPENAPI=1");
}

/// What it generates holds URLs, host names and addresses, so it has a network of its own.
#[test]
fn schemathesis_finds_no_server_error_and_no_answer_unlike_the_document() {
    const CHECKS: &str = "not_a_server_error,content_type_conformance,response_schema_conformance";
    in_own_network(|| {
        let origin = Origin::plain();
        let weir = launch(&origin).start();
        let (api, process) = (weir.api(), weir.service("api"));
        add_user(&api, "admin", "admin");
        assert_eq!(weir.curl(weir_e2e::Protocol::Http1, "/?a=attack", &[]).status(), 403);
        wait_for("an event", || api.get("/events").ok()["events"].get(0).cloned());

        let token = fs::read_to_string(weir.state().join("admin.token")).unwrap();
        let seconds = env::var("WEIR_FUZZ_SECONDS").unwrap_or("60".to_owned());
        let mut run = Command::new(Path::new(CHECKOUT).join("target/testers/bin/schemathesis"));
        run.args(["run", &format!("{}/api/v1/openapi.json", api.url), "--checks", CHECKS]);
        run.args(["--header", &format!("Authorization: Bearer {}", token.trim())]);
        run.args(["--max-time", &seconds, "--request-timeout", "120", "--continue-on-failure"]);
        run.args(["--exclude-path", "/api/v1/events/stream", "--suppress-health-check", "all"]);
        run.args(["--generation-database", "none", "--warnings", "off", "--no-color"]);
        let output = run.env("no_proxy", "*").current_dir(weir.dir()).output();
        let output = output.expect("`.ci/setup test` should have installed Schemathesis");
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{report}");
        assert!(output.status.success());
        assert!(process.is_alive() && !weir.log().contains("panicked"));
    });
}
