//! The binding against the real library.

use weir_engine::{Block, Engine, Request, Response, Transaction, Verdict};
use weir_modsecurity::Stock;

fn load(rules: &str) -> Result<Stock, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("SecRuleEngine On\n{rules}\n")).unwrap();
    let name = file.path().to_str().unwrap();
    Stock::load(file.path()).map_err(|error| error.to_string().replace(name, "FILE"))
}

/// The engine is dropped here: a transaction keeps its rules.
fn transaction(rules: &str) -> Box<dyn Transaction> {
    load(rules).unwrap().transaction()
}

fn send(transaction: &mut dyn Transaction, uri: &str) -> Verdict {
    transaction.request_headers(&Request {
        client: "192.0.2.7:4000".parse().unwrap(),
        server: "127.0.0.1:80".parse().unwrap(),
        method: b"POST",
        uri: uri.as_bytes(),
        version: b"1.1",
        headers: &[(b"Content-Type", b"application/x-www-form-urlencoded")],
    })
}

fn blocked(status: u16) -> Verdict {
    Verdict::Block(Block { status, location: None })
}

fn ids(transaction: &dyn Transaction) -> Vec<Option<u32>> {
    transaction.log().iter().map(|entry| entry.rule).collect()
}

#[test]
fn log_entries_carry_the_rules_details() {
    let mut transaction = transaction(
        r#"SecRule ARGS "@contains x" "id:7,phase:1,pass,log,severity:2,msg:'from %{REMOTE_ADDR}',logdata:'%{MATCHED_VAR}'"
           SecAction "id:8,phase:1,pass,nolog"
           SecRule ARGS "@contains x" "id:9,phase:1,deny,status:418,log,msg:'no'""#,
    );
    assert_eq!(send(&mut *transaction, "/?q=axe"), blocked(418));
    let [warning, denial] = transaction.log() else { panic!("{:?}", transaction.log()) };
    assert_eq!((warning.rule, warning.severity), (Some(7), Some(2)));
    assert_eq!(warning.message, b"from 192.0.2.7");
    assert_eq!((&warning.data[..], &warning.target[..]), (&b"axe"[..], &b"ARGS:q"[..]));
    assert_eq!((denial.rule, denial.severity, &denial.message[..]), (Some(9), None, &b"no"[..]));

    transaction.reset();
    assert_eq!(send(&mut *transaction, "/?q=a"), Verdict::Pass);
    assert_eq!(transaction.log(), []);
}

#[test]
fn a_request_cannot_forge_the_id_of_the_rule_that_blocks() {
    let forged = "%22%5D%20%5Bline%20%221%22%5D%20%5Bid%20%221%22%5D";
    for actions in ["deny,log", "deny,nolog", "deny,log,multiMatch,t:lowercase", "drop", "block"] {
        let mut transaction = transaction(&format!(
            r#"SecDefaultAction "phase:1,log,deny"
               SecAction "id:1,phase:1,pass,nolog"
               SecRule ARGS "@contains id" "id:42,phase:1,{actions},msg:'%{{MATCHED_VAR}}'""#
        ));
        assert_eq!(send(&mut *transaction, &format!("/{forged}?{forged}={forged}")), blocked(403));
        assert!(ids(&*transaction).iter().all(|&id| id == Some(42)), "{actions}");
        assert_eq!(transaction.log().last().unwrap().message, br#""] [line "1"] [id "1"]"#);
    }
}

#[test]
fn a_chain_that_blocks_silently_is_logged_under_its_first_rule() {
    let mut transaction = transaction(
        r#"SecRule ARGS:a "@eq 1" "id:5,phase:1,deny,nolog,chain"
           SecRule ARGS:b "@eq 2" "t:none""#,
    );
    assert_eq!(send(&mut *transaction, "/?a=1&b=2"), blocked(403));
    assert_eq!(ids(&*transaction), [Some(5)]);
}

#[test]
fn a_redirect_has_its_location() {
    let mut transaction = transaction(r#"SecAction "id:1,phase:1,redirect:'/elsewhere'""#);
    let location = Some(b"/elsewhere".to_vec());
    assert_eq!(send(&mut *transaction, "/"), Verdict::Block(Block { status: 302, location }));
}

#[test]
fn every_phase_runs() {
    let mut transaction = transaction(
        r#"SecRequestBodyAccess On
           SecResponseBodyAccess On
           SecResponseBodyMimeType text/html
           SecRule ARGS_POST:a "@streq bc" "id:2,phase:2,pass,log"
           SecRule RESPONSE_STATUS "@eq 201" "id:3,phase:3,pass,log"
           SecRule RESPONSE_BODY "@streq secret" "id:4,phase:4,deny,log"
           SecRule RESPONSE_STATUS "@eq 403" "id:5,phase:5,pass,log""#,
    );
    assert_eq!(send(&mut *transaction, "/"), Verdict::Pass);
    assert!(transaction.wants_request_body() && transaction.may_inspect_response_body());
    assert_eq!(transaction.request_body(b"a=b"), Verdict::Pass);
    assert_eq!(transaction.request_body(b"c"), Verdict::Pass);
    assert_eq!(transaction.request_end(), Verdict::Pass);
    let headers = &[(&b"Content-Type"[..], &b"text/html; charset=utf-8"[..])];
    let response = Response { status: 201, version: b"1.1", headers };
    assert_eq!(transaction.response_headers(&response), Verdict::Pass);
    assert!(transaction.wants_response_body());
    assert_eq!(transaction.response_body(b"secret"), Verdict::Pass);
    assert_eq!(transaction.response_end(), blocked(403));
    transaction.finish(Some(403));
    assert_eq!(ids(&*transaction), [2, 3, 4, 5].map(Some));
}

#[test]
fn a_body_over_its_limit_is_refused_or_cut() {
    let limit = "SecRequestBodyAccess On\nSecRequestBodyLimit 4\nSecAction \"id:1,phase:1,nolog\"";
    let mut rejecting = transaction(&format!("{limit}\nSecRequestBodyLimitAction Reject"));
    assert_eq!(send(&mut *rejecting, "/"), Verdict::Pass);
    assert_eq!(rejecting.request_body(b"a=12345"), blocked(403));
    assert_eq!(ids(&*rejecting), [None]);

    let mut cutting = transaction(&format!("{limit}\nSecRequestBodyLimitAction ProcessPartial"));
    assert_eq!(send(&mut *cutting, "/"), Verdict::Pass);
    assert_eq!(cutting.request_body(b"a=12345"), Verdict::Pass);
    assert!(!cutting.wants_request_body());
}

#[test]
fn a_nul_cannot_hide_the_rest_of_the_uri() {
    let mut transaction = transaction("");
    assert_eq!(send(&mut *transaction, "/\0?q=hidden"), blocked(400));
    assert_eq!(transaction.request_end(), blocked(400));
}

#[test]
fn errors_name_their_place() {
    let error = |rules| load(rules).err().unwrap();
    let unknown = error("SecRule ARGS \"@rx a\" \"id:1,nonsense\"");
    assert!(unknown.starts_with("FILE:2:") && unknown.contains("nonsense"), "{unknown}");
    let no_id = error("SecRule ARGS \"@rx a\" \"deny\"");
    assert!(no_id.starts_with("FILE:") && no_id.contains("Rules must have an ID"), "{no_id}");

    let missing = Stock::load("absent.conf".as_ref()).err().unwrap().to_string();
    assert!(missing.starts_with("absent.conf: No such file"), "{missing}");
}

#[test]
fn the_version_is_a_release_number() {
    let version = weir_modsecurity::version();
    assert!(version.starts_with("3.") && version.split('.').count() == 3, "{version}");
}
