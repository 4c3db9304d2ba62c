//! Which policies one verifier process has loaded. The library takes tens of megabytes for each,
//! and gives little back, so they take turns.

use std::collections::BTreeMap;

use weir_exchange::Sample;
use weir_loader::{EngineKind, Source};
use weir_verifier::status::SiteVerification;
use weir_verifier::{Budget, Finding, Reference, Skip};

use crate::job::Job;

const MOST_LOADED: usize = 2;

pub struct Turn<'a> {
    job: &'a Job,
    loaded: Vec<Policy<'a>>,
}

struct Policy<'a> {
    source: &'a Source,
    digest: u64,
    /// Or why its requests cannot be verified.
    reference: Result<Reference, String>,
}

impl<'a> Turn<'a> {
    /// Loads the policies whose samples have waited longest, and notes that in `sites`.
    pub fn take(
        job: &'a Job,
        sites: &mut BTreeMap<String, SiteVerification>,
    ) -> anyhow::Result<Self> {
        let number = 1 + sites.values().map(|site| site.last_turn).max().unwrap_or(0);
        let mut queue: Vec<_> = sites.values_mut().zip(job.sites.values()).collect();
        queue.sort_by_key(|(site, _)| (!site.is_waiting, site.last_turn));

        let mut turn = Self { job, loaded: Vec::new() };
        for (site, source) in queue {
            if source.kind == EngineKind::Modsecurity {
                (site.has_turn, site.is_waiting) = (false, false);
                site.why_not_verified = Some("it runs on libmodsecurity itself".to_owned());
                continue;
            }
            if turn.policy(source).is_none() && turn.loaded.len() < MOST_LOADED {
                turn.loaded.push(Policy::load(source)?);
            }
            site.has_turn = turn.policy(source).is_some();
            if let Some(policy) = turn.policy(source) {
                (site.last_turn, site.is_waiting) = (number, false);
                site.why_not_verified = policy.reference.as_ref().err().cloned();
            }
        }
        Ok(turn)
    }

    fn policy(&self, source: &Source) -> Option<&Policy<'a>> {
        self.loaded.iter().find(|policy| policy.source == source)
    }

    /// `rules` is the digest of those that the worker ran.
    pub fn judge(
        &self,
        site: &str,
        rules: u64,
        sample: &Sample<'_>,
        budget: &mut Budget,
    ) -> Finding {
        let source = self.job.sites.get(site).filter(|it| it.kind != EngineKind::Modsecurity);
        Finding::Skipped(match source.map(|source| self.policy(source)) {
            Some(None) => Skip::OutOfTurn,
            Some(Some(policy)) if policy.digest != rules => Skip::OtherRules,
            None | Some(Some(Policy { reference: Err(_), .. })) => Skip::UnverifiableRules,
            Some(Some(Policy { reference: Ok(reference), .. })) if budget.has_credit() => {
                return reference.verify(sample);
            }
            Some(Some(_)) => Skip::OverBudget,
        })
    }
}

impl<'a> Policy<'a> {
    fn load(source: &'a Source) -> anyhow::Result<Self> {
        let (parsed, exclusions) =
            (source.options.parse(&source.file)?, &source.options.exclusions);
        let reference = Reference::new(parsed.document().clone(), parsed.overlay(exclusions)?);
        let reference = reference.map_err(|error| error.to_string());
        Ok(Self { source, digest: parsed.digest(exclusions), reference })
    }
}
