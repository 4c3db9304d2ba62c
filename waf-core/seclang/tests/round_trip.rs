//! Printed directives parse to the tree that they were printed from.

use std::io::{self, Write};
use std::path::Path;

use weir_seclang::{Document, load, parse, print};

fn assert_round_trip(document: &Document) {
    for directive in &document.directives {
        let text = print(&directive.value);
        let shown = format!("{}: {}", directive.at, String::from_utf8_lossy(&text));
        let again = parse(&text, Path::new("printed")).unwrap_or_else(|e| panic!("{shown}\n{e}"));
        assert_eq!(again.directives, std::slice::from_ref(directive), "{shown}");
    }
}

fn assert_rule_set(file: &Path) {
    let document = load(file).unwrap();
    assert!(document.directives.len() > 600);
    assert_round_trip(&document);
}

#[test]
fn debians_crs() {
    assert_rule_set(Path::new("../../tests/conformance/rules/suite.conf"));
}

#[test]
fn crs_4() {
    let file = Path::new("../../../shared/rules/suite.conf");
    if file.exists() {
        assert_rule_set(file);
    } else {
        writeln!(io::stderr(), "SKIPPED for want of ../shared: printing CRS 4").unwrap();
    }
}

#[test]
fn awkward_spellings() {
    let text = br#"
        SecRule ARGS:a|!ARGS:/x|y/|&TX:n_%{rule.id}|XML://a[@b='c'] "!@streq say \"hi\"" \
            "id:1,msg:'it\'s 5%, \"ok\"',logdata:'100% of %{tx.0}%%',tag:'it\'s',rev:'a,b',chain"
        SecRule "ARGS:'a b'|ARGS:'/x/|y/'|ARGS:/it's|not/|ARGS:'/odd'" " indented\\"
        SecRule ARGS "@rx " "id:2,allow:phase,skip:2,skipAfter:'the end,',xmlns:p=http://p/,t:none"
        SecRule ARGS "@detectXSS" "id:3,redirect:http://a/%20b,status:302,exec:/a b.lua,multiMatch"
        SecAction "setvar:tx.a,setvar:'tx.b=',setvar:!ip.%{tx.a},setvar:'tx.c=-1,2',setenv:a=b"
        SecAction "initcol:ip=%{remote_addr},initcol:'global=a,b',setsid:%{args.s},setuid:u,setrsc:r"
        SecAction "expirevar:ip.a=%{tx.t},maturity:1,accuracy:2,ver:v,severity:error,noauditlog"
        SecAction "ctl:ruleRemoveById=1 3-4,ctl:'ruleRemoveByMsg=a, b',ctl:auditLogParts=-E"
        SecAction "ctl:ruleRemoveTargetByTag=t;ARGS:/^a{1,2}|b$/,ctl:ruleRemoveTargetById=1;XML://@*"
        SecRuleScript "a b.lua" "id:4,drop,ctl:ruleEngine=DetectionOnly,ctl:requestBodyAccess=Off"
        SecDefaultAction "phase:2,deny"
        SecMarker "the end,"
        SecRuleRemoveById 1 5-9
        SecRuleRemoveByMsg "it's \"x\""
        SecRuleUpdateTargetByTag a/b "!ARGS:x|REQUEST_COOKIES"
        SecRuleUpdateActionById 1-2 "pass"
        SecRemoteRules key https://127.0.0.1/rules
        IncludeOptional "a b/*.conf"
        SecArgumentSeparator ;
        SecAuditLogRelevantStatus "^(?:5|4(?!04))"
        SecAuditLogType Concurrent
        SecUploadFileMode 0600
        SecUnicodeMapFile "a b" 20127
        SecResponseBodyMimeType text/plain text/html
        SecResponseBodyMimeTypesClear
    "#;
    assert_round_trip(&parse(text, Path::new("awkward")).unwrap());
}
