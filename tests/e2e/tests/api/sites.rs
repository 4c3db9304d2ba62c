//! What a site's and a policy's settings do to real traffic.

use std::net::SocketAddr;

use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{Connection, Origin, countries, curl, free_address, respond, site};

use crate::events::event;
use crate::launch;

fn with_site(key: &'static str, value: Value) -> impl FnOnce(&mut Value) {
    move |config| config["sites"]["default"][key] = value
}

#[test]
fn only_a_trusted_proxy_names_the_client() {
    let origin = Origin::plain();
    let weir = launch(&origin).start();
    let api = weir.api();
    let status = |chain: &str| {
        weir.curl(Http1, "/", &["--header", &format!("X-Forwarded-For: {chain}")]).status()
    };
    api.change(|config| config["policies"]["default"]["deny_addresses"] = json!(["192.0.2.7"]))
        .ok();
    assert_eq!(status("192.0.2.7"), 200);

    api.change(with_site("trusted_proxies", json!(["127.0.0.0/8", "198.51.100.0/24"]))).ok();
    assert_eq!(
        [status("192.0.2.7, 192.0.2.8"), status("192.0.2.8, 192.0.2.7, 198.51.100.1")],
        [200, 403]
    );
    assert_eq!(origin.take()[1].header("x-forwarded-for"), Some("192.0.2.8"));
    assert_eq!(event(&api, "cause=address")["client"], "192.0.2.7");

    let behind = free_address();
    api.change(with_site(
        "listeners",
        json!([{ "address": behind.to_string(), "proxy_protocol": true }]),
    ))
    .ok();
    let status = |client: &str| {
        let mut connection = Connection::to(behind);
        connection.send(format!("PROXY TCP4 {client} 192.0.2.1 5 80\r\nGET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.9\r\n\r\n"));
        connection.head().status()
    };
    assert_eq!([status("192.0.2.7"), status("192.0.2.8")], [403, 200]);
}

#[test]
fn origins_share_the_load_by_weight_and_a_dead_one_costs_no_request() {
    let origins =
        [200, 202, 203].map(|status| Origin::new(move |_, out| respond(out, status, "", "")));
    let weir = launch(&origins[0]).start();
    let backends = json!([
        { "url": origins[0].url, "weight": 2 },
        { "url": origins[1].url },
        { "url": origins[2].url, "backup": true },
    ]);
    weir.api().change(with_site("origins", backends)).ok();
    let statuses = || (0..6).map(|_| weir.curl(Http1, "/", &[]).status()).collect::<Vec<_>>();
    assert_eq!(statuses(), [200, 202, 200, 200, 202, 200]);

    let backends = json!([{ "url": format!("http://{}", free_address()) }, { "url": origins[2].url, "backup": true }]);
    weir.api().change(with_site("origins", backends)).ok();
    assert_eq!(statuses(), [203; 6]);
}

#[test]
fn sites_share_a_listener_by_host_name_and_each_has_its_policy_and_page() {
    let (origin, shared) = (Origin::plain(), free_address());
    let weir = launch(&origin).start();
    let page = "<p>$host \"; } {{status}} {{event_id}}</p>";
    let named = |host: &str, policy| {
        let mut site = site(shared, &origin.url, policy);
        (site["hosts"], site["block_page"]) = (json!([host]), json!(page));
        site
    };
    let add = |config: &mut Value| {
        config["policies"]["open"] = json!({ "mode": "off" });
        (config["sites"]["a"], config["sites"]["b"]) =
            (named("*.a.test", "default"), named("b.test", "open"));
    };
    weir.api().change(add).ok();
    let ask = |address: SocketAddr, host: &str| {
        curl(address, Http1, "/?q=attack", &["--header", &format!("Host: {host}")])
    };
    assert_eq!(["b.test", "c.test"].map(|host| ask(shared, host).status()), [200, 421]);
    let body = String::from_utf8(ask(shared, "www.a.test").body).unwrap();
    let id = event(&weir.api(), "site=a")["id"].take();
    assert_eq!(body, format!("<p>$host \"; }} 403 {}</p>", id.as_str().unwrap()));

    let refusal =
        weir.api().change(with_site("hosts", json!(["a; } server { listen 1"]))).problem(422);
    assert_eq!(refusal["invalid"]["field"], "sites.default.hosts[0]");
}

#[test]
fn country_lists_need_a_database_and_follow_it() {
    let weir = launch(&Origin::plain()).start();
    let api = weir.api();
    let deny = |config: &mut Value| {
        config["policies"]["default"]["deny_countries"] = json!(["AT"]);
        config["sites"]["default"]["trusted_proxies"] = json!(["127.0.0.0/8"]);
    };
    assert_eq!(
        api.change(deny).problem(422)["invalid"]["field"],
        "policies.default.deny_countries"
    );
    assert!(api.send("PUT", "/countries", "1.0.0.0,AT").detail(422).contains(".mmdb"));

    let status = |client: &str| {
        weir.curl(Http1, "/", &["--header", &format!("X-Forwarded-For: {client}")]).status()
    };
    api.send("PUT", "/countries", countries("AT")).ok();
    api.change(deny).ok();
    assert_eq!([status("10.0.0.1"), status("192.0.2.1")], [403, 200]);
    assert_eq!(event(&api, "cause=country")["country"], "AT");
    api.delete("/countries").problem(409);
    api.send("PUT", "/countries", countries("NZ")).ok();
    assert_eq!(status("10.0.0.1"), 200);
}
