//! What a plan's lists and rate limits make of requests.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use weir_guard::{Countries, Error, Guard, Offence, Plan, Refusal, Visit};

fn try_guard(site: &str, plan: Value) -> Result<Guard, Error> {
    Guard::new(&serde_json::from_value(plan).unwrap(), site)
}

/// Each test needs a `site` of its own, since the counts are the process's.
fn guard(site: &str, plan: Value) -> Guard {
    try_guard(site, plan).unwrap()
}

/// For a request such as `192.0.2.1 GET /`.
fn check(guard: &Guard, request: &str) -> Result<(), Refusal> {
    let [client, method, path] = request.split(' ').collect::<Vec<_>>().try_into().unwrap();
    let (client, method, path) = (client.parse().unwrap(), method.as_bytes(), path.as_bytes());
    guard.check(&Visit { client, method, uri: path, path })
}

#[track_caller]
fn assert_passing(guard: &Guard, requests: &[(&str, bool)]) {
    for &(request, passes) in requests {
        assert_eq!(check(guard, request).is_ok(), passes, "{request}");
    }
}

/// An IPv4 database with 0.0.0.0/2 in AT, as MaxMind writes it, and 64.0.0.0/2 in NZ, as others do.
fn database() -> NamedTempFile {
    let tree = [[0, 0, 1], [0, 0, 2], [0, 0, 18], [0, 0, 40]];
    let records = b"\xe1\x47country\xe1\x48iso_code\x42AT\xe1\x4ccountry_code\x42NZ";
    let metadata = b"\xab\xcd\xefMaxMind.com\xe9\x5bbinary_format_major_version\xa1\x02\
        \x5bbinary_format_minor_version\xa0\x4bbuild_epoch\x00\x02\x4ddatabase_type\x41T\
        \x4bdescription\xe0\x4aip_version\xa1\x04\x49languages\x00\x04\x4anode_count\xc1\x02\
        \x4brecord_size\xa1\x18";
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, [tree.as_flattened(), &[0; 16], records, metadata].concat()).unwrap();
    file
}

#[test]
fn an_allowed_address_wins_in_either_notation() {
    let plan = json!({
        "allow_addresses": ["192.0.2.7/32"],
        "deny_addresses": ["192.0.2.9/24", "::ffff:198.51.100.0/120", "2001:db8::/32"],
        "rate_limits": [{ "requests": 1, "seconds": 3600 }],
    });
    let guard = guard("addresses", plan);
    for client in ["192.0.2.1", "::ffff:192.0.2.255", "198.51.100.3", "2001:db8::1"] {
        assert_eq!(check(&guard, &format!("{client} GET /")), Err(Refusal::Address), "{client}");
    }
    for client in ["192.0.2.7", "192.0.2.7", "::ffff:192.0.2.7", "192.0.3.0", "2001:db9::"] {
        assert_eq!(check(&guard, &format!("{client} GET /")), Ok(()), "{client}");
    }
}

#[test]
fn a_country_list_refuses_only_known_countries() {
    let database = database();
    let countries = Countries::open(database.path()).unwrap();
    let found = |address: &str| countries.lookup(address.parse().unwrap()).map(|it| it.to_string());
    assert_eq!(["10.0.0.1", "::ffff:64.0.0.1"].map(found), ["AT", "NZ"].map(|it| Some(it.into())));
    assert_eq!(["192.0.2.1", "2001:db8::1"].map(found), [None, None]);

    for (list, code) in [("allow_countries", "at"), ("deny_countries", "NZ")] {
        let guard = guard("countries", json!({ list: [code], "countries": database.path() }));
        assert_eq!(check(&guard, "64.0.0.1 GET /"), Err(Refusal::Country("NZ".parse().unwrap())));
        assert_passing(&guard, &[("10.0.0.1 GET /", true), ("192.0.2.1 GET /", true)]);
    }
}

#[test]
fn a_limit_counts_other_spellings_of_its_page() {
    let limit = json!({ "requests": 1, "seconds": 3600, "path": "/login", "methods": ["POST"] });
    assert_passing(
        &guard("spellings", json!({ "rate_limits": [limit, limit] })),
        &[
            ("192.0.2.1 POST /login", true),
            ("192.0.2.1 POST /LOGIN/", false),
            ("::ffff:192.0.2.1 POST /login;a=1", false),
            ("192.0.2.1 GET /login", true),
            ("192.0.2.1 POST /login/help", true),
            ("192.0.2.2 POST /login", true),
            ("2001:db8::1 POST /login", true),
            ("2001:db8::2 POST /login", false),
            ("2001:db8:0:1::1 POST /login", true),
        ],
    );
}

#[test]
fn each_scope_counts_its_own_requests_together() {
    let requests = ["::1 GET /é/a", "::1 GET /é/b", "192.0.2.1 GET /é/a", "::1 GET /other"];
    for (per, passing) in [
        ("client", [true, false, true, true]),
        ("path", [true, true, false, true]),
        ("client_and_path", [true; 4]),
    ] {
        let limit = json!({ "requests": 1, "seconds": 3600, "path": "/%C3%A9/*", "per": per });
        let guard = guard("scopes", json!({ "rate_limits": [limit] }));
        assert_eq!(requests.map(|request| check(&guard, request).is_ok()), passing, "{per}");
        assert!(check(&guard, requests[0]).is_err(), "{per}");
    }
}

#[test]
fn a_refused_client_does_not_use_up_a_shared_limit() {
    let shared = json!({ "requests": 2, "seconds": 3600, "per": "path" });
    let own = json!({ "requests": 1, "seconds": 3600 });
    let guard = guard("shared", json!({ "rate_limits": [shared, own] }));
    assert_eq!(check(&guard, "192.0.2.1 GET /"), Ok(()));
    for _ in 0..5 {
        assert!(matches!(check(&guard, "192.0.2.1 GET /"), Err(Refusal::Rate { index: 1, .. })));
    }
    assert_eq!(check(&guard, "192.0.2.2 GET /"), Ok(()));
    assert!(matches!(check(&guard, "192.0.2.3 GET /"), Err(Refusal::Rate { index: 0, .. })));
}

#[test]
fn counts_belong_to_a_site_and_outlast_other_changes() {
    let limit = json!({ "requests": 1, "seconds": 3600 });
    let other = json!({ "requests": 9, "seconds": 1 });
    let passes = |site, limits| check(&guard(site, json!({ "rate_limits": limits })), "::1 GET /");
    assert!(passes("first", json!([limit])).is_ok());
    assert!(passes("first", json!([other, limit])).is_err());
    assert!(passes("second", json!([limit])).is_ok());
}

#[test]
fn only_a_plain_acme_challenge_is_let_through() {
    assert_passing(
        &guard("acme", json!({ "acme": true, "deny_addresses": ["::/0"] })),
        &[
            ("::1 GET /.well-known/acme-challenge/a-B_9", true),
            ("::1 POST /.well-known/acme-challenge/a", false),
            ("::1 GET /.well-known/acme-challenge/", false),
            ("::1 GET /.well-known/acme-challenge/../../admin", false),
        ],
    );
}

#[test]
fn a_plan_that_cannot_be_enforced_says_why() {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, r#"{"deny": []}"#).unwrap();
    assert!(Plan::read(file.path()).unwrap_err().to_string().contains("unknown field `deny`"));
    for (plan, cause) in [
        (json!({ "deny_countries": ["AT"] }), "need a database"),
        (json!({ "deny_countries": ["Austria"] }), "`Austria` is no country code"),
        (json!({ "deny_countries": ["AT"], "countries": file.path() }), "is no MaxMind database"),
        (json!({ "rate_limits": [{ "requests": 0, "seconds": 1 }] }), "at least 1 request"),
        (json!({ "rate_limits": [{ "requests": 1, "seconds": 0 }] }), "at least 1 request"),
    ] {
        let error = try_guard("faulty", plan).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_database_lists_its_networks() {
    let countries = Countries::open(database().path()).unwrap();
    let found = countries.networks().map(|(network, country)| format!("{network} {country}"));
    assert_eq!(found.collect::<Vec<_>>(), ["0.0.0.0/2 AT", "64.0.0.0/2 NZ"]);
}

#[test]
fn an_offence_is_one_more_than_is_tolerated_and_then_the_count_starts_again() {
    let plan = json!({
        "tolerated_blocks": { "requests": 2, "seconds": 3600 },
        "allow_addresses": ["192.0.2.9/32"],
    });
    let guard = guard("offences", plan);
    let offences = |offence, clients: [&str; 2]| -> Vec<_> {
        (1..=7).filter(|at| guard.tally(offence, clients[at % 2].parse().unwrap())).collect()
    };
    assert_eq!(offences(Offence::Blocked, ["2001:db8::1", "2001:db8::2"]), [3, 6]);
    assert_eq!(offences(Offence::Blocked, ["192.0.2.1", "192.0.2.9"]), [6]);
    assert_eq!(offences(Offence::Rate, ["192.0.2.2", "192.0.2.2"]), [0; 0]);
}
