//! Nothing is dead silently, and what works draws no warning.

use weir_conformance::{Crs, Level, Policy};
use weir_engine::{Deviations, Rules};
use weir_replay::play;

use crate::errors::marked;
use crate::site::{Site, get};

/// Settings and rules that draw no warning, for the cases to add to.
const SOUND: &str = r#"
SecRuleEngine On
SecRule REQBODY_ERROR|MULTIPART_STRICT_ERROR "!@eq 0" "id:90,phase:2,deny"
SecRule ARGS|REQUEST_HEADERS:User-Agent red "id:91,phase:2,deny,tag:colour,msg:Red"
SecAction "id:92,phase:2,nolog,setvar:tx.a=1"
"#;

/// Rules with `§` at the warning's place, the start of the warning, and how to mend them: a text
/// and its replacement.
#[rustfmt::skip]
const SLIPS: &[(&str, &str, [&str; 2])] = &[
    ("§SecRuleRemoveById 91 19", "no rule has the id 19", [" 19", ""]),
    ("§SecRuleRemoveById 92-92 1-9", "no rule has an id from 1 to 9", ["1-9", "91-99"]),
    ("§SecRuleRemoveByTag Colour", "no rule has the tag `Colour`", ["Col", "col"]),
    ("§SecRuleRemoveByMsg R.*", "no rule has the message `R.*`", [".*", "ed"]),
    ("§SecRuleUpdateActionById 19 pass", "no rule has the id 19", ["19", "91"]),
    ("SecRuleUpdateActionById 91 pass,§phase:1", "an update's `phase` has no effect", [":1", ":2"]),
    ("SecRuleUpdateTargetById 91 §!ARGS_GET:a", "excluding ARGS_GET:a has no effect", ["_GET", ""]),
    ("SecRuleUpdateTargetById 91 §!REQUEST_HEADERS", "excluding REQUEST_HEADERS has no", ["RS", "RS:User-Agent"]),
    ("SecRuleUpdateTargetById 91 §!REQUEST_HEADERS:user-agent", "the rule inspects REQUEST_HEADERS:User-Agent", ["user-a", "User-A"]),
    ("SecAction id:1,§ctl:ruleRemoveById=19", "no rule has the id 19", ["19", "91"]),
    ("SecAction id:1,phase:3,§ctl:ruleRemoveById=91", "this exclusion runs after rule 91", [":3", ":2"]),
    ("SecAction id:1,§ctl:ruleRemoveById=92", "rule 92 is a SecAction", ["92", "91"]),
    ("SecAction id:1,§ctl:ruleRemoveTargetByTag=colour;FILES:a", "excluding FILES:a has no", ["FILES", "ARGS"]),
    ("SecAction id:1,ctl:ruleRemoveTargetById=91;§ARG:a", "this exclusion has no effect: unknown variable `ARG`; did you", ["ARG", "ARGS"]),
    ("SecAction id:1,ctl:ruleRemoveTargetById=91;§REQUEST_URI:a", "this exclusion has no effect: REQUEST_URI is a single", ["REQUEST_URI", "ARGS"]),
    ("SecAction id:1,ctl:ruleRemoveTargetById=91;ARGS:a;§ARGS:b", "one ctl removes one target", [";ARGS:b", ""]),
    ("SecAction id:1,phase:2,§ctl:requestBodyProcessor=JSON", "the body has been read", [":2", ":1"]),
    ("SecMarker A\nSecAction id:1,§skipAfter:A\nSecMarker B", "no `SecMarker A` follows", [":A", ":B"]),
    ("SecAction id:1\nSecAction §id:1,log", "duplicate id 1, first used at main.conf:1:11", ["1,", "2,"]),
    ("SecRule ARGS a id:1,chain\nSecRule ARGS b §id:2", "id 2 has no effect", ["id:2", ""]),
    ("§SecAction id:1,chain\nSecRule ARGS a", "libmodsecurity chains only SecRule", ["Action", "Rule ARGS b"]),
    ("SecRule §ARGS_POST|REQUEST_BODY a id:1", "these targets are empty in phase 1; give the rule phase:2", ["_POST", ""]),
    ("SecRule §RESPONSE_STATUS 500 id:1,phase:2", "these targets are empty in phase 2; give the rule phase:3", [":2", ":3"]),
    ("§SecRule RESPONSE_BODY a id:1,phase:4", "no phase 4 rule runs without", [":4", ":4\nSecResponseBodyAccess On"]),
    ("SecRule ARGS \"§@streq GET\" id:1,t:lowercase", "after t:lowercase no value has capitals", ["GET", "get"]),
    ("SecRule ARGS \"§contains a\" id:1", "all of this is a regular expression", ["con", "@con"]),
    ("SecRule ARGS \"!§@rx^a\" id:1", "all of this is a regular expression", ["^", " ^"]),
    ("SecRule ARGS \"@streq § a\" id:1", "the extra space after @streq is ignored", ["  ", " "]),
    ("SecRule REMOTE_ADDR §@geoLookup id:1", "@geoLookup finds nothing without", ["id:1", "id:1\nSecGeoLookupDb GeoIP.dat"]),
    ("§SecRule ARGS a id:1,phase:5,deny", "phase 5 runs after the response is sent", [":5", ":3"]),
    ("§SecRule ARGS a id:1,block", "`block` does nothing without a SecDefaultAction", ["ck", "ck\nSecDefaultAction deny"]),
    ("SecDefaultAction deny\n§SecRule ARGS a id:1", "this rule does not inherit", [":1", ":1,block"]),
    ("§SecAction id:1,setvar:ip.n=+1", "no rule opens IP", [":1", ":1,initcol:ip=%{REMOTE_ADDR}"]),
    ("SecRule ARGS a §\"id:1", "this \" is never closed", [":1", ":1\""]),
    ("§SecRequestBodyAccess Off", "with SecRequestBodyAccess Off no phase 2 rule runs", ["Off", "On"]),
];

fn warnings(rules: &str) -> Vec<String> {
    let site = Site::new(rules).with("GeoIP.dat", "");
    site.rules().unwrap().warnings().iter().map(|warning| site.show(warning)).collect()
}

#[test]
fn each_slip_draws_one_warning_until_it_is_mended() {
    for (text, message, [slip, mended]) in SLIPS {
        let (rules, place) = marked(text);
        let found = warnings(&(rules.clone() + SOUND));
        let expected = format!("{place}: {message}");
        assert!(matches!(&found[..], [one] if one.starts_with(&expected)), "{expected}: {found:?}");
        assert_eq!(warnings(&(rules.replace(slip, mended) + SOUND)), [""; 0], "{text}");
    }
}

#[test]
fn rules_that_let_bodies_pass_uninspected_draw_warnings() {
    let found = warnings("SecRule ARGS red id:1,deny");
    assert_eq!(found.len(), 3, "{found:?}");
    for (warning, word) in found.iter().zip(["SecRuleEngine", "REQBODY_ERROR", "MULTIPART_STRICT"])
    {
        assert!(warning.starts_with("main.conf:1:1: ") && warning.contains(word), "{warning}");
    }
    assert_eq!(warnings(&format!("{SOUND}SecRuleRemoveById 90")).len(), 2);
}

#[test]
fn an_unfinished_chain_draws_a_warning_and_never_blocks() {
    let rule = "SecRule ARGS blue id:1,deny,chain";
    let found = warnings(&format!("{SOUND}{rule}"));
    assert!(matches!(&found[..], [one] if one.starts_with("main.conf:6:29: no rule follows")));
    Site::blocking(rule).assert_verdicts(&[], &["/?q=blue"]);
}

#[test]
fn an_empty_list_and_stray_spaces_in_phrases_draw_warnings() {
    for (operator, list, expected) in [
        ("@pmf", "red\nblue \n\tgreen\n", Some("list:2:1: the spaces around a phrase")),
        ("@pmf", "# none\n", Some("main.conf:1:15: list has no entries")),
        ("@ipMatchF", "", Some("main.conf:1:15: list has no entries")),
        ("@pmf", "dark red\r\n \r\n", None),
        ("@ipMatchF", " 10.0.0.1 \n", None),
    ] {
        let site = Site::new(format!("SecRule ARGS \"{operator} list\" id:1{SOUND}"));
        let site = site.with("list", list);
        let found: Vec<_> =
            site.rules().unwrap().warnings().iter().map(|it| site.show(it)).collect();
        assert_eq!(found.len(), expected.iter().len(), "{found:?}");
        assert!(expected.is_none_or(|start| found[0].starts_with(start)), "{found:?}");
    }
}

#[test]
fn debians_own_load_file_draws_no_warning() {
    let rules = "SecResponseBodyAccess On\nInclude /usr/share/modsecurity-crs/owasp-crs.load";
    assert_eq!(warnings(&format!("{SOUND}{rules}")), [""; 0]);
    // The interpreter, since the matcher for a whole CRS is slow to build.
    let site = Site::blocking(rules);
    let engine = weir_loader::interpreter(&site.path("main.conf"), Deviations::NONE).unwrap();
    assert!(play(&mut *engine.transaction(), &get("/?q=<script>alert(1)</script>")).blocked());
}

#[test]
fn crs_4_draws_no_warning() {
    let Some(folder) = crate::shared("data") else { return };
    let rules = Rules::load(&Policy(Crs::Shared, Level::Pl1).path().unwrap()).unwrap();
    let in_crs = rules.warnings().iter().filter(|warning| {
        warning.at.file.canonicalize().unwrap().starts_with(folder.canonicalize().unwrap())
    });
    assert_eq!(in_crs.map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
}
