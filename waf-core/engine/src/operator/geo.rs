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

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Vec<u8> {
        [&[0x40 | text.len() as u8], text.as_bytes()].concat()
    }

    fn double(value: f64) -> Vec<u8> {
        [&[0x68][..], &value.to_be_bytes()].concat()
    }

    fn map(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
        let body = entries.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
        [0xe0 | entries.len() as u8].into_iter().chain(body).collect()
    }

    /// An IPv4 database of one node, in which 0.0.0.0/1 has `record`.
    fn database(record: &[u8]) -> GeoDatabase {
        let metadata = map(&[
            ("binary_format_major_version", vec![0xa1, 2]),
            ("binary_format_minor_version", vec![0xa0]),
            ("build_epoch", vec![0x01, 0x02, 1]),
            ("database_type", text("Test")),
            ("description", map(&[])),
            ("ip_version", vec![0xa1, 4]),
            ("languages", vec![0x00, 0x04]),
            ("node_count", vec![0xc1, 1]),
            ("record_size", vec![0xa1, 24]),
        ]);
        let tree = [0, 0, 17, 0, 0, 1];
        let bytes = [&tree[..], &[0; 16], record, b"\xab\xcd\xefMaxMind.com", &metadata].concat();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        GeoDatabase::open(file.path()).unwrap()
    }

    fn found(database: &GeoDatabase, address: &str) -> Option<String> {
        let mut out = Pairs::default();
        database.lookup(address.as_bytes(), &mut out).then(|| {
            let show = |(key, value): (&[u8], &[u8])| {
                format!("{}={};", key.escape_ascii(), value.escape_ascii())
            };
            out.iter().map(show).collect()
        })
    }

    #[test]
    fn a_record_fills_geo() {
        let names = |name| ("names", map(&[("de", text("anders")), ("en", text(name))]));
        let database = database(&map(&[
            ("city", map(&[("geoname_id", vec![0xc1, 7]), names("Vienna")])),
            ("continent", map(&[("code", text("EU")), names("Europe")])),
            ("country", map(&[("iso_code", text("AT")), names("Austria")])),
            ("location", map(&[("latitude", double(48.2)), ("longitude", double(-16.0))])),
            ("postal", map(&[("code", text("1010"))])),
            ("subdivisions", [vec![0x01, 0x04], map(&[names("Wien")])].concat()),
        ]));
        assert_eq!(
            found(&database, "10.0.0.1").unwrap(),
            "COUNTRY_CODE=AT;COUNTRY_NAME=Austria;COUNTRY_CONTINENT=Europe;CITY=Vienna;\
             POSTAL_CODE=1010;LATITUDE=48.200000;LONGITUDE=-16.000000;"
        );
        for unknown in ["192.0.2.1", "2001:db8::1", "localhost", ""] {
            assert_eq!(found(&database, unknown), None, "{unknown}");
        }
    }

    #[test]
    fn missing_fields_are_left_out() {
        let database = database(&map(&[("country", map(&[("iso_code", text("AT"))]))]));
        assert_eq!(found(&database, "10.0.0.1").unwrap(), "COUNTRY_CODE=AT;");
    }

    #[test]
    fn a_file_of_another_kind_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "not a database").unwrap();
        assert!(GeoDatabase::open(file.path()).unwrap_err().contains("as a MaxMind database"));
    }
}
