//! What only libmodsecurity has puts a site on the assisted engine, and works there.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use weir_loader::EngineKind;

use crate::site::{Site, assert_verdicts, get, multipart, post, status};

#[test]
fn ordinary_rules_stay_on_the_core() {
    let site = Site::new(r#"SecRule ARGS "red" "id:1,deny""#);
    assert_eq!(site.load(EngineKind::default()).kind, EngineKind::Core);
    assert_eq!(site.load(EngineKind::Assisted).kind, EngineKind::Assisted);
}

#[test]
fn lua() {
    let site = Site::new("Include \"my rules/lua.conf\"")
        .with(
            "my rules/lua.conf",
            "SecRuleScript a.lua \"id:1,deny\"\n\
             SecRule ARGS:b \".\" \"id:2,pass,chain\"\n\
             SecRule ARGS:b \"blue\" \"exec:b.lua\"\n\
             SecRule TX:seen \"@eq 1\" \"id:3,deny\"\n",
        )
        .with(
            "my rules/a.lua",
            "function main() if m.getvar('ARGS.a') == 'red' then return 'red' end end",
        )
        .with("my rules/b.lua", "function main() m.setvar('tx.seen', '1') end");
    let loaded = site.forced();
    assert_verdicts(&loaded, &["/?a=red", "/?b=blue"], &["/?a=blue", "/?b=red"]);
    let warnings = site.shortened(loaded.warnings.join("\n"));
    for expected in [
        "my rules/lua.conf:1:1: rule 1: SecRuleScript runs a Lua script, which needs the assisted",
        "my rules/lua.conf:3:24: rule 2: exec runs a Lua script",
    ] {
        assert!(warnings.contains(expected), "{warnings}");
    }
}

#[test]
fn a_program_inspects_uploaded_files() {
    let site = Site::new(
        r#"SecTmpSaveUploadedFiles On
        SecUploadDir $SITE
        SecRule FILES_TMPNAMES "@inspectFile scan" "id:1,phase:2,deny""#,
    );
    let site = site.with("scan", "#!/bin/sh\ngrep -q red \"$1\" && echo 0 found || echo 1 clean\n");
    fs::set_permissions(site.path("scan"), Permissions::from_mode(0o755)).unwrap();
    let (loaded, file) = (site.forced(), r#"name="f"; filename="f.txt""#);
    assert_eq!(status(&loaded, &multipart(file, "red")), Some(403));
    assert_eq!(status(&loaded, &multipart(file, "blue")), None);
}

#[test]
fn fuzzy_hashes() {
    let site = Site::new(r#"SecRule REQUEST_BODY "@fuzzyHash known 60" "id:1,phase:2,deny""#);
    // ssdeep's hash of the numbers below 400, each followed by a space.
    let site = site.with(
        "known",
        "24:F+C7PzS+GMWvTtvWTzfPpTdULCjLt1L7bzv1dna33vkr2cvnF:FjPe+GMWvTRIbPteL2LLLvDeM3nF\r\n",
    );
    let loaded = site.forced();
    let numbers = |range: std::ops::Range<u32>| range.map(|n| format!("{n} ")).collect::<String>();
    assert_eq!(status(&loaded, &post("text/plain", numbers(3..400))), Some(403));
    assert_eq!(status(&loaded, &post("text/plain", numbers(5000..5300))), None);
}

#[test]
fn xml_validation() {
    let schema = r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"/></schema>"#;
    for (operator, file) in [("validateSchema", schema), ("validateDTD", "<!ELEMENT a EMPTY>")] {
        let site = Site::new(&format!(
            r#"SecXmlExternalEntity On
            SecAction "id:1,pass,ctl:requestBodyProcessor=XML"
            SecRule XML "@{operator} grammar" "id:2,phase:2,deny""#
        ));
        let site = site.with("grammar", file);
        let loaded = site.forced();
        assert_eq!(status(&loaded, &post("text/xml", "<a/>")), None, "{operator}");
        assert_eq!(status(&loaded, &post("text/xml", "<b/>")), Some(403), "{operator}");
    }
}

#[test]
fn an_audit_log() {
    let site = Site::new(
        r#"SecAuditEngine RelevantOnly
        SecAuditLogRelevantStatus "^(?:5|4(?!04))"
        SecAuditLogParts ABCFHZ
        SecAuditLogType Serial
        SecAuditLog $SITE/audit.log
        SecRule ARGS "red" "id:7,phase:2,deny,auditlog""#,
    );
    let loaded = site.forced();
    assert_eq!(status(&loaded, &get("/?q=blue")), None);
    assert_eq!(status(&loaded, &post("application/x-www-form-urlencoded", "q=red")), Some(403));
    let log = fs::read_to_string(site.path("audit.log")).unwrap();
    assert!(log.contains("\nq=red\n") && log.contains("[id \"7\"]"), "{log}");
    assert!(!log.contains("blue"), "{log}");
}

#[test]
fn modsecuritys_recommended_configuration() {
    let Ok(recommended) = fs::read_to_string("/etc/nginx/modsecurity.conf") else {
        let skipped = "SKIPPED for want of libnginx-mod-http-modsecurity: its modsecurity.conf";
        return writeln!(io::stderr(), "{skipped}").unwrap();
    };
    let own = |line| match str::split(line, ' ').next() {
        Some("SecAuditLog") => "SecAuditLog $SITE/audit.log",
        Some("SecRuleEngine") => "",
        _ => line,
    };
    let site = Site::new(&recommended.lines().map(own).collect::<Vec<_>>().join("\n"));
    let site = site.with("unicode.mapping", fs::read("/etc/nginx/unicode.mapping").unwrap());
    let loaded = site.forced();
    assert_eq!(status(&loaded, &post("application/json", "{}")), None);
    assert_eq!(status(&loaded, &post("application/json", "{")), Some(400));
    assert_eq!(status(&loaded, &post("application/json", " ".repeat(1 << 20))), Some(413));
    assert!(fs::read_to_string(site.path("audit.log")).unwrap().contains("[id \"200002\"]"));
}
