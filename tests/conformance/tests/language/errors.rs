//! What is refused, and where the message points.

use crate::site::Site;

/// Rules with `§` before the fault, and the start of the message.
#[rustfmt::skip]
const FAULTS: &[(&str, &str)] = &[
    ("§SecRul ARGS x id:1", "unknown directive `SecRul`; did you mean `SecRule`?"),
    ("§<IfModule security2_module>", "`<IfModule` is Apache's"),
    ("§SecServerSignature x", "`SecServerSignature` belongs to ModSecurity 2"),
    ("SecRuleEngine §Yes", "expected one of On, Off, DetectionOnly"),
    ("SecRequestBodyLimit §10M", "expected a whole number"),
    ("§SecRule ARGS", "SecRule needs targets"),
    ("SecRule ARGS @contains red \"§id:1\"", "unexpected `id:1`"),
    ("SecRule ARGS §“red” \"id:1\"", "a typographic quote"),
    ("SecRule ARGS §\"red\nSecRule ARGS \"blue\" \"id:2\"", "this \" is never closed"),
    ("SecRule ARGS|§ARG red id:1", "unknown variable `ARG`; did you mean `ARGS`?"),
    ("SecRule §SCRIPT_FILENAME red id:1", "`SCRIPT_FILENAME` belongs to ModSecurity 2"),
    ("SecRule §REQUEST_URI:a red id:1", "REQUEST_URI is a single value"),
    ("SecRule ARGS|§ARGS:/(/ red id:1", "bad regular expression"),
    ("SecRule ARGS \"@§contain red\" id:1", "unknown operator `contain`; did you mean `contains`?"),
    ("SecRule ARGS \"§@rx (red\" id:1", "bad regular expression: missing closing parenthesis"),
    ("SecRule ARGS \"@pm §%{tx.a}\" id:1", "@pm does not expand macros"),
    ("SecRule ARGS \"@streq §%{tx.a\" id:1", "this macro has no closing }"),
    ("SecRule ARGS \"§@pmFromFile absent\" id:1", "cannot read absent"),
    ("SecRule ARGS \"é\" \"id:1,msg:'é',§denny\"", "unknown action `denny`; did you mean `deny`?"),
    ("SecRule ARGS red \\\n\t\"id:1,\\\n  t:§lowercas\"", "unknown transformation `lowercas`"),
    ("SecAction \"id:1,deny §log\"", "expected a comma before `log`"),
    ("SecAction \"id:1,msg:§'red\"", "this ' is never closed"),
    ("SecAction \"id:1,phase:§6\"", "expected a phase from 1 to 5"),
    ("SecAction \"id:§99999999999\"", "99999999999 is too large"),
    ("SecAction \"id:1,setvar:§ARGS.a=1\"", "ARGS cannot be set"),
    ("SecAction \"id:1,ctl:§ruleRemoveByIds=1\"", "unknown ctl option"),
    ("SecAction \"id:1,ctl:ruleRemoveTargetById=§2\"", "expected id;TARGET"),
    ("SecRuleRemoveById §9-1", "the range 9-1 ends before it starts"),
    ("§SecRule ARGS red deny", "this rule has no id"),
    ("SecRule ARGS a id:1\nSecRule ARGS b §id:1", "duplicate id 1, first used at main.conf:1:16"),
    ("SecRule ARGS a id:1,chain\nSecRule ARGS b §deny", "only a chain's first rule may"),
    ("§SecDefaultAction phase:1,log", "SecDefaultAction needs a disruptive action"),
    ("SecDefaultAction pass\n§SecDefaultAction deny", "phase 1 has default actions already"),
    ("§Include absent/*.conf", "no file matches absent/*.conf; use IncludeOptional"),
];

/// The text without its `§`, and the place of that mark.
pub fn marked(text: &str) -> (String, String) {
    let (before, after) = text.split_once('§').expect(text);
    let (line, last) = before.split('\n').enumerate().last().unwrap();
    ([before, after].concat(), format!("main.conf:{}:{}", line + 1, last.chars().count() + 1))
}

#[test]
fn each_fault_is_reported_at_its_place() {
    for (text, message) in FAULTS {
        let (rules, place) = marked(text);
        for end in ["\n", "\r\n"] {
            Site::new(rules.replace('\n', end)).assert_refused(&format!("{place}: {message}"));
        }
    }
}

#[test]
fn a_fault_in_another_file_is_reported_there() {
    let site = Site::new("Include d/a.conf").with("d/a.conf", "\n  SecRule ARG red id:1");
    site.assert_refused("d/a.conf:2:11: unknown variable");
    let site = Site::new("SecRule REMOTE_ADDR \"@ipMatchF list\" id:1");
    site.with("list", "# hosts\n10.0.0.1\n10.0.0.256\n").assert_refused("list:3:1: ");
}

#[test]
fn what_only_the_library_has_is_named_at_its_place() {
    for text in [
        "SecRule ARGS \"§@inspectFile a.lua\" id:1",
        "SecRule ARGS \"§@fuzzyHash hashes 6\" id:1",
        "SecRule XML \"§@validateSchema a.xsd\" id:1",
        "SecRule ARGS \"§@pmFromFile https://lists.invalid/a\" id:1",
        "SecRule §FILES_TMP_CONTENT red id:1",
        "SecAction id:1,§exec:a.lua",
        "§SecRuleScript a.lua id:1",
        "§SecRemoteRules key https://rules.invalid/",
        "§SecGeoLookupDb GeoIP.dat",
        "§SecAuditEngine RelevantOnly\nSecAuditLog audit.log",
        "SecAuditEngine Off\nSecAuditLog audit.log\nSecAction id:1,§ctl:auditEngine=On",
        "SecDebugLog debug.log\n§SecDebugLogLevel 3",
        "§SecUploadKeepFiles On",
        "SecTmpSaveUploadedFiles On\n§SecUploadFileLimit 2",
        "§SecXmlExternalEntity On",
    ] {
        let (rules, place) = marked(text);
        let site = Site::new(rules).with("GeoIP.dat", "");
        let rules = site.rules().unwrap();
        let [reason] = rules.beyond_core() else { panic!("{text}: {:?}", rules.beyond_core()) };
        assert!(site.show(reason).starts_with(&format!("{place}: ")), "{text}: {reason}");
    }
    let unused = "SecAuditEngine On\nSecDebugLogLevel 9\nSecAction id:1,ctl:auditEngine=On";
    assert_eq!(Site::new(unused).rules().unwrap().beyond_core(), []);
}
