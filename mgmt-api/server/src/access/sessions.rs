//! Who is signed in. Sessions are in memory only: no backup holds them, and no full disk stops one.

use std::collections::HashMap;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use weir_store::User;

use super::secret::{self, Hash};

pub const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const LONGEST_IDLE: Duration = Duration::from_secs(30 * 60);
const MOST_PER_USER: usize = 32;

#[derive(Clone)]
pub struct Session {
    pub key: Hash,
    /// As they were when it began.
    pub user: User,
    pub csrf_token: String,
    /// For show: its end is measured on a clock that nobody sets.
    pub expires: Timestamp,
    began: Instant,
    last_used: Instant,
}

impl Session {
    fn is_live(&self, now: Instant) -> bool {
        now - self.began < LIFETIME && now - self.last_used < LONGEST_IDLE
    }
}

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<Hash, Session>>);

impl Sessions {
    /// Returns the session and its secret.
    pub fn begin(&self, user: User, now: Instant) -> io::Result<(Session, String)> {
        let (secret, csrf_token) = (secret::random()?, secret::random()?);
        let mut all = self.lock();
        all.retain(|_, it| it.is_live(now));
        let own = || all.values().filter(|it| it.user.name == user.name);
        let idlest = own().min_by_key(|it| it.last_used).map(|it| it.key);
        if let Some(key) = idlest.filter(|_| own().count() >= MOST_PER_USER) {
            all.remove(&key);
        }
        let (key, expires) = (Hash::of(&secret), Timestamp::now() + LIFETIME);
        let session = Session { key, user, csrf_token, expires, began: now, last_used: now };
        all.insert(key, session.clone());
        Ok((session, secret))
    }

    pub fn find(&self, key: Hash, now: Instant) -> Option<Session> {
        self.lock().get(&key).filter(|it| it.is_live(now)).cloned()
    }

    pub fn touch(&self, key: Hash, now: Instant) {
        self.lock().entry(key).and_modify(|it| it.last_used = now);
    }

    pub fn end(&self, key: Hash) {
        self.lock().remove(&key);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Hash, Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use weir_store::Role;

    use super::*;

    fn begin(sessions: &Sessions, name: &str, now: Instant) -> Hash {
        let (name, password_hash, created) = (name.to_owned(), String::new(), Timestamp::now());
        let user = User { name, role: Role::Viewer, password_hash, created, changed: created };
        Hash::of(&sessions.begin(user, now).unwrap().1)
    }

    #[test]
    fn a_session_ends_when_it_is_idle_and_at_last_even_in_use() {
        let (sessions, start) = (Sessions::default(), Instant::now());
        let (idle, busy) = (begin(&sessions, "a", start), begin(&sessions, "a", start));
        for minute in 0..=12 * 60 {
            let now = start + Duration::from_secs(minute * 60);
            assert_eq!(sessions.find(idle, now).is_some(), minute < 30);
            assert_eq!(sessions.find(busy, now).is_some(), minute < 12 * 60);
            sessions.touch(busy, now);
        }
    }

    #[test]
    fn too_many_sessions_end_the_same_users_idlest() {
        let (sessions, start) = (Sessions::default(), Instant::now());
        let (other, first) = (begin(&sessions, "a", start), begin(&sessions, "b", start));
        let now = start + Duration::from_secs(1);
        let rest: Vec<_> = (0..MOST_PER_USER).map(|_| begin(&sessions, "b", now)).collect();
        assert!(sessions.find(first, now).is_none());
        assert!(rest.into_iter().chain([other]).all(|key| sessions.find(key, now).is_some()));
    }
}
