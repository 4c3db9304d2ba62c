//! Finds what is in use already, so that it is not made twice.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Values by key, each for as long as something else holds it.
pub struct Registry<K, V>(Mutex<Vec<(K, Weak<V>)>>);

impl<K: PartialEq, V> Registry<K, V> {
    /// An empty one.
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Those under `key`, oldest first.
    pub fn all(&self, key: &K) -> Vec<Arc<V>> {
        let entries = self.lock();
        entries.iter().filter(|(own, _)| own == key).filter_map(|(_, it)| it.upgrade()).collect()
    }

    /// Lists `value` under `key`. Threads that make the same at the same time each list their own.
    pub fn add(&self, key: K, value: V) -> Arc<V> {
        let (value, mut entries) = (Arc::new(value), self.lock());
        entries.retain(|(_, value)| value.strong_count() > 0);
        entries.push((key, Arc::downgrade(&value)));
        value
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(K, Weak<V>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: PartialEq, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self::new()
    }
}
