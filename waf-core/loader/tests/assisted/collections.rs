//! The library's persistent collections are the shared store's.

use weir_loader::EngineKind::{Assisted, Core};

use crate::site::{Site, assert_verdicts, get, outcome};

const COUNTER: &str = r#"
    SecAction "id:1,pass,nolog,initcol:ip=%{args.who}"
    SecRule ARGS:add "." "id:2,pass,nolog,setvar:ip.count=+%{args.add}"
    SecRule ARGS:take "." "id:3,pass,nolog,setvar:ip.count=-%{args.take}"
    SecRule ARGS:clear "." "id:4,pass,nolog,setvar:!ip.count"
    SecRule ARGS:expire "." "id:5,pass,nolog,expirevar:ip.count=%{args.expire},chain"
        SecRule ARGS:sure "."
    SecRule IP:/count/ "@unconditionalMatch" "id:6,pass,msg:'%{ip.count}'"
    SecRule IP:count "@ge 3" "id:7,deny"
"#;

#[test]
fn counts_outlast_a_reload_and_a_change_of_engine() {
    let site = Site::new(COUNTER);
    assert_verdicts(&site.load(Assisted), &[], &["/?who=a&add=1"]);
    assert_verdicts(&site.load(Core), &[], &["/?who=a&add=1"]);
    assert_verdicts(&site.load(Assisted), &["/?who=a&add=1"], &["/?who=b", "/?who=a&take=1"]);
    assert_verdicts(&site.load(Assisted), &["/?who=a&add=1"], &["/?who=a&clear=1"]);
}

#[test]
fn expirevar_takes_effect_once_its_chain_has_matched() {
    let kept = ["/?who=a&add=3", "/?who=a&expire=0", "/?who=a&expire=900&sure=1"];
    assert_verdicts(&Site::new(COUNTER).load(Assisted), &kept, &["/?who=a&expire=0&sure=1"]);
}

#[test]
fn workers_lose_no_count() {
    let site = Site::new(COUNTER);
    let workers = [site.load(Assisted).engine, site.load(Assisted).engine];
    std::thread::scope(|scope| {
        for engine in &workers {
            scope.spawn(|| (0..2000).for_each(|_| drop(outcome(&**engine, &get("/?who=a&add=1")))));
        }
    });
    assert_eq!(outcome(&*workers[0], &get("/?who=a")).log[0].message, b"4000");
}

#[test]
fn scripts_and_sessions_use_the_store() {
    let site = Site::new(
        r#"SecAction "id:1,pass,nolog,setsid:%{args.s}"
        SecRule ARGS:mark "." "id:2,pass,nolog,exec:mark.lua"
        SecRule SESSION:marked "@eq 1" "id:3,deny""#,
    );
    let site = site.with("mark.lua", "function main() m.setvar('session.marked', '1') end");
    assert_verdicts(&site.forced(), &["/?s=a&mark=1"], &["/?s=b"]);
    assert_verdicts(&site.forced(), &["/?s=a"], &["/?s=b"]);
}
