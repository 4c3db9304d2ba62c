//! Which files there are, and what they need.

use std::fmt::Write;
use std::path::Path;

use weir_config::{Config, Format, KeyPair, Machine, NGINX_CONF, Rendered, RuleFiles, render};

use crate::{machine, resources, try_render};

const SITE: &str = r#"
[sites.shop]
listeners = [{ address = "0.0.0.0:443", tls = true }]
origins = [{ url = "http://10.0.0.1" }]
certificate = "shop"
policy = "usual"
[policies.usual]
"#;

fn count(rendered: &Rendered, prefix: &str) -> usize {
    rendered.files.keys().filter(|name| name.starts_with(prefix)).count()
}

fn with_certificate() -> weir_config::Resources {
    let mut resources = resources();
    resources.certificates.insert("shop".into(), KeyPair { chain: "A".into(), key: "B".into() });
    resources
}

#[test]
fn policies_that_differ_in_exclusions_lists_and_mode_share_their_rules() {
    let mut document = String::new();
    for n in 0..200 {
        let mode = ["block", "detect"][n % 2];
        _ = writeln!(
            document,
            "[policies.p{n}]\nmode = '{mode}'\nrules_after = '# Ours'\n\
             exclusions = [{{ rules = [942100], path = '/{n}' }}]\ndeny_addresses = ['10.0.0.{n}']"
        );
    }
    let rendered = try_render(&document, &resources(), Path::new("/a")).unwrap();
    assert_eq!((count(&rendered, "rules-"), count(&rendered, "after-")), (1, 1));
    assert_eq!(rendered.policies["p7"].options.exclusions[0].path.as_deref(), Some("/7"));
    // No file but nginx.conf names its folder, so a change elsewhere leaves the rules as they are.
    let elsewhere = try_render(&document, &resources(), Path::new("/b")).unwrap();
    assert_eq!(rendered.files, elsewhere.files);
}

#[test]
fn a_policy_that_is_off_loads_nothing() {
    let document = format!("{SITE}mode = 'off'\nrules_before = 'Anything'");
    let rendered = try_render(&document, &with_certificate(), Path::new("/a")).unwrap();
    assert!(rendered.policies.is_empty() && rendered.fields.is_empty());
    assert!(rendered.files[NGINX_CONF].contains("weir_rules off "));
}

#[test]
fn http2_is_offered_as_each_nginx_wants_it() {
    let config = Config::parse(format!("version = 1{SITE}").as_bytes(), Format::Toml).unwrap();
    for (nginx_version, listen) in [([1, 22, 1], "ssl http2 default"), ([1, 26, 3], "ssl default")]
    {
        let machine = Machine { nginx_version, ..machine() };
        let rendered = render(&config, &machine, &with_certificate(), Path::new("/a")).unwrap();
        let text = &rendered.files[NGINX_CONF];
        assert!(text.contains(listen) && text.contains("weir_http2 on;"), "{text}");
    }
}

#[test]
fn each_planned_processor_gets_a_worker() {
    let machine = Machine { worker_cpus: Some("2-3,5".parse().unwrap()), ..machine() };
    let rendered =
        render(&Config::default(), &machine, &with_certificate(), Path::new("/a")).unwrap();
    assert!(
        rendered.files[NGINX_CONF]
            .contains("worker_processes 3;\nworker_cpu_affinity auto 101100;")
    );
}

#[test]
fn what_is_not_stored_is_named() {
    let mut resources = with_certificate();
    let plugin = RuleFiles::Plugin { before: Vec::new(), after: Vec::new() };
    resources.rule_sets.insert("wordpress".into(), plugin);
    for (policy, message) in [
        ("rule_set = 'new'", "policies.usual.rule_set: no rule set is named `new`"),
        ("rule_set = 'wordpress'", "policies.usual.rule_set: `wordpress` is a plugin"),
        ("plugins = ['new']", "policies.usual.plugins[0]: no plugin is named `new`"),
        ("plugins = ['debian']", "policies.usual.plugins[0]: `debian` is a release"),
        ("plugins = ['wordpress']", "policies.usual.plugins[0]: plugins need CRS 4"),
        ("deny_countries = ['AQ']", "policies.usual.deny_countries: it needs a database"),
    ] {
        let error = try_render(&format!("{SITE}{policy}"), &resources, Path::new("/a")).err();
        assert!(error.as_ref().unwrap().to_string().starts_with(message), "{error:?}");
    }
    resources.certificates.clear();
    let error = try_render(SITE, &resources, Path::new("/a")).err().unwrap();
    assert_eq!(error.to_string(), "sites.shop.certificate: no certificate is named `shop`");
}

#[test]
fn the_manual_has_a_valid_example_and_every_key() {
    let general = include_str!("../../../../docs/configuration.md");
    let appliance = include_str!("../../../../docs/appliance.md");
    let example = |page: &'static str| page.split("```").find_map(|it| it.strip_prefix("toml\n"));
    let example = [general, appliance].map(|page| example(page).unwrap()).concat();
    let config = Config::parse(example.as_bytes(), Format::Toml).unwrap();
    render(&config, &machine(), &with_certificate(), Path::new("/a")).unwrap();

    let filter = include_str!("../../../../docs/filter.md");
    let manual =
        [general, appliance, filter, include_str!("../../../../docs/attack-score.md")].concat();
    let mut schemas = vec![(String::new(), <Config as utoipa::PartialSchema>::schema())];
    <Config as utoipa::ToSchema>::schemas(&mut schemas);
    for (_, schema) in schemas {
        let schema = serde_json::to_value(schema).unwrap();
        for key in schema["properties"].as_object().into_iter().flat_map(|it| it.keys()) {
            assert!(manual.contains(&format!("{key}`")), "{key}");
        }
    }
}
