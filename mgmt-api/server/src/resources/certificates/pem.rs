//! Reads, makes and describes certificates.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde::Serialize;
use utoipa::ToSchema;
use weir_config::{Invalid, KeyPair};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;

/// The longest that Apple's systems accept.
const SELF_SIGNED_LIFE: SignedDuration = SignedDuration::from_hours(825 * 24);

/// What a certificate says.
#[derive(Serialize, ToSchema)]
#[schema(as = CertificateFacts)]
pub struct Facts {
    /// The names and addresses that it is for.
    pub hosts: Vec<String>,
    /// Who signed it.
    issuer: String,
    /// Whether that is itself.
    self_signed: bool,
    /// When it becomes valid.
    #[schema(value_type = String, format = DateTime)]
    pub not_before: Timestamp,
    /// When it expires.
    #[schema(value_type = String, format = DateTime)]
    pub not_after: Timestamp,
    /// Its SHA-256, in hexadecimal.
    pub fingerprint: String,
}

impl Facts {
    /// Those of the first certificate in `chain`.
    pub fn of(chain: &str) -> Option<Self> {
        let der = CertificateDer::from_pem_slice(chain.as_bytes()).ok()?;
        let (_, certificate) = parse_x509_certificate(&der).ok()?;
        let names = certificate.subject_alternative_name().ok()?;
        let host = |name: &GeneralName<'_>| match *name {
            GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
            GeneralName::IPAddress(bytes) => (<[u8; 4]>::try_from(bytes).map(IpAddr::from))
                .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
                .ok()
                .map(|address| address.to_string()),
            _ => None,
        };
        let (validity, time) = (certificate.validity(), Timestamp::from_second);
        Some(Self {
            hosts: names.iter().flat_map(|it| &it.value.general_names).filter_map(host).collect(),
            issuer: certificate.issuer().to_string(),
            self_signed: certificate.issuer() == certificate.subject(),
            not_before: time(validity.not_before.timestamp()).ok()?,
            not_after: time(validity.not_after.timestamp()).unwrap_or(Timestamp::MAX),
            fingerprint: weir_rule_sets::sha256(&der),
        })
    }
}

/// Takes the certificates from `chain` and the key from `key`, whatever else those texts hold. The
/// key's own certificate comes first in the result.
pub fn read(chain: &str, key: &str) -> Result<KeyPair, Invalid> {
    let [chain, key] = [chain, key].map(weir_tls::plain_pem);
    let bad_key = |problem: &str| Invalid::new("key", problem);
    let mut certificates: Vec<_> = (CertificateDer::pem_slice_iter(chain.as_bytes()))
        .collect::<Result<_, _>>()
        .ok()
        .filter(|all: &Vec<_>| !all.is_empty())
        .filter(|all| all.iter().all(|it| parse_x509_certificate(it).is_ok()))
        .ok_or_else(|| Invalid::new("chain", "expected certificates in PEM: BEGIN CERTIFICATE"))?;
    if key.contains("ENCRYPTED") {
        return Err(bad_key("it has a passphrase; take that off with `openssl pkey`"));
    }
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| bad_key("expected a private key in PEM: BEGIN PRIVATE KEY"))?;
    let signer = (weir_tls::provider().key_provider.load_private_key(key.clone_key()))
        .map_err(|_| bad_key("expected RSA with 2048 to 4096 bits, P-256, P-384 or Ed25519"))?;
    let is_own = |it: &CertificateDer<'static>| {
        CertifiedKey::new(vec![it.clone()], signer.clone()).keys_match().is_ok()
    };
    let own = certificates.iter().position(is_own);
    let own = own.ok_or_else(|| bad_key("it belongs to none of the certificates"))?;
    certificates[..=own].rotate_right(1);
    let label = match key {
        PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
        PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    let chain = certificates.iter().map(|it| block("CERTIFICATE", it)).collect();
    Ok(KeyPair { chain, key: block(label, key.secret_der()) })
}

fn block(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

/// A new key, and a certificate for `hosts` that it has signed.
pub fn self_signed(hosts: Vec<String>) -> Result<KeyPair, rcgen::Error> {
    let date = |time: Timestamp| {
        let date = time.to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    let subject: String = hosts.iter().take(1).flat_map(|host| host.chars()).take(64).collect();
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // A client's clock may be behind.
    let start = Timestamp::now() - SignedDuration::from_hours(1);
    (params.not_before, params.not_after) = (date(start), date(start + SELF_SIGNED_LIFE));
    let key = rcgen::KeyPair::generate()?;
    Ok(KeyPair { chain: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(host: &str) -> KeyPair {
        self_signed(vec![host.to_owned(), "::1".to_owned()]).unwrap()
    }

    #[test]
    fn files_as_people_save_them_give_the_same_pair() {
        let (own, issuer) = (made("a.test"), made("issuer.test"));
        let clean = read(&format!("{}{}", own.chain, issuer.chain), &own.key).unwrap();
        assert_eq!(Facts::of(&clean.chain).unwrap().hosts, ["a.test", "::1"]);

        let bundle = format!("Bag Attributes\n{}{}{}", issuer.chain.trim(), own.key, own.chain);
        let windows = format!("\u{feff}{}", bundle.replace('\n', "\r\n"));
        for text in [bundle.replace('\n', " \n  "), bundle.replace('\n', "\r"), windows, bundle] {
            let pair = read(&text, &text).unwrap();
            assert_eq!((&pair.chain, &pair.key), (&clean.chain, &clean.key));
        }
    }

    #[test]
    fn a_fault_names_its_part_and_shows_no_key() {
        let (own, other) = (made("a.test"), made("b.test"));
        let locked = own.key.replace("PRIVATE", "ENCRYPTED PRIVATE");
        for (chain, key, message) in [
            (&own.key, &own.key, "chain: expected certificates"),
            (&own.chain, &own.chain, "key: expected a private key"),
            (&own.chain, &other.key, "key: it belongs to none"),
            (&own.chain, &locked, "key: it has a passphrase"),
        ] {
            let error = read(chain, key).err().unwrap().to_string();
            assert!(error.starts_with(message) && error.len() < 100, "{error}");
        }
    }
}
