//! Which country an address is in, according to a database in MaxMind's format.

use std::fmt::{self, Write};
use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use ipnet::IpNet;
use maxminddb::Reader;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Error;

/// An ISO 3166 code of two letters. It prints in upper case.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Country([u8; 2]);

impl FromStr for Country {
    type Err = Error;

    fn from_str(code: &str) -> Result<Self, Error> {
        (<[u8; 2]>::try_from(code.trim().as_bytes()).ok())
            .filter(|letters| letters.iter().all(u8::is_ascii_alphabetic))
            .map(|letters| Self(letters.map(|letter| letter.to_ascii_uppercase())))
            .ok_or_else(|| Error::Country(code.to_owned()))
    }
}

impl fmt::Display for Country {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&letter| out.write_char(letter.into()))
    }
}

/// A database of countries. It is read into memory, so its file may be replaced.
#[derive(Clone)]
pub struct Countries(Arc<Database>);

struct Database {
    /// The file's device, inode, length and time of change.
    version: (u64, u64, u64, i64, i64),
    reader: Reader<Vec<u8>>,
}

/// GeoLite2 and DB-IP nest the code. Others have it at the top, some beside the country's name.
#[derive(Deserialize)]
struct Flat<'a> {
    country_code: Option<&'a str>,
}

#[derive(Deserialize)]
struct Nested<'a> {
    #[serde(borrow)]
    country: Option<Place<'a>>,
}

#[derive(Deserialize)]
struct Place<'a> {
    iso_code: Option<&'a str>,
}

impl Countries {
    /// Reads the file, unless this process still has it as it is now.
    pub fn open(path: &Path) -> Result<Self, Error> {
        static OPEN: Mutex<Vec<Weak<Database>>> = Mutex::new(Vec::new());
        let unreadable = |error| Error::Read(path.to_owned(), error);
        let mut file = File::open(path).map_err(unreadable)?;
        let it = file.metadata().map_err(unreadable)?;
        let version = (it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec());

        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|database| database.strong_count() > 0);
        if let Some(same) = open.iter().filter_map(Weak::upgrade).find(|it| it.version == version) {
            return Ok(Self(same));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        let reader =
            Reader::from_source(bytes).map_err(|error| Error::Database(path.to_owned(), error))?;
        let database = Arc::new(Database { version, reader });
        open.push(Arc::downgrade(&database));
        Ok(Self(database))
    }

    /// What its makers call it, and when they built it, in seconds since 1970.
    pub fn edition(&self) -> (&str, u64) {
        let metadata = &self.0.reader.metadata;
        (&metadata.database_type, metadata.build_epoch)
    }

    /// Each network that it places, with its country. This reads all of it.
    pub fn networks(&self) -> impl Iterator<Item = (IpNet, Country)> {
        let reader = &self.0.reader;
        let all = if reader.metadata.ip_version == 4 { "0.0.0.0/0" } else { "::/0" };
        let found = reader.within::<IgnoredAny>(all.parse().expect("it is a prefix"));
        found.into_iter().flatten().map_while(Result::ok).filter_map(|entry| {
            let network = IpNet::new(entry.ip_net.network(), entry.ip_net.prefix()).ok()?;
            Some((network, self.lookup(network.addr())?))
        })
    }

    /// None for an address that the database does not place, such as a private one.
    pub fn lookup(&self, address: IpAddr) -> Option<Country> {
        let (reader, address) = (&self.0.reader, address.to_canonical());
        // The reader would take the first 32 bits for an IPv4 address.
        if address.is_ipv6() && reader.metadata.ip_version == 4 {
            return None;
        }
        let nested = || reader.lookup::<Nested<'_>>(address).ok()??.country?.iso_code;
        let flat = || reader.lookup::<Flat<'_>>(address).ok()??.country_code;
        nested().or_else(flat)?.parse().ok()
    }
}
