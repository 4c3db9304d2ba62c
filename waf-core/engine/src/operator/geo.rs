//! `@geoLookup`: where an address is, according to a MaxMind database.

use std::fmt;
use std::io::Write;
use std::path::Path;

use maxminddb::Reader;
use serde::Deserialize;

use crate::Pairs;
use crate::c_string::until_nul;

/// The database of `SecGeoLookupDb`. It is read into memory, so the file may be replaced.
pub struct GeoDatabase(Reader<Vec<u8>>);

/// The parts of a record that GEO shows. Borrowing them, and only them, allocates nothing.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    country: Place<'a>,
    continent: Place<'a>,
    city: Place<'a>,
    postal: Place<'a>,
    location: Location,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Place<'a> {
    iso_code: Option<&'a str>,
    code: Option<&'a str>,
    names: Names<'a>,
}

#[derive(Default, Deserialize)]
struct Names<'a> {
    en: Option<&'a str>,
}

#[derive(Default, Deserialize)]
struct Location {
    latitude: Option<f64>,
    longitude: Option<f64>,
}

impl GeoDatabase {
    /// Reads a file in the MaxMind DB format.
    pub fn open(path: &Path) -> Result<Self, String> {
        Reader::open_readfile(path).map(Self).map_err(|error| {
            format!("cannot read {} as a MaxMind database: {error}", path.display())
        })
    }

    /// Whether the database knows `address`. If so, appends GEO's keys and values to `out`.
    pub fn lookup(&self, address: &[u8], out: &mut Pairs) -> bool {
        let Some(record) = self.record(address) else { return false };
        for (key, text) in [
            ("COUNTRY_CODE", record.country.iso_code),
            ("COUNTRY_NAME", record.country.names.en),
            ("COUNTRY_CONTINENT", record.continent.names.en),
            ("CITY", record.city.names.en),
            ("POSTAL_CODE", record.postal.code),
        ] {
            if let Some(text) = text {
                out.push(key.as_bytes(), text.as_bytes());
            }
        }
        let Location { latitude, longitude } = record.location;
        for (key, degrees) in [("LATITUDE", latitude), ("LONGITUDE", longitude)] {
            if let Some(degrees) = degrees {
                out.push_with(
                    |out| out.extend_from_slice(key.as_bytes()),
                    |out| write!(out, "{degrees:.6}").expect("a vector takes any write"),
                );
            }
        }
        true
    }

    fn record(&self, address: &[u8]) -> Option<Record<'_>> {
        let address: std::net::IpAddr = str::from_utf8(until_nul(address)).ok()?.parse().ok()?;
        // The reader would take the first 32 bits for an IPv4 address.
        if address.is_ipv6() && self.0.metadata.ip_version == 4 {
            return None;
        }
        self.0.lookup(address).ok()?
    }
}

impl fmt::Debug for GeoDatabase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("GeoDatabase").field(&self.0.metadata.database_type).finish()
    }
}
