//! The packet filter and the bans, with the real kernel and the real forwarder. Each test has
//! network namespaces of its own, and needs root.

mod bans;
mod faults;
mod frames;
mod lists;
mod parity;
mod rack;
mod restarts;

/// Quick to compile: `attack` in an argument gets 403.
const RULES: &str = r#"
SecRuleEngine On
SecRule ARGS "@rx attack" "id:1,phase:2,deny,status:403,log"
"#;
