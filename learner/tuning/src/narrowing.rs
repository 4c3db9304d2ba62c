//! From the matches that block a request to exclusions that are as narrow as they can be.

use std::collections::{BTreeMap, BTreeSet};

use weir_config::{Exclusion, NDJSON_RULES};
use weir_engine::{PathPattern, TargetPattern};
use weir_events::{Cause, Event, Match};
use weir_mask::MASK;

/// Rules about these refuse a body that does not parse. Without them, it would pass uninspected.
const PARSE_ERRORS: [&str; 3] = ["REQBODY_", "MULTIPART_", "URLENCODED_ERROR"];
/// Variables that hold an outcome of parsing, or a client's bytes, and no error.
const NO_ERRORS: [&str; 4] =
    ["REQBODY_PROCESSOR", "MULTIPART_NAME", "MULTIPART_FILENAME", "MULTIPART_PART_HEADERS"];

/// By rule, what might be excluded.
#[derive(Clone, Default)]
pub struct Candidates(BTreeMap<u32, Candidate>);

#[derive(Clone)]
struct Candidate {
    score: u32,
    /// None for the whole request.
    targets: Option<BTreeSet<String>>,
}

impl Candidates {
    /// Adds what has matched in spite of the present ones. Returns whether there was anything.
    pub fn grow(&mut self, matches: &[Match]) -> bool {
        let mut has_grown = false;
        for found in matches.iter().filter(|it| !it.scoring && !is_parse_error(it)) {
            let Some(rule) = found.rule else { continue };
            let fresh = Candidate { score: found.score, targets: Some(BTreeSet::new()) };
            let Candidate { targets, .. } = self.0.entry(rule).or_insert(fresh);
            let Some(known) = targets else { continue };
            let named: Option<BTreeSet<_>> = found.hits.iter().map(|it| name(&it.target)).collect();
            match named.filter(|named| !named.is_subset(known) && !NDJSON_RULES.contains(&rule)) {
                Some(named) => known.extend(named),
                None => *targets = None,
            }
            has_grown = true;
        }
        has_grown
    }

    /// Each with its score.
    pub fn rules(&self) -> Vec<(u32, u32)> {
        self.0.iter().map(|(&rule, candidate)| (rule, candidate.score)).collect()
    }

    pub fn without(&self, rule: u32) -> Self {
        let mut fewer = self.clone();
        fewer.0.remove(&rule);
        fewer
    }

    /// One for each set of targets, so that no rule loses a target that only another matched.
    pub fn exclusions(&self, event: &Event) -> Vec<Exclusion> {
        let mut by_targets = BTreeMap::<_, Vec<_>>::new();
        for (&rule, candidate) in &self.0 {
            by_targets.entry(&candidate.targets).or_default().push(rule.into());
        }
        let exclusion = |(targets, rules): (&Option<BTreeSet<String>>, _)| Exclusion {
            rules,
            tags: Vec::new(),
            path: path(event),
            methods: vec![event.method.clone()],
            targets: targets.iter().flatten().cloned().collect(),
            comment: format!("Event {}", event.id),
        };
        by_targets.into_iter().map(exclusion).collect()
    }
}

/// Why no exclusion should be proposed for a request that is blocked so.
pub fn obstacle(event: &Event, cause: Cause, matches: &[Match]) -> Option<String> {
    let setting = match cause {
        Cause::Rules => None,
        Cause::Address => Some("`deny_addresses`"),
        Cause::Country => Some("a country list"),
        Cause::RateLimit => Some("a rate limit"),
        Cause::Ban => return Some("No rule stopped it: the client was banned.".to_owned()),
        Cause::Failure => return Some("No rule stopped it: something failed.".to_owned()),
    };
    if let Some(setting) = setting {
        return Some(format!(
            "No rule stopped it, but {setting}. Change that, or add the client to `allow_addresses`."
        ));
    }
    if let Some(refusal) = matches.iter().find(|it| it.rule.is_none()) {
        return Some(format!("It is beyond the policy's `limits`: {}.", refusal.message));
    }
    if matches.iter().any(is_parse_error) {
        let why = "Its body does not parse, so no rule can inspect it. The client must mend that.";
        return Some(why.to_owned());
    }
    let why =
        "Origins can read its path in several ways, so no exclusion for a path applies to it.";
    path(event).is_none().then(|| why.to_owned())
}

fn is_parse_error(found: &Match) -> bool {
    found.hits.iter().any(|hit| {
        let variable = hit.target.split(':').next().unwrap_or_default();
        PARSE_ERRORS.iter().any(|it| variable.starts_with(it)) && !NO_ERRORS.contains(&variable)
    })
}

/// How an exclusion names just the request's path, if it can.
fn path(event: &Event) -> Option<String> {
    let path = event.uri.split('?').next()?.replace('*', "%2A");
    (!path.contains(MASK) && path.parse::<PathPattern>().is_ok()).then_some(path)
}

/// How an exclusion names just this target, if it can, with `*` for each index of an array.
fn name(target: &str) -> Option<String> {
    let is_index =
        |part: &str| part.strip_prefix("array_").is_some_and(|it| it.parse::<u64>().is_ok());
    let is_json = target.split_once(':').is_some_and(|(_, key)| key.starts_with("json."));
    let parts = target.split('.').map(|part| if is_json && is_index(part) { "*" } else { part });
    let name = parts.collect::<Vec<_>>().join(".");
    // The client chooses the key, and must not choose a wildcard.
    let is_literal = !target.contains(['*', '\\']) || target.starts_with("XML:");
    (is_literal && !target.contains(MASK) && name.parse::<TargetPattern>().is_ok()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_cannot_choose_a_name_that_stands_for_others() {
        for (target, expected) in [
            ("ARGS:json.items.array_12.tags.array_0", Some("ARGS:json.items.*.tags.*")),
            ("ARGS:json.array_x", Some("ARGS:json.array_x")),
            ("ARGS:form.array_1", Some("ARGS:form.array_1")),
            ("REQUEST_BODY", Some("REQUEST_BODY")),
            ("ARGS:json.*", None),
            ("ARGS:/./", None),
            ("ARGS:", None),
            ("TX:0", None),
            ("ARGS:[masked]", None),
            (r"ARGS:a\x00", None),
        ] {
            assert_eq!(name(target).as_deref(), expected, "{target}");
        }
    }
}
