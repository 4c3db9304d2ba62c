//! Holds the store of events, and replaces it if its file is damaged or gone.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use weir_store::events::{EVENTS_FILE, EventStore};

use crate::Problem;

/// What a damaged file is renamed to, for the operator to salvage or delete.
const DAMAGED_FILE: &str = "events.db.damaged";
/// Events leave this much of the disk free, so that the configuration can still be changed.
const RESERVE: u64 = 16 << 20;

pub struct Storage {
    state: PathBuf,
    /// Or why there is none.
    store: Mutex<Result<Arc<EventStore>, String>>,
    /// The right to write to it, or to replace it.
    turn: Mutex<()>,
}

impl Storage {
    pub fn open(state: &Path) -> Self {
        Self { state: state.to_owned(), store: Mutex::new(open(state)), turn: Mutex::default() }
    }

    pub fn store(&self) -> Result<Arc<EventStore>, Problem> {
        self.lock().clone().map_err(|cause| Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause))
    }

    /// Changes the store, having opened it anew if need be.
    pub fn change<T>(
        &self,
        work: impl FnOnce(&EventStore) -> Result<T, weir_store::Error>,
    ) -> Result<T, String> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        if self.lock().is_err() || !self.state.join(EVENTS_FILE).exists() {
            self.close();
            let store = open(&self.state);
            *self.lock() = store;
        }
        let store = self.lock().clone()?;
        let result = work(&store);
        drop(store);
        if result.as_ref().is_err_and(weir_store::Error::is_corrupt) {
            self.close();
            set_aside(&self.state)?;
        }
        result.map_err(|error| error.to_string())
    }

    /// Goes on with the store in `file`, which must be on the same disk.
    pub fn replace_with(&self, file: &Path) -> std::io::Result<()> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.close();
        remove_journals(&self.state);
        let moved = fs::rename(file, self.state.join(EVENTS_FILE));
        *self.lock() = open(&self.state);
        moved
    }

    /// Whether more may be stored.
    pub fn check_room(&self) -> Result<(), String> {
        let free = rustix::fs::statvfs(&self.state).map(|it| it.f_bavail * it.f_frsize);
        match free {
            Ok(..RESERVE) => Err(format!("the disk has less than {} MB free", RESERVE >> 20)),
            _ => Ok(()),
        }
    }

    /// The damaged file that was set aside, for as long as it is there.
    pub fn damaged_file(&self) -> Option<PathBuf> {
        Some(self.state.join(DAMAGED_FILE)).filter(|it| it.exists())
    }

    fn close(&self) {
        let mut store = self.lock();
        if store.is_ok() {
            *store = Err(format!("{EVENTS_FILE} is being replaced"));
        }
    }

    fn lock(&self) -> MutexGuard<'_, Result<Arc<EventStore>, String>> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn open(state: &Path) -> Result<Arc<EventStore>, String> {
    let open = || {
        if !state.join(EVENTS_FILE).exists() {
            remove_journals(state);
        }
        EventStore::open(state)
    };
    let store = match open() {
        Err(error) if error.is_corrupt() => set_aside(state).map(|()| open())?,
        store => store,
    };
    store.map(Arc::new).map_err(|error| error.to_string())
}

/// They would be taken for a new file's.
fn remove_journals(state: &Path) {
    for journal in ["wal", "shm"] {
        let _ = fs::remove_file(state.join(format!("{EVENTS_FILE}-{journal}")));
    }
}

fn set_aside(state: &Path) -> Result<(), String> {
    fs::rename(state.join(EVENTS_FILE), state.join(DAMAGED_FILE))
        .map_err(|error| format!("{EVENTS_FILE} is damaged, and cannot be set aside: {error}"))
}

#[cfg(test)]
mod tests {
    use weir_events::{Event, EventId, Filter};

    use super::*;

    fn stores(storage: &Storage) -> usize {
        storage.change(|store| store.append([&Event::example(EventId::new(1, 1))])).unwrap();
        storage.store().unwrap().search(&Filter::default(), None, 9).unwrap().events.len()
    }

    #[test]
    fn a_damaged_or_deleted_file_is_replaced() {
        let state = tempfile::tempdir().unwrap();
        fs::write(state.path().join(EVENTS_FILE), [7; 9000]).unwrap();
        let storage = Storage::open(state.path());
        assert_eq!(fs::read(storage.damaged_file().unwrap()).unwrap(), [7; 9000]);
        assert_eq!([stores(&storage), stores(&storage)], [1, 2]);

        fs::remove_file(state.path().join(EVENTS_FILE)).unwrap();
        assert_eq!(stores(&storage), 1);
    }

    #[test]
    fn the_file_of_a_later_release_is_left_alone() {
        let state = tempfile::tempdir().unwrap();
        weir_store::database::open(&state.path().join(EVENTS_FILE), &[&[][..]; 99]).unwrap();
        let storage = Storage::open(state.path());
        assert!(storage.change(|_| Ok(())).unwrap_err().contains("it has format 99"));
        assert_eq!(storage.damaged_file(), None);
    }
}
