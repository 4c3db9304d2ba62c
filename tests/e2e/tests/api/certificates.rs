//! The sites' certificates: uploaded, self-signed, and from ACME.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use weir_e2e::{Message, Origin, free_address, site, wait_for};

use crate::launch;
use weir_e2e::in_own_network;

/// With the policy `web`.
pub fn tls_site(address: SocketAddr, origin: &Origin, host: &str, certificate: &str) -> Value {
    let mut site = site(address, &origin.url, "web");
    site["listeners"][0]["tls"] = json!(true);
    (site["hosts"], site["certificate"]) = (json!([host]), json!(certificate));
    site
}

/// The response, over HTTP/2; none unless the server's certificate is for `host` and is `trusted`.
pub fn https(
    server: SocketAddr,
    host: &str,
    trusted: &Value,
    path: &str,
    flags: &[&str],
) -> Option<Message> {
    let authorities = tempfile::NamedTempFile::new().unwrap();
    fs::write(&authorities, trusted.as_str().unwrap()).unwrap();
    let mut curl = Command::new("curl");
    curl.args([
        "--disable",
        "--silent",
        "--include",
        "--noproxy",
        "*",
        "--path-as-is",
        "--max-time",
        "120",
    ]);
    curl.arg("--cacert").arg(authorities.path()).args(["--connect-to", &format!("::{server}")]);
    let output = curl.args(flags).arg(format!("https://{host}{path}")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let (head, body) = text.split_once("\r\n\r\n")?;
    assert!(head.starts_with("HTTP/2 "), "{head}");
    Some(Message { head: head.to_owned(), body: body.into() })
}

/// Has openssl write `NAME.crt` and `NAME.key` for these alternative names, and returns both.
pub fn openssl_pair(folder: &Path, name: &str, names: &str) -> (String, String) {
    let [chain, key] = ["crt", "key"].map(|ending| folder.join(format!("{name}.{ending}")));
    let mut openssl = Command::new("openssl");
    openssl.args([
        "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30", "-subj", "/CN=test",
    ]);
    openssl.args([
        "-addext",
        "basicConstraints=CA:FALSE",
        "-addext",
        &format!("subjectAltName={names}"),
    ]);
    assert!(
        openssl.arg("-out").arg(&chain).arg("-keyout").arg(&key).output().unwrap().status.success()
    );
    (fs::read_to_string(chain).unwrap(), fs::read_to_string(key).unwrap())
}

#[test]
fn an_uploaded_certificate_is_replaced_at_once_and_its_key_is_never_shown() {
    let (origin, address) = (Origin::plain(), free_address());
    let weir = launch(&origin).start();
    let api = weir.api();
    let [first, second] =
        ["first", "second"].map(|name| openssl_pair(weir.dir(), name, "DNS:shop.test"));
    let upload = |chain: &str, key: &str| {
        api.put("/certificates/shop", &json!({ "chain": chain, "key": key }))
    };
    let is_presented = |chain: &str| https(address, "shop.test", &json!(chain), "/", &[]).is_some();
    let add_site = |config: &mut Value| {
        config["sites"]["shop"] = tls_site(address, &origin, "shop.test", "shop");
        config["sites"]["shop"]["policy"] = json!("default");
    };
    assert_eq!(api.change(add_site).problem(422)["invalid"]["field"], "sites.shop.certificate");
    upload(&first.0, &first.1).ok();
    api.change(add_site).ok();

    assert_eq!(upload(&second.0, &first.1).problem(422)["invalid"]["field"], "key");
    assert!(is_presented(&first.0) && !is_presented(&second.0));
    assert_eq!(upload(&second.0, &second.1).ok()["sites"], json!(["shop"]));
    assert!(is_presented(&second.0) && !is_presented(&first.0));

    assert!(api.delete("/certificates/shop").detail(409).contains("in use by shop"));
    api.post("/certificates/shop/self-signed", &json!({ "hosts": ["shop.test"] })).problem(409);
    let secret = second.1.lines().nth(8).unwrap();
    for path in ["/certificates", "/config", "/audit", "/revisions/2", "/status", "//metrics"] {
        assert!(!api.get(path).text().contains(secret), "{path}");
    }
    api.send("POST", "/config/rollback", "").ok();
    api.delete("/certificates/shop").ok();
    assert_eq!(api.get("/certificates").ok()["certificates"], json!([]));
}

/// Debian's test authority, on the ports that it is used to. It is stopped when dropped.
struct Pebble(Child);

impl Pebble {
    const DIRECTORY: &str = "https://localhost:14000/dir";
    const CHALLENGES: &str = "[::]:5002";

    /// Returns it with the certificate of its own listener.
    fn start(folder: &Path, life_seconds: u32) -> (Self, String) {
        let (chain, _) = openssl_pair(folder, "pebble", "DNS:localhost");
        let settings = json!({ "pebble": {
            "listenAddress": "127.0.0.1:14000", "managementListenAddress": "127.0.0.1:15000",
            "certificate": "pebble.crt", "privateKey": "pebble.key",
            "httpPort": 5002, "tlsPort": 5001, "certificateValidityPeriod": life_seconds,
        }});
        fs::write(folder.join("pebble.json"), settings.to_string()).unwrap();
        let mut pebble = Command::new("pebble");
        pebble.args(["-config", "pebble.json"]).current_dir(folder).stdout(Stdio::null());
        pebble.envs([
            ("PEBBLE_VA_NOSLEEP", "1"),
            ("PEBBLE_WFE_NONCEREJECT", "0"),
            ("PEBBLE_AUTHZREUSE", "0"),
        ]);
        let pebble = Self(pebble.spawn().unwrap());
        wait_for("pebble", || std::net::TcpStream::connect("127.0.0.1:14000").ok());
        (pebble, chain)
    }

    /// The certificate that its own lead to.
    fn root(own: &str) -> Value {
        let answer =
            https("127.0.0.1:15000".parse().unwrap(), "localhost", &json!(own), "/roots/0", &[]);
        json!(String::from_utf8(answer.unwrap().body).unwrap())
    }
}

impl Drop for Pebble {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn acme_issues_and_renews_a_certificate_and_a_failure_is_an_alarm() {
    in_own_network(|| {
        let (origin, address) = (Origin::plain(), free_address());
        let weir = launch(&origin).start();
        let (api, (_pebble, own)) = (weir.api(), Pebble::start(weir.dir(), 15));
        let mut site = site(address, &origin.url, "default");
        site["listeners"] = json!([{ "address": address.to_string(), "tls": true }, { "address": Pebble::CHALLENGES }]);
        (site["acme"], site["redirect_to_tls"], site["hosts"]) =
            (json!(true), json!(true), json!(["nowhere.test"]));
        api.change(|config| {
            config["acme"] = json!({ "directory": Pebble::DIRECTORY, "trusted_certificates": own });
            config["sites"]["shop"] = site;
        })
        .ok();
        let alarms = || api.get("/status").ok()["alarms"].to_string();
        wait_for("an alarm", || alarms().contains("nowhere.test").then_some(()));

        api.change(|config| config["sites"]["shop"]["hosts"] = json!(["localhost"])).ok();
        let (root, issued) = (Pebble::root(&own), || {
            api.get("/certificates").ok()["certificates"][0]["fingerprint"].take()
        });
        let is_trusted =
            || https(address, "localhost", &root, "/", &[]).filter(|it| it.status() == 200);
        wait_for("a certificate", is_trusted);
        let first = issued();
        wait_for("its renewal", || (issued() != first).then_some(()));
        wait_for("the new one", is_trusted);
        assert!(!alarms().contains("nowhere.test"));
        assert!(origin.take().iter().all(|request| request.uri() == "/"));
    });
}
