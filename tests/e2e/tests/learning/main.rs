//! Learning, through real nginx. Huge pages have a program of their own.

mod recovery;
mod set_up;
mod verdicts;
mod verifier;

use weir_e2e::{LOAD_RULES, Launch, Origin};

fn launch() -> Launch {
    Launch::new(&Origin::forgetful().url).rules(LOAD_RULES).learning()
}
