//! An event in ArcSight's Common Event Format.

use std::net::IpAddr;

use crate::facet::cut;
use crate::{Action, Event, Facet};

/// Of a value, before escaping. The format allows 1023 for most.
const LONGEST: usize = 500;

pub fn of(event: &Event) -> String {
    let main = event.main_finding();
    let signature =
        main.and_then(|it| it.rule).map_or(event.cause.to_string(), |it| it.to_string());
    let severity = match event.action {
        Action::Blocked => 8,
        Action::Detected => 6,
        Action::Logged => 3,
    };
    let name = escape(event.summary(), '|');
    let fields = fields(event).into_iter().filter(|(_, value)| !value.is_empty());
    let fields = fields.map(|(key, value)| match key.split_once(' ') {
        Some((key, label)) => format!("{key}Label={label} {key}={}", escape(&value, '=')),
        None => format!("{key}={}", escape(&value, '=')),
    });
    let (version, fields) = (env!("CARGO_PKG_VERSION"), Vec::from_iter(fields).join(" "));
    format!("CEF:0|Weir|Weir|{version}|{signature}|{name}|{severity}|{fields}")
}

/// A custom key has its label after it.
fn fields(event: &Event) -> Vec<(&'static str, String)> {
    let address = |it: IpAddr, v4, v6| (if it.is_ipv4() { v4 } else { v6 }, it.to_string());
    let agent = event.headers.iter().find(|it| it.name.eq_ignore_ascii_case("user-agent"));
    let hit = event.main_finding().and_then(|it| it.hits.first());
    vec![
        ("rt", event.time.as_millisecond().to_string()),
        ("externalId", event.id.to_string()),
        ("act", event.action.to_string()),
        ("reason", event.cause.to_string()),
        ("cat", Facet::Class.list(event)),
        address(event.client, "src", "c6a2 Source IPv6 Address"),
        ("spt", event.client_port.to_string()),
        address(event.server.ip(), "dst", "c6a3 Destination IPv6 Address"),
        ("dpt", event.server.port().to_string()),
        ("dhost", Facet::Host.list(event)),
        ("requestMethod", event.method.clone()),
        ("request", event.uri.clone()),
        ("requestClientApplication", agent.map(|it| it.value.clone()).unwrap_or_default()),
        ("cn1 score", event.score.to_string()),
        ("cn2 status", Facet::Status.list(event)),
        ("cs1 site", event.site.clone()),
        ("cs2 rules", Facet::Rule.list(event)),
        ("cs3 target", hit.map(|it| it.target.clone()).unwrap_or_default()),
        ("cs4 excerpt", hit.map(|it| it.excerpt.clone()).unwrap_or_default()),
        ("cs5 country", Facet::Country.list(event)),
    ]
}

/// `separator` is `|` in the header, and `=` after it. An event's texts hold no line break.
fn escape(text: &str, separator: char) -> String {
    cut(text, LONGEST).replace('\\', r"\\").replace(separator, &format!("\\{separator}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EventId;

    #[test]
    fn a_client_cannot_forge_a_field() {
        let mut event = Event::example(EventId::new(5, 1));
        event.matches[0].message = r"a|0|=\".to_owned();
        event.uri = r"/|\ act=passed".to_owned();
        event.client = "2001:db8::1".parse().unwrap();
        let line = of(&event);
        assert!(line.contains(r"|942100|a\|0\|=\\|8|rt=5 externalId="), "{line}");
        assert!(line.contains(r" request=/|\\ act\=passed requestClientApplication="), "{line}");
        assert!(line.contains(" c6a2Label=Source IPv6 Address c6a2=2001:db8::1 "), "{line}");
    }
}
