//! The management API of a real `weir run`, one module for each subject.

mod access;
mod attack_score;
mod backup;
mod certificates;
mod changes;
mod cli;
mod events;
mod listener;

mod package;
mod routes;
mod rule_sets;
mod sites;
mod tuning;

use weir_e2e::{Launch, Origin};

/// Quick to compile: `attack` in an argument gets 403.
const RULES: &str = r#"
SecRuleEngine On
SecRequestBodyAccess On
SecRule REQBODY_ERROR|MULTIPART_STRICT_ERROR "!@eq 0" "id:2,phase:2,deny,status:400,log"
SecRule ARGS "@rx attack" "id:1,phase:2,deny,status:403,log,msg:'An attack',tag:attack-test"
"#;

/// A managed instance whose site `default` has [`RULES`] as its `rule_file`.
fn launch(origin: &Origin) -> Launch {
    Launch::new(&origin.url).rules(RULES).managed()
}
