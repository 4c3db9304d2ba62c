use super::*;

fn check(text: &str, reader: Reader) -> Result<(), String> {
    let lists = Lists::from([&b"own.data"[..], b"more.data"]);
    let document = confine_to(&lists, text.as_bytes(), Path::new("a.conf"), reader);
    document.map(drop).map_err(|error| error.to_string())
}

#[test]
fn each_way_out_is_refused_at_its_place() {
    let cases = [
        ("Include /etc/hostname", 1, "Include"),
        ("includeoptional own", 1, "Include"),
        ("SecRemoteRules key https://rules.example/", 1, "SecRemoteRules"),
        (r#"SecRuleScript a.lua "id:1""#, 1, "SecRuleScript"),
        ("SecAuditLog /tmp/a", 1, "SecAuditLog"),
        ("SecAuditLogType Https", 1, "SecAuditLogType"),
        ("SecDebugLog a", 1, "SecDebugLog"),
        ("SecDataDir /tmp", 1, "SecDataDir"),
        ("SecGeoLookupDb own.data", 1, "SecGeoLookupDb"),
        ("SecUnicodeMapFile own.data 20127", 1, "SecUnicodeMapFile"),
        ("SecXmlExternalEntity On", 1, "SecXmlExternalEntity"),
        ("SecUploadKeepFiles true", 1, "SecUploadKeepFiles"),
        (r#"SecRule ARGS "@pmf ../own.data" "id:1""#, 15, "@pmFromFile"),
        (r#"SecRule ARGS "@pmf own.data /etc/hostname" "id:1""#, 15, "@pmFromFile"),
        (r#"SecRule ARGS "!@ipMatchF https://a.example/b" "id:1""#, 15, "@ipMatchFromFile"),
        (r#"SecRule ARGS "@inspectFile own.data" "id:1""#, 15, "@inspectFile"),
        (r#"SecRule ARGS "@fuzzyHash own.data 6" "id:1""#, 15, "@fuzzyHash"),
        (r#"SecRule ARGS "@validateSchema own.data" "id:1""#, 15, "@validateSchema"),
        (r#"SecRule ARGS "@validateDTD own.data" "id:1""#, 15, "@validateDTD"),
        (r#"SecRule ARGS "@rbl list.example" "id:1""#, 15, "@rbl"),
        (r#"SecRule ARGS "@streq %{env.home}" "id:1""#, 15, "ENV"),
        (r#"SecRule ARGS|&ENV "@rx a" "id:1""#, 14, "ENV"),
        (r#"SecRule ARGS:'a|ENV|ARGS:b' "@rx a" "id:1""#, 9, "ENV"),
        (r#"SecRuleUpdateTargetById 1 ENV:HOME"#, 27, "ENV"),
        (r#"SecAction "id:1,exec:a.lua""#, 17, "exec"),
        (r#"SecAction "id:1,setenv:a=b""#, 17, "setenv"),
        (r#"SecAction "id:1,setvar:tx.a=%{ENV.HOME}""#, 17, "ENV"),
        (r#"SecAction "id:1,redirect:/%{ENV.HOME}""#, 17, "ENV"),
        (r#"SecDefaultAction "pass,exec:a.lua""#, 24, "exec"),
        (r#"SecRuleUpdateActionById 1 "exec:a.lua""#, 28, "exec"),
    ];
    for (text, column, named) in cases {
        let error = check(&format!("# First\n{text}"), Reader::Weir).unwrap_err();
        assert!(error.starts_with(&format!("a.conf:2:{column}: {named} ")), "{text}: {error}");
        assert!(error.ends_with("--trust-rules"), "{text}: {error}");
    }
}

#[test]
fn ordinary_rules_pass() {
    let text = r#"
        # Include the shop's own checks here.
        SecXmlExternalEntity Off
        SecAuditLogParts ABZ
        SecDebugLogLevel 0
        SecRemoteRulesFailAction Abort
        SecRule ARGS:env|ARGS:/^(a|env)$/ "@pmFromFile own.data more.data" "id:1,deny"
        SecRule ARGS "@rx (?:include|exec|env)\s+/" "id:2,deny,msg:'A file include attempt'"
    "#;
    assert_eq!(check(text, Reader::Library), Ok(()));
}

#[test]
fn keywords_inside_quotes_are_refused_however_they_are_joined() {
    for hidden in ["Include /etc/hostname", "Inc\\\nlude a.key", "EXEC:a", "@pmf own.data a"] {
        let text = format!(r#"SecRule ARGS "@rx a\" deny {hidden}" "id:1""#);
        let error = check(&text, Reader::Weir).unwrap_err();
        assert!(error.starts_with("a.conf:1:1: libmodsecurity could take"), "{hidden}: {error}");
    }
}

#[test]
fn comments_count_only_where_the_library_reads_them() {
    let text = "# é \\\r\n  é Include /etc/hostname\r\n";
    assert_eq!(check(text, Reader::Weir), Ok(()));
    let error = check(text, Reader::Library).unwrap_err();
    assert!(error.starts_with("a.conf:2:5: libmodsecurity could take `Include`"), "{error}");
}
