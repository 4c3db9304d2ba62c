//! The attack score among the rules: what is scored, and what is done about it.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use weir_engine::scoring::{ModelFile, SCORE_RULE, ScoreMode, Scoring};
use weir_engine::{Exclusion, Transaction};
use weir_loader::{Blocking, EngineKind, Options};
use weir_replay::{Outcome, Record, play};

const ATTACK: &str = "1' union select name,pass from users--";
const HARMLESS: &str = "Please select a table by the window";

/// The CRS in small. Any match of the first three blocks.
const RULES: &str = r#"
SecRuleEngine On
SecRequestBodyAccess On
SecRule REQUEST_HEADERS:Content-Type "json" "id:1,phase:1,pass,nolog,ctl:requestBodyProcessor=JSON"
SecRule REQUEST_HEADERS:Content-Type "xml" "id:2,phase:1,pass,nolog,ctl:requestBodyProcessor=XML"
SecRule REQUEST_FILENAME "@streq /allowed" "id:3,phase:1,allow,nolog"
SecRule REQUEST_FILENAME "@streq /detected" "id:4,phase:1,pass,nolog,ctl:ruleEngine=DetectionOnly"
SecRule XML:/*|REQUEST_BODY "@streq nothing" "id:5,phase:2,pass"
SecAction "id:901100,phase:1,pass,nolog,setvar:tx.anomaly_score=0"
SecRule ARGS:/^sql/ "@rx select" "id:942100,phase:2,pass,multiMatch,t:lowercase,setvar:tx.anomaly_score=+5"
SecRule ARGS:file "@contains up" "id:930100,phase:2,pass,setvar:tx.anomaly_score=+5"
SecRule ARGS:quiet "@contains up" "id:6,phase:2,pass,nolog,setvar:tx.anomaly_score=+5"
SecRule TX:anomaly_score "@ge 5" "id:949110,phase:2,deny,status:406"
SecRule ARGS:later "@contains no" "id:7,phase:2,deny"
SecRule ARGS:read "@streq yes" "id:8,phase:2,deny,status:418,msg:'%{ENV.WEIR_ATTACK_SCORE_XSS}',chain"
    SecRule ENV:WEIR_ATTACK_SCORE_SQLI "@le 20"
"#;

struct Site(Box<dyn Transaction>);

fn load(kind: EngineKind, options: &Options) -> Result<Site, weir_loader::Error> {
    load_rules(RULES, kind, options)
}

fn load_rules(
    rules: &str,
    kind: EngineKind,
    options: &Options,
) -> Result<Site, weir_loader::Error> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("rules.conf"), rules).unwrap();
    Ok(Site(
        weir_loader::load(kind, &folder.path().join("rules.conf"), options)?.engine.transaction(),
    ))
}

fn options(mode: ScoreMode) -> Options {
    Options { scoring: Scoring { mode, ..Scoring::default() }, ..Options::default() }
}

fn site(mode: ScoreMode, edit: impl FnOnce(&mut Options)) -> Site {
    let mut options = options(mode);
    edit(&mut options);
    load(EngineKind::Core, &options).unwrap()
}

impl Site {
    fn send(&mut self, uri: &str, headers: Value, body: &str) -> Outcome {
        let line = json!({ "method": "POST", "uri": uri, "headers": headers, "body": body });
        play(&mut *self.0, &Record::parse(&line.to_string()).unwrap())
    }

    fn get(&mut self, uri: &str) -> Outcome {
        self.send(uri, json!([]), "")
    }
}

fn flagged_targets(outcome: &Outcome) -> Vec<String> {
    let entries = outcome.log.iter().filter(|entry| entry.rule == Some(SCORE_RULE));
    entries.flat_map(|it| &it.hits).map(|hit| String::from_utf8_lossy(&hit.target).into()).collect()
}

#[test]
fn every_part_of_a_request_is_scored() {
    let mut site = site(ScoreMode::Log, |_| ());
    let typed = |kind: &str| json!([["Content-Type", kind]]);
    for (text, is_attack) in [(ATTACK, true), (HARMLESS, false)] {
        let upload = format!(
            "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"{text}\"\r\n\r\n\r\n--b--\r\n"
        );
        for (target, outcome) in [
            ("ARGS:q", site.get(&format!("/?q={text}"))),
            (&format!("ARGS_NAMES:{text}"), site.get(&format!("/?{text}"))),
            ("REQUEST_FILENAME", site.get(&format!("/{text}"))),
            ("REQUEST_COOKIES:c", site.send("/", json!([["Cookie", format!("c={text}")]]), "")),
            ("REQUEST_HEADERS:X-Any", site.send("/", json!([["X-Any", text]]), "")),
            (
                "ARGS:json.a",
                site.send("/", typed("application/json"), &json!({ "a": text }).to_string()),
            ),
            ("XML:/*", site.send("/", typed("text/xml"), &format!("<a>{text}</a>"))),
            ("FILES:f", site.send("/", typed("multipart/form-data; boundary=b"), &upload)),
            ("REQUEST_BODY", site.send("/", typed("text/plain"), text)),
        ] {
            assert_eq!(flagged_targets(&outcome), Vec::from_iter(is_attack.then_some(target)));
            assert_eq!(outcome.assessment.unwrap().opinion.is_flagged, is_attack, "{target}");
            assert!(!outcome.blocked() && outcome.rules.is_empty(), "{target}");
        }
    }
}

#[test]
fn it_blocks_only_where_a_rule_could() {
    let mut site = site(ScoreMode::Block, |_| ());
    let mut outcome = |path| {
        let outcome = site.get(&format!("{path}={ATTACK}"));
        (outcome.status, flagged_targets(&outcome).len())
    };
    assert_eq!(outcome("/?q"), (Some(403), 1));
    assert_eq!(outcome("/?sql"), (Some(406), 0));
    assert_eq!(outcome("/detected?q"), (None, 1));
    assert_eq!(outcome("/allowed?q"), (None, 0));
}

#[test]
fn exclusions_name_it_as_a_rule() {
    let all = Exclusion { ids: vec![SCORE_RULE..=SCORE_RULE], ..Exclusion::default() };
    let exclusions = vec![
        Exclusion { targets: vec!["ARGS:snippet".into()], ..all.clone() },
        Exclusion { path: Some("/admin/*".into()), ..all },
    ];
    let mut site = site(ScoreMode::Block, |options| options.exclusions = exclusions);
    let statuses =
        ["/?snippet", "/?q", "/admin/sql?q"].map(|it| site.get(&format!("{it}={ATTACK}")).status);
    assert_eq!(statuses, [None, Some(403), None]);
}

#[test]
fn rules_read_the_scores() {
    let outcome = site(ScoreMode::Log, |_| ()).get(&format!("/?read=yes&q={ATTACK}"));
    let xss = outcome.assessment.unwrap().opinion.scores.xss;
    assert_eq!(
        (outcome.status, &outcome.log[0].message[..]),
        (Some(418), xss.to_string().as_bytes())
    );
    assert_eq!(site(ScoreMode::Log, |_| ()).get("/?read=yes").status, None);
    assert_eq!(site(ScoreMode::Off, |_| ()).get(&format!("/?read=yes&q={ATTACK}")).status, None);
}

#[test]
fn a_block_is_lifted_only_if_all_behind_it_is_clean() {
    let query = format!("/?sql={HARMLESS}");
    assert_eq!(site(ScoreMode::Log, |_| ()).get(&query).status, Some(406));
    let mut site = site(ScoreMode::Log, |options| {
        (options.scoring.lift_threshold, options.blocking) = (Some(95), Blocking::Early);
        // The whole request's score must not be what finds a matched attack.
        let targets = vec!["ARGS:sql_hidden".into()];
        options.exclusions =
            vec![Exclusion { ids: vec![SCORE_RULE..=SCORE_RULE], targets, ..Exclusion::default() }];
    });
    let more_than_is_logged = format!("&sql2={HARMLESS}").repeat(40);
    for (more, status, is_lifted) in [
        (String::new(), None, true),
        (more_than_is_logged.clone(), None, true),
        (format!("{more_than_is_logged}&sql_hidden={ATTACK}"), Some(406), false),
        (format!("&unmatched={ATTACK}"), Some(406), false),
        ("&file=up".to_owned(), Some(406), false),
        ("&quiet=up".to_owned(), Some(406), false),
        ("&later=no".to_owned(), Some(403), true),
    ] {
        let outcome = site.get(&format!("{query}{more}"));
        let lifted = outcome.assessment.unwrap().lifted;
        assert_eq!((outcome.status, lifted), (status, is_lifted.then_some(406)), "{more}");
        assert!(outcome.rules.contains(&949110) && !outcome.partial);
    }
}

#[test]
fn a_score_that_no_value_is_behind_is_not_lifted() {
    for always in ["SecAction", r#"SecRule &TX:trusted "@eq 0""#] {
        let rules = RULES.replace(
            "SecRule ARGS:/^sql/",
            &format!(
                r#"
            SecRule ARGS:token "@streq a" "id:10,phase:1,pass,nolog,setvar:tx.trusted=1"
            {always} "id:11,phase:1,pass,nolog,setvar:tx.anomaly_score=+5"
            SecRule ARGS:/^sql/"#
            ),
        );
        let mut options = options(ScoreMode::Log);
        options.scoring.lift_threshold = Some(95);
        let mut site = load_rules(&rules, EngineKind::Core, &options).unwrap();
        assert_eq!(site.get(&format!("/?sql={HARMLESS}")).status, Some(406), "{always}");
    }
}

#[test]
fn a_cookie_needs_more_evidence() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("doubtful.model");
    fs::write(&file, weir_e2e::model_that_scores(10)).unwrap();
    let mut site = site(ScoreMode::Log, |it| it.scoring.model = ModelFile::File(file));
    let outcome = site.send("/?a=b", json!([["Cookie", "a=b"]]), "");
    assert_eq!(flagged_targets(&outcome), ["REQUEST_FILENAME", "ARGS:a", "ARGS_NAMES:a"]);
}

#[test]
fn two_models_share_a_cache_and_no_score() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("other.model");
    fs::write(&file, weir_e2e::model_that_scores(50)).unwrap();
    let mut site =
        site(ScoreMode::Block, |it| it.scoring.shadow_model = Some(ModelFile::File(file)));
    let assessments =
        [(); 3].map(|()| site.get(&format!("/?q={ATTACK}&sql=0")).assessment.unwrap());
    let (opinion, shadow) = (assessments[0].opinion, assessments[0].shadow.unwrap());
    assert!(opinion.is_flagged && shadow.scores.overall == 50 && opinion.model != shadow.model);
    assert_eq!(assessments, [assessments[0]; 3]);
}

#[test]
fn what_cannot_be_done_is_refused() {
    let error = |kind, options: &Options| load(kind, options).err().map(|it| it.to_string());
    assert_eq!(error(EngineKind::Assisted, &options(ScoreMode::Log)), None);
    assert!(
        error(EngineKind::Assisted, &options(ScoreMode::Block))
            .unwrap()
            .contains("only in the core")
    );

    let mut options = options(ScoreMode::Log);
    options.scoring.model = ModelFile::File("Cargo.toml".into());
    assert_eq!(
        error(EngineKind::Core, &options).unwrap(),
        "Cargo.toml: it is not a model of the attack score"
    );
}
