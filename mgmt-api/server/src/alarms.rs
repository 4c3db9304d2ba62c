//! What needs an operator's attention now. Whoever raises an alarm also clears it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

/// Something that needs an operator's attention.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Alarm {
    /// What it is about, such as `certificate:shop`.
    pub subject: String,
    /// What is wrong.
    pub message: String,
    /// When it was first raised.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
}

#[derive(Default)]
pub struct Alarms(Mutex<BTreeMap<String, Alarm>>);

impl Alarms {
    /// Raises the alarm about `subject`, or changes its message. A new one is logged.
    pub fn raise(&self, subject: &str, message: impl ToString) {
        let (subject, message) = (subject.to_owned(), message.to_string());
        let mut alarms = self.lock();
        let earlier = alarms.get(&subject).map(|it| it.since);
        let line = format!("weir: alarm: {subject}: {}\n", message.replace(char::is_control, " "));
        let since = earlier.unwrap_or_else(Timestamp::now);
        alarms.insert(subject.clone(), Alarm { subject, message, since });
        drop(alarms);
        if earlier.is_none() {
            // A closed standard error is no reason to stop.
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }

    pub fn clear(&self, subject: &str) {
        self.lock().remove(subject);
    }

    /// Raises it with a message, and clears it without.
    pub fn set(&self, subject: &str, message: Option<impl ToString>) {
        match message {
            Some(message) => self.raise(subject, message),
            None => self.clear(subject),
        }
    }

    /// Has the alarms whose subjects are `KIND:NAME` be just these messages, by name.
    pub fn replace(&self, kind: &str, messages: BTreeMap<String, String>) {
        let prefix = format!("{kind}:");
        self.lock().retain(|subject, _| {
            subject.strip_prefix(&prefix).is_none_or(|it| messages.contains_key(it))
        });
        messages.iter().for_each(|(name, message)| self.raise(&format!("{prefix}{name}"), message));
    }

    pub fn all(&self) -> Vec<Alarm> {
        self.lock().values().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Alarm>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
