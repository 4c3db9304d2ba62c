//! Makes an event of what a worker reported. Nothing leaves here unmasked, or without a bound.

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use weir_config::Policy;
use weir_exchange::report;
use weir_mask::{Excerpt, Masker, Request, Shown, visible};

use crate::{Action, Cause, Event, Header, Hit, Match, Rules, Span};

const MOST_HEADERS: usize = 100;
const MOST_MATCHES: usize = 100;
const MOST_HITS: usize = 20;
const LONGEST_URI: usize = 8192;
const LONGEST_TEXT: usize = 2048;
const LONGEST_NAME: usize = 256;

/// All that is known of a report but its content.
#[expect(missing_docs, reason = "each is as in an `Event`, or makes a part of one")]
pub struct Context<'a> {
    pub site: &'a str,
    pub policy_name: &'a str,
    pub policy: &'a Policy,
    pub revision: u32,
    pub country: Option<String>,
    pub rules: &'a Rules,
    pub masker: &'a Masker,
}

fn cut(bytes: &[u8], length: usize) -> &[u8] {
    &bytes[..length.min(bytes.len())]
}

fn excerpts<'a>(entry: &report::Entry<'a>) -> impl Iterator<Item = Excerpt<'a>> {
    entry.hits.iter().take(MOST_HITS).map(|hit| Excerpt {
        target: cut(hit.target, LONGEST_TEXT),
        text: cut(hit.excerpt, LONGEST_TEXT),
        span: hit.span.map(|(start, end)| start.into()..end.into()),
    })
}

/// Masks and bounds a report, and adds what the policy and its rules say about it.
pub fn describe(report: &report::Event<'_>, context: Context<'_>) -> Event {
    let headers = report.headers.iter().take(MOST_HEADERS);
    let headers = headers.map(|(name, value)| (cut(name, LONGEST_NAME), cut(value, LONGEST_TEXT)));
    let headers: Vec<_> = headers.collect();
    let mut request = context.masker.request(cut(report.uri, LONGEST_URI), &headers);
    let entries = report.entries.iter().take(MOST_MATCHES);
    entries.clone().flat_map(excerpts).for_each(|excerpt| request.note(&excerpt));
    let matches: Vec<_> = entries.map(|entry| matched(entry, &request, &context)).collect();

    let headers: Vec<_> = request.headers().map(|(name, value)| Header { name, value }).collect();
    let host = headers.iter().find(|it| it.name.eq_ignore_ascii_case("host"));
    let uri = request.uri();
    let path = percent_decode_str(uri.split('?').next().unwrap_or_default());
    let (cause, rate_limit) = match report.cause {
        report::Cause::Rules => (Cause::Rules, None),
        report::Cause::Address => (Cause::Address, None),
        report::Cause::Country => (Cause::Country, None),
        report::Cause::RateLimit(index) => (Cause::RateLimit, Some(index)),
        report::Cause::Ban => (Cause::Ban, None),
        report::Cause::Failure => (Cause::Failure, None),
    };
    Event {
        id: report.id,
        time: Timestamp::from_millisecond(report.id.time() as i64).unwrap_or_default(),
        site: context.site.to_owned(),
        policy: context.policy_name.to_owned(),
        revision: context.revision,
        client: report.client.ip().to_canonical(),
        client_port: report.client.port(),
        server: report.server,
        method: visible(cut(report.method, LONGEST_NAME)),
        host: host.map(|it| it.value.clone()),
        path: visible(&Vec::from_iter(path)),
        uri,
        version: visible(cut(report.version, LONGEST_NAME)),
        headers,
        action: match report.action {
            report::Action::Blocked => Action::Blocked,
            report::Action::Detected => Action::Detected,
            report::Action::Logged => Action::Logged,
        },
        cause,
        rate_limit,
        status: report.status,
        partial: report.partial,
        micros: report.micros,
        score: score(&matches),
        threshold: threshold(&matches, context.policy).filter(|_| cause == Cause::Rules),
        attack_score: report.assessment.map(|it| it.opinion.into()),
        shadow_score: report.assessment.and_then(|it| it.shadow).map(Into::into),
        lifted: report.assessment.is_some_and(|it| it.lifted.is_some()),
        matches,
        country: context.country,
    }
}

fn matched(entry: &report::Entry<'_>, request: &Request<'_>, context: &Context<'_>) -> Match {
    let known = entry.rule.and_then(|id| context.rules.0.get(&id));
    let rule = known.map(|it| (**it).clone()).unwrap_or_default();
    let hits: Vec<_> = excerpts(entry).map(|excerpt| hit(&excerpt, request)).collect();
    let policy = context.policy;
    let counts = policy.rule_file.is_some() || rule.paranoia <= Some(policy.blocking_paranoia);
    // A rule adds its score for each value that it matches, but a chain's hits are its links'.
    let times = if rule.is_chain { 1 } else { entry.hits.len().max(1) as u32 };
    let is_tally = |hit: &Hit| {
        let target = hit.target.to_ascii_lowercase();
        target.starts_with("tx:") && target.contains("anomaly_score")
    };
    Match {
        rule: entry.rule,
        message: request.message(cut(entry.message, LONGEST_TEXT), rule.message.as_deref()),
        severity: entry.severity.filter(|&it| it <= 7),
        class: rule.tags.iter().find_map(|tag| Some(tag.strip_prefix("attack-")?.to_owned())),
        paranoia: rule.paranoia,
        tags: rule.tags,
        score: if counts { rule.score.saturating_mul(times) } else { 0 },
        // The CRS judges requests in its file 949, responses in 959, and reports in 980.
        scoring: matches!(entry.rule.map(|id| id / 1000), Some(949 | 959 | 980))
            || (!hits.is_empty() && hits.iter().all(is_tally)),
        hits,
    }
}

fn hit(excerpt: &Excerpt<'_>, request: &Request<'_>) -> Hit {
    let Shown { text, span, is_masked } = request.excerpt(excerpt);
    let units = |end| text[..end].encode_utf16().count() as u32;
    Hit {
        target: visible(&request.target(excerpt.target)),
        span: span.map(|it| Span { start: units(it.start), end: units(it.end) }),
        excerpt: text,
        masked: is_masked,
    }
}

/// The rule that judged the score knows it best.
fn score(matches: &[Match]) -> u32 {
    let judged = matches.iter().filter(|it| it.scoring).flat_map(|it| &it.hits);
    let mut judged = judged.filter(|it| it.target.to_ascii_lowercase().ends_with("anomaly_score"));
    let sum = matches.iter().map(|it| it.score).fold(0, u32::saturating_add);
    judged.find_map(|it| it.excerpt.parse().ok()).unwrap_or(sum)
}

fn threshold(matches: &[Match], policy: &Policy) -> Option<u32> {
    let first_judge = matches.iter().find(|it| it.scoring).and_then(|it| it.rule);
    let is_outbound = first_judge.is_some_and(|id| id / 1000 == 959);
    let threshold = if is_outbound { policy.outbound_threshold } else { policy.inbound_threshold };
    policy.rule_file.is_none().then_some(threshold)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use weir_exchange::SiteId;

    use super::*;
    use crate::EventId;
    use crate::rule_book::Rule;

    fn entry(rule: u32, hits: &[(&'static str, &'static str)]) -> report::Entry<'static> {
        let hit = |&(target, excerpt): &(&'static str, &'static str)| report::Hit {
            target: target.as_bytes().into(),
            excerpt: excerpt.as_bytes().into(),
            span: excerpt.find('<').map(|start| (start as u16, start as u16 + 3)),
        };
        let hits = hits.iter().map(hit).collect();
        report::Entry { rule: Some(rule), message: b"m"[..].into(), severity: Some(2), hits }
    }

    fn described(entries: Vec<report::Entry<'static>>) -> Event {
        let report = report::Event {
            id: EventId::new(1, 1),
            site: SiteId::of(b"a"),
            client: "[::ffff:192.0.2.1]:5".parse().unwrap(),
            server: "192.0.2.2:80".parse().unwrap(),
            method: b"GET"[..].into(),
            uri: b"/caf%C3%A9%0a?pwd=1"[..].into(),
            version: b"1.1"[..].into(),
            headers: Vec::new(),
            action: report::Action::Blocked,
            cause: report::Cause::Rules,
            status: Some(403),
            partial: false,
            micros: 1,
            entries,
            assessment: None,
        };
        let rule = |level| {
            let tags = vec!["attack-xss".to_owned()];
            Arc::new(Rule { tags, paranoia: Some(level), score: 5, ..Rule::default() })
        };
        let context = Context {
            site: "a",
            policy_name: "p",
            policy: &Policy::default(),
            revision: 1,
            country: None,
            rules: &Rules(Arc::new([(1, rule(1)), (2, rule(2))].into())),
            masker: &Masker::default(),
        };
        describe(&report, context)
    }

    #[test]
    fn each_hit_scores_unless_its_level_only_detects() {
        let hits = [("ARGS:a", "😀é<b>"), ("ARGS:b", "<i>")];
        let event = described(vec![entry(1, &hits), entry(2, &hits), entry(3, &[])]);
        assert_eq!(event.matches.iter().map(|it| it.score).collect::<Vec<_>>(), [10, 0, 0]);
        assert_eq!((event.score, event.threshold), (10, Some(5)));
        assert_eq!(event.matches[0].class.as_deref(), Some("xss"));
        assert_eq!(event.matches[0].hits[0].span, Some(Span { start: 3, end: 6 }));
        assert_eq!((&*event.path, &*event.client.to_string()), (r"/café\x0a", "192.0.2.1"));
    }

    #[test]
    fn the_rule_that_judges_gives_the_score() {
        let event = described(vec![entry(1, &[]), entry(959100, &[("TX:ANOMALY_SCORE", "8")])]);
        assert_eq!((event.score, event.threshold, event.findings().count()), (8, Some(4), 1));
    }
}
