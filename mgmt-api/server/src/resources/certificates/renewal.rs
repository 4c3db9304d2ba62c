//! Gets and renews ACME's certificates, and raises an alarm for any that is about to expire.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use weir_config::{Acme, Config};
use weir_store::Certificate;

use super::pem::Facts;
use super::{acme, install, users};
use crate::Shared;
use crate::access::Actor;

const LONGEST_SLEEP: Duration = Duration::from_secs(3600);
/// The waits after a failure. Let's Encrypt allows five failures in an hour.
const FIRST_RETRY: SignedDuration = SignedDuration::from_mins(2);
const LAST_RETRY: SignedDuration = SignedDuration::from_hours(6);
/// An alarm is raised this long before the end, or at a sixth of the life if that is later.
const WARNING: SignedDuration = SignedDuration::from_hours(14 * 24);

/// What a site wants of an authority.
#[derive(PartialEq)]
struct Wish {
    authority: Acme,
    hosts: Vec<String>,
}

/// The last time that a site's wish was put to the authority.
struct Attempt {
    wish: Wish,
    next: Timestamp,
    /// If it failed, the wait until `next`, and why.
    failure: Option<(SignedDuration, String)>,
}

pub async fn keep_valid(app: Shared) {
    let (mut changes, mut attempts) = (app.deployer.watch(), BTreeMap::new());
    loop {
        let config = changes.borrow_and_update().config.clone();
        let mut sleep = LONGEST_SLEEP;
        if let Ok(stored) = app.blocking(|app| Ok(app.store.certificates()?)).await {
            let wishes = wishes(&config);
            attempts.retain(|name, it: &mut Attempt| wishes.get(name) == Some(&it.wish));
            app.alarms.replace("certificate", alarms(&config, &stored, &attempts));
            let due = |(name, wish): (String, Wish)| {
                let earliest = attempts.get(&name).map(|attempt| attempt.next);
                (wish.due(stored.get(&name)).max(earliest.unwrap_or_default()), name, wish)
            };
            if let Some((time, name, wish)) = wishes.into_iter().map(due).min_by_key(|it| it.0) {
                let Ok(wait) = Duration::try_from(Timestamp::now().duration_until(time)) else {
                    let attempt = attempt(&app, &name, wish, attempts.get(&name)).await;
                    attempts.insert(name, attempt);
                    continue;
                };
                sleep = sleep.min(wait);
            }
        }
        let _ = tokio::time::timeout(sleep, changes.changed()).await;
    }
}

/// By the name of the certificate.
fn wishes(config: &Config) -> BTreeMap<String, Wish> {
    let sites = config.sites.iter().filter(|(_, site)| site.acme);
    let wishes = sites.filter_map(|(name, site)| {
        let wish = Wish { authority: config.acme.clone()?, hosts: site.hosts.clone() };
        Some((site.certificate_name(name)?, wish))
    });
    wishes.collect()
}

impl Wish {
    /// When two thirds of the certificate's life are over; long ago if it is not the one wished for.
    fn due(&self, stored: Option<&Certificate>) -> Timestamp {
        let stored = stored.filter(|it| it.directory.as_ref() == Some(&self.authority.directory));
        let has_hosts = |facts: &Facts| {
            let has = |host: &str| facts.hosts.iter().any(|it| it.eq_ignore_ascii_case(host));
            self.hosts.iter().all(|host| has(host.trim_matches(['[', ']'])))
        };
        let facts = stored.and_then(|it| Facts::of(&it.pair.chain)).filter(has_hosts);
        facts.map(|facts| facts.not_after - life(&facts) / 3).unwrap_or_default()
    }
}

fn life(facts: &Facts) -> SignedDuration {
    facts.not_before.duration_until(facts.not_after)
}

async fn attempt(app: &Shared, name: &str, wish: Wish, last: Option<&Attempt>) -> Attempt {
    let renew = async {
        let pair = acme::obtain(app, &wish.authority, &wish.hosts).await?;
        let certificate = Certificate { pair, directory: Some(wish.authority.directory.clone()) };
        let name = name.to_owned();
        let installed = app.blocking(move |app| install(app, &Actor::weir(), &name, &certificate));
        installed.await.map_err(|problem| problem.detail)
    };
    let (wait, failure) = match renew.await {
        // A wrong clock must not make it ask without end.
        Ok(entry) => (life(&entry.facts).min(LAST_RETRY) / 3, None),
        Err(cause) => {
            let waited = last.and_then(|it| it.failure.as_ref()).map(|&(wait, _)| wait);
            let wait = waited.map_or(FIRST_RETRY, |wait| LAST_RETRY.min(wait * 3));
            (wait, Some((wait, cause)))
        }
    };
    Attempt { wish, next: Timestamp::now() + wait, failure }
}

/// What is wrong with each certificate that is in use, by its name.
fn alarms(
    config: &Config,
    stored: &BTreeMap<String, Certificate>,
    attempts: &BTreeMap<String, Attempt>,
) -> BTreeMap<String, String> {
    let used = stored.iter().filter(|(name, _)| !users(config, name).is_empty());
    let expiring = used.filter_map(|(name, certificate)| {
        let facts = Facts::of(&certificate.pair.chain)?;
        let left = Timestamp::now().duration_until(facts.not_after);
        let verb = if left.is_positive() { "expires" } else { "expired" };
        (left < WARNING.min(life(&facts) / 6))
            .then(|| (name.clone(), format!("it {verb} at {}", facts.not_after)))
    });
    let failing = attempts.iter().filter_map(|(name, Attempt { failure, next, .. })| {
        let (_, cause) = failure.as_ref()?;
        Some((name.clone(), format!("ACME failed, and is tried again at {next:.0}: {cause}")))
    });
    expiring.chain(failing).collect()
}
