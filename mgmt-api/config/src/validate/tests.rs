use crate::{Config, Format};

const VALID: &str = r#"
version = 1
acme.directory = "https://authority.example/directory"
events.syslog = [{ address = "[2001:db8::1]:514" }]

[system]
ssh_keys = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 someone's key\r\n"]
ntp = ["time.example", "2001:db8::123"]
snmp.user = "monitor"
routes = [{ to = "10.9.0.0/16", via = "10.1.0.1", interface = "lan" }]
interfaces = [
    { name = "eno1", role = "management", addresses = ["10.0.0.9/24"], gateways = ["10.0.0.1"] },
    { name = "bond0", bond.ports = ["ens1", "ens2"] },
    { name = "lan", role = "inside", addresses = ["10.1.0.0/31"], vlan = { parent = "bond0", id = 8 } },
    { name = "wan", role = "outside", dhcp = true, vlan = { parent = "bond0", id = 7 } },
]

[sites.blog]
hosts = ["blog.example", "*.blog.example"]
listeners = [{ address = "0.0.0.0:80" }]
origins = [{ url = "https://app.example" }]
policy = "usual"

[sites.shop]
hosts = ["shop.example"]
listeners = [{ address = "0.0.0.0:80" }, { address = "[::]:443", tls = true }]
origins = [{ url = "http://10.0.0.1" }, { url = "http://10.0.0.2", backup = true }]
policy = "usual"
acme = true

[sites.spare]
listeners = [{ address = "0.0.0.0:80" }]
origins = [{ url = "http://10.0.0.3" }]
policy = "own"

[policies.usual]
allow_countries = ["at"]
rate_limits = [{ requests = 5, seconds = 1 }]
exclusions = [{ rules = [942100] }]

[policies.own]
rule_file = "/etc/weir/rules.conf"
"#;

/// Each line sets a value in [`VALID`], and gives the start of the error. A field that starts with
/// `~` continues the path of the value.
const FAULTS: &str = r#"
workers = 513 => ~: at most 512
learner.window_seconds = 86401 => ~: it must be from 1 to 86400
learner.cache_megabytes = 2000 => ~: it must be from 0
learner.verifier_percent = 101 => ~: it must be from 0 to 100
events.retention_days = 0 => ~: it must be from 1
events.retention_megabytes = 0 => ~: it must be from 1
events.masked_names = ["pin", ""] => ~[1]: `` is no part of a name
events.audit_log = "../audit.log" => ~: give a file's name alone
events.audit_log = ".." => ~: `..` is no name
events.syslog[0].address = "logs.example" => ~: `logs.example` is no host and port
events.syslog[0].address = "logs.example:0" => ~: `logs.example:0` is no host and port
events.syslog[0].address = "::1:514" => ~: `::1:514` is no host and port
events.syslog[0].trusted_certificates = "" => ~: they are only for the transport `tls`
acme.directory = "http://authority.example" => ~: `http://authority.example` is no URL
acme.contact = "admin" => ~: `admin` is no e-mail address
acme.trusted_certificates = "/etc/ca.pem" => ~: expected the certificates themselves
acme.trusted_certificates = "-----BEGIN PRIVATE KEY-----" => ~: it holds a private key
system.hostname = "a b" => ~: `a b` is no host name
system.hardware_profile = "xeon" => ~: give the text of a profile, or one of auto, vm
system.hardware_profile = "sysctls.x = 'y'" => ~: `x` is no sysctl
system.ntp = ["a\nb"] => ~[0]: `a\nb` is no host name
system.ssh_keys = ["-----BEGIN OPENSSH PRIVATE KEY-----"] => ~[0]: expected the one line
system.ssh_keys = ["ssh-rsa AAAA x\nssh-rsa AAAB"] => ~[0]: expected the one line
system.snmp.location = "a\nextend x" => ~: `a\nextend x` is no single line
system.interfaces[0].role = "inside" => system.interfaces: one must have the role `management`
system.interfaces[0].name = "../x" => ~: `../x` is no interface's name
system.interfaces[0].name = "ens2" => system.interfaces[1].bond.ports[1]: ens2 is in use already
system.interfaces[0].addresses = ["10.0.0.0/24"] => ~[0]: no host can have
system.interfaces[0].gateways = ["10.0.1.1"] => ~[0]: 10.0.1.1 is in no network of eno1
system.interfaces[0].gateways = ["10.0.0.1", "10.0.0.2"] => ~[1]: one for each IP version
system.interfaces[1].dhcp = true => system.interfaces[1].role: with an address it needs one
system.interfaces[1].bond.ports = ["bond0"] => ~[0]: bond0 is in use already
system.interfaces[3].addresses = ["10.0.0.9/8"] => ~[0]: 10.0.0.9 is in use already
system.interfaces[3].vlan.id = 8 => ~: VLAN 8 on bond0 is in use already
system.interfaces[3].vlan.parent = "wan" => ~: it must be a bond, or a port in none
system.interfaces[3].vlan.parent = "ens1" => ~: it must be a bond, or a port in none
system.routes[0].interface = "bond0" => ~: no interface with a role is named
system.routes[0].via = "fe80::1" => ~: it must be of the same IP version
sites.spare.listeners[0].address = "0.0.0.0:9443" => ~: port 9443 is the appliance's own
acme = null => sites.shop.acme: name the authority
policies.a;b = {} => ~: `a;b` is no name
sites.blog.hosts = ["a.example;"] => ~[0]: `a.example;` is no host name
sites.blog.hosts = ["~^.+$"] => ~[0]: `~^.+$` is no host name
sites.blog.hosts = ["a.example:80"] => ~[0]: `a.example:80` is no host name
sites.blog.hosts = ["bücher.example"] => ~[0]: `bücher.example` is no host name in ASCII
sites.blog.hosts = ["*"] => ~[0]: `*`: a `*` can only be the first label
sites.blog.hosts = ["a.example", "A.example"] => ~[1]: `A.example` is there twice
sites.blog.hosts = ["SHOP.example"] => sites.shop.hosts[0]: the site `blog` has shop.example on
sites.blog.hosts = [] => sites.spare.hosts: the site `blog` takes every name on 0.0.0.0:80
sites.blog.listeners = [] => ~: a site needs at least one
sites.blog.listeners[0].address = "0.0.0.0:0" => ~: the port must be
sites.blog.listeners[0].address = "224.0.0.1:81" => ~: it is a multicast
sites.blog.listeners[0].address = "[fe80::1%2]:81" => ~: an address with a zone
sites.blog.listeners[0].address = "[::ffff:10.0.0.1]:81" => ~: write it as an IPv4
sites.blog.listeners[0].proxy_protocol = true => ~: no header would be believed
sites.blog.listeners[0].tls = true => sites.blog.certificate: a TLS listener needs one
sites.shop.listeners[0].http2 = false => ~: the site `blog` shares 0.0.0.0:80, and has `http2 = true`
sites.shop.listeners[0].address = "10.0.0.9:80" => ~: 0.0.0.0:80 takes the connections to 10.0.0.9:80
sites.shop.listeners[1].address = "[::]:80" => ~: [::]:80 takes the connections to 0.0.0.0:80
sites.shop.listeners[1].address = "0.0.0.0:80" => ~: 0.0.0.0:80 is there twice
sites.blog.origins = [] => ~: a site needs at least one
sites.blog.origins[0].backup = true => sites.blog.origins: one must not be a backup
sites.blog.origins[0].weight = 0 => ~: it must be from 1
sites.shop.origins[1].url = "https://10.0.0.2" => ~: all origins must have the same scheme
sites.shop.origins[1].url = "http://10.0.0.1:80" => ~: http://10.0.0.1:80 is there twice
sites.shop.balancing = "client_hash" => sites.shop.origins[1].backup: the balancing
sites.shop.origin_tls = {"name": "a.example"} => ~: it is only for https origins
sites.blog.origin_tls.name = "$host" => ~: `$host` is no host name
sites.blog.origin_tls.trusted_certificates = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n" => ~: a block of it is damaged
sites.blog.policy = "none" => ~: no policy is named `none`
sites.blog.certificate = "blog" => ~: it needs a listener with `tls = true`
sites.blog.acme = true => ~: it needs a listener with `tls = true`
sites.blog.redirect_to_tls = true => ~: it needs a listener with `tls = true`
sites.shop.certificate = "shop" => ~: with `acme`, Weir provides it
sites.shop.hosts = [] => sites.shop.acme: it needs the site's `hosts`
sites.shop.hosts = ["*.shop.example"] => ~[0]: `acme` cannot certify a wildcard
sites.shop.listeners[0].tls = true => sites.shop.acme: the authority checks over plain HTTP
policies.own.rule_file = "rules.conf" => ~: the path must be absolute
policies.own.preset = "api" => ~: it would have no effect
policies.own.rules_after = "SecRuleRemoveById 1" => ~: it would have no effect
policies.own.limits = {"arguments": 5} => ~: it would have no effect
policies.usual.mode = "off" => policies.usual.allow_countries: the mode `off` would ignore it
policies.usual.plugins = ["a", "a"] => ~[1]: `a` is there twice
policies.usual.blocking_paranoia = 0 => ~: it must be from 1 to 4
policies.usual = {"blocking_paranoia": 2, "detection_paranoia": 1} => ~.detection_paranoia: it cannot be below
policies.usual.inbound_threshold = 0 => ~: it must be from 1
policies.usual.outbound_threshold = 4294967295 => ~: it must be from 1
policies.usual.allowed_methods = [] => ~: with none, every request
policies.usual.allowed_methods = ["GET", "PUT',deny"] => ~[1]: `PUT\',deny` is no method
policies.usual.allowed_content_types = ["text/%{tx.0}"] => ~[0]: `text/%{tx.0}` is no content type
policies.usual.allowed_content_types = ["*/*"] => ~[0]: `*/*` is no content type
policies.usual.limits.request_body_bytes = 0 => ~: it must be from 1
policies.usual.limits.json_depth = 10001 => ~: it must be from 1 to 10000
policies.usual.without = ["language-php"] => policies.usual.pruning: leaving out tags
policies.usual = {"pruning": "stack", "engine": "modsecurity"} => ~.pruning: the modsecurity engine
policies.usual = {"pruning": "stack", "without": ["attack-sqli"]} => ~.without[0]: `attack-sqli` is no
policies.usual = {"pruning": "stack", "static_paths": ["/a b"]} => ~.static_paths[0]: `/a b` is no
policies.usual.deny_countries = ["UK"] => ~[0]: `UK` is no two-letter code
policies.usual.deny_countries = ["AT"] => ~[0]: AT is in `allow_countries` too
policies.usual.rate_limits[0].requests = 0 => ~: it must be from 1
policies.usual.rate_limits[0].path = "/*/login" => ~: `/*/login` is no path
policies.usual.rate_limits[0].methods = ["post"] => ~[0]: `post` is no method
policies.usual.exclusions[0].rules = [] => ~: an exclusion needs
policies.usual.exclusions[0].targets = ["ARGS:a", "ARG:b"] => ~[1]:
"#;

fn valid() -> Config {
    Config::parse(VALID.as_bytes(), Format::Toml).unwrap()
}

#[test]
fn a_sound_configuration_and_an_empty_one_pass() {
    assert_eq!(valid().validate(), Ok(()));
    assert_eq!(Config::default().validate(), Ok(()));
}

#[test]
fn each_fault_names_its_field() {
    for line in FAULTS.trim().lines() {
        let (change, expected) = line.split_once(" => ").unwrap();
        let (path, value) = change.split_once(" = ").unwrap();
        let mut document = serde_json::to_value(valid()).unwrap();
        let place = path.split(['.', '[']).fold(&mut document, |parent, step| {
            match step.strip_suffix(']') {
                Some(index) => &mut parent[index.parse::<usize>().unwrap()],
                None => &mut parent[step],
            }
        });
        *place = serde_json::from_str(value).unwrap();

        let config: Config = serde_json::from_value(document).expect(line);
        let error = config.validate().expect_err(line).to_string();
        let expected = expected.strip_prefix('~').map_or(expected.into(), |it| [path, it].concat());
        assert!(error.starts_with(&expected), "{line}\n{error}");
    }
}
