//! The persistent collections (IP, GLOBAL, SESSION, USER and RESOURCE), in memory that all
//! workers share.
//!
//! Clients choose keys, and often names and values too, so everything is bounded:
//!
//! | Limit | Beyond it |
//! |---|---|
//! | 65,536 records in 16 MiB, split into 512 shards | The shard's expired records go, then its least recently used |
//! | 16 KiB in a record, at 12 bytes and the name and value per variable | Its least recently written variables go |
//! | 255 bytes in a name | Its end is replaced by a digest, so it still names a variable of its own |
//! | 4,096 bytes in a value | The start is kept |
//!
//! Keys may have any length. No write is refused, so a client cannot fill the store to keep a
//! rule from marking it.

mod mapping;
mod shard;
mod variables;

use std::cell::RefCell;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fmt, io};

use weir_seclang::Variable;

use self::mapping::Mapping;
use self::shard::Digest;
use self::variables::{Entry, LONGEST_NAME, LONGEST_VALUE};
use crate::Pairs;
use crate::c_string::leading_integer;

/// Microseconds on the wall clock, which unlike the monotonic one means the same after a reboot.
type Time = u64;

const SECOND: Time = 1_000_000;

/// Names the variables that one `initcol`, `setsid`, `setuid` or `setrsc` selects. ASCII case is
/// ignored, as it is in the names of the variables.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The collection.
    pub collection: Variable,
    /// The `SecWebAppId`.
    pub app: &'a [u8],
    /// The key, such as the client's address.
    pub key: &'a [u8],
}

/// A table of records that threads and processes may use at once. Each method is atomic.
///
/// A process that dies in the middle of one costs the records of that shard, and nothing else.
/// If one is stopped there, calls on that shard give up after a second, having done nothing.
pub struct Store {
    mapping: Mapping,
    timeout: Time,
}

impl Store {
    const DEFAULT_TIMEOUT: Time = 3600 * SECOND;

    /// Opens the store at `path`, with the records that it holds. A file that is missing, of
    /// another format, or open to other users is replaced by an empty store.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mapping = Mapping::open(path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display()))
        })?;
        Ok(Self { mapping, timeout: Self::DEFAULT_TIMEOUT })
    }

    /// An empty store that is shared with the processes forked from now on, and ends with them.
    pub fn anonymous() -> io::Result<Self> {
        Ok(Self { mapping: Mapping::anonymous()?, timeout: Self::DEFAULT_TIMEOUT })
    }

    /// Sets how long a record lasts after it was last read or written; by default, an hour. It
    /// lasts in any case until the last time that [`expire`](Self::expire) set for its variables.
    #[must_use]
    pub fn with_timeout(self, seconds: u32) -> Self {
        Self { timeout: Time::from(seconds) * SECOND, ..self }
    }

    /// Whether the variable exists. If so, appends its value to `out`.
    pub fn get(&self, record: Record<'_>, name: &[u8], out: &mut Vec<u8>) -> bool {
        let mut buffer = [0; LONGEST_NAME];
        let name = self.stored_name(name, &mut buffer);
        let mut found = false;
        self.read(record, |entry| {
            if let Some(value) = entry.value.filter(|_| entry.is_named(name)) {
                out.extend_from_slice(value);
                found = true;
            }
        });
        found
    }

    /// Appends the name and value of each variable to `out`, least recently written first.
    pub fn all(&self, record: Record<'_>, out: &mut Pairs) {
        self.read(record, |entry| {
            if let Some(value) = entry.value {
                out.push(entry.name, value);
            }
        });
    }

    /// Sets a variable. A time set by [`expire`](Self::expire) that is still to come stays.
    pub fn set(&self, record: Record<'_>, name: &[u8], value: &[u8]) {
        let value = &value[..value.len().min(LONGEST_VALUE)];
        self.write(record, name, |old, _, out| Entry { value: Some(value), ..old }.encode(out));
    }

    /// Adds to a variable, wrapping on overflow. One that `std::stoi` would refuse counts as 0.
    pub fn add(&self, record: Record<'_>, name: &[u8], delta: i32) {
        self.write(record, name, |old, _, out| {
            let number = old.value.and_then(leading_integer).map_or(0, |(number, _)| number);
            let mut digits = itoa::Buffer::new();
            let sum = digits.format(i32::try_from(number).unwrap_or(0).wrapping_add(delta));
            Entry { value: Some(sum.as_bytes()), ..old }.encode(out);
        });
    }

    /// Removes a variable, and its time of expiry.
    pub fn remove(&self, record: Record<'_>, name: &[u8]) {
        self.write(record, name, |_, _, _| {});
    }

    /// Has a variable vanish `seconds` from now, even if it is only set later.
    pub fn expire(&self, record: Record<'_>, name: &[u8], seconds: u32) {
        self.write(record, name, |old, now, out| {
            Entry { expires: Some(now + Time::from(seconds) * SECOND), ..old }.encode(out);
        });
    }

    fn read(&self, record: Record<'_>, visit: impl FnMut(Entry<'_>)) {
        let digest = self.digest(record);
        self.mapping.with_shard(digest, |shard| {
            let now = now();
            variables::live(shard.touch(digest, now, now + self.timeout), now).for_each(visit);
        });
    }

    /// Replaces a variable with what `encode` makes of it, given the time.
    fn write(
        &self,
        record: Record<'_>,
        name: &[u8],
        encode: impl FnOnce(Entry<'_>, Time, &mut Vec<u8>),
    ) {
        thread_local!(static DRAFT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let mut buffer = [0; LONGEST_NAME];
        let name = self.stored_name(name, &mut buffer);
        let digest = self.digest(record);
        self.mapping.with_shard(digest, |shard| {
            DRAFT.with_borrow_mut(|draft| {
                let now = now();
                let mut old = Entry { name, value: None, expires: None };
                draft.clear();
                for entry in variables::live(shard.touch(digest, now, now), now) {
                    if entry.is_named(name) { old = entry } else { entry.encode(draft) }
                }
                encode(old, now, draft);
                let kept = variables::newest_that_fit(draft);
                let expiries = variables::live(kept, now).filter_map(|entry| entry.expires);
                shard.put(digest, kept, now, expiries.fold(now + self.timeout, Time::max));
            });
        });
    }

    /// 128 bits under a secret key: a client can neither collide with another's record nor aim at
    /// its shard.
    fn digest(&self, record: Record<'_>) -> Digest {
        let collection: &str = record.collection.into();
        let hash = self.hash(&[collection.as_bytes(), record.app, record.key]);
        std::array::from_fn(|index| hash.as_bytes()[index])
    }

    fn stored_name<'a>(&self, name: &'a [u8], buffer: &'a mut [u8; LONGEST_NAME]) -> &'a [u8] {
        const DIGITS: usize = 32;
        if name.len() <= LONGEST_NAME {
            return name;
        }
        let (start, end) = buffer.split_at_mut(LONGEST_NAME - DIGITS);
        start.copy_from_slice(&name[..start.len()]);
        end.copy_from_slice(&self.hash(&[name]).to_hex().as_bytes()[..DIGITS]);
        buffer
    }

    fn hash(&self, parts: &[&[u8]]) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new_keyed(self.mapping.secret());
        let mut buffer = [0; 256];
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes());
            for chunk in part.chunks(buffer.len()) {
                let lowered = &mut buffer[..chunk.len()];
                lowered.copy_from_slice(chunk);
                lowered.make_ascii_lowercase();
                hasher.update(lowered);
            }
        }
        hasher.finalize()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Store").finish_non_exhaustive()
    }
}

fn now() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as Time)
}
