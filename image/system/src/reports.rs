//! What the system's own tools say, for a support bundle.

use std::collections::BTreeMap;

use crate::tools::run;

/// None of them prints a key, a passphrase or a token.
const REPORTS: [(&str, &str); 15] = [
    ("addresses.txt", "ip -details -statistics address"),
    ("boot.txt", "bootctl list"),
    ("disks.txt", "lsblk --output=NAME,SIZE,TYPE,PARTLABEL,MOUNTPOINTS"),
    ("firewall.txt", "nft list ruleset"),
    ("interrupts.txt", "cat /proc/interrupts"),
    ("journal.txt", "journalctl --boot=0 --lines=5000 --output=short-iso"),
    ("journal-before.txt", "journalctl --boot=-1 --lines=5000 --output=short-iso"),
    ("memory.txt", "cat /proc/meminfo"),
    ("names.txt", "resolvectl status"),
    ("processors.txt", "lscpu"),
    ("routes.txt", "ip route show table all"),
    ("routing-rules.txt", "ip rule"),
    ("security.txt", "systemd-analyze security"),
    ("time.txt", "timedatectl show-timesync"),
    ("units.txt", "systemctl list-units --all --type=service,mount"),
];

/// By the name of a file to hold each.
pub fn all() -> BTreeMap<&'static str, String> {
    let report = |command: &str| {
        let words = Vec::from_iter(command.split(' '));
        let text = run(words[0], &words[1..]).unwrap_or_else(|error| format!("{error:#}"));
        text.lines().filter(|line| !is_about_a_request(line)).flat_map(|it| [it, "\n"]).collect()
    };
    REPORTS.into_iter().map(|(name, command)| (name, report(command))).collect()
}

/// nginx quotes the request in such a line, with any secret in its URL. It starts with `: *` and the
/// number of the connection.
fn is_about_a_request(line: &str) -> bool {
    line.split(": *").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}
