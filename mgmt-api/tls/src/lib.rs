//! The cryptography and the trusted authorities of the management API and its clients.
//!
//! This crate must not know the sites' own TLS, which is nginx's.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use ureq::tls::{Certificate, TlsConfig};

/// ring's algorithms.
#[expect(deprecated, reason = "the post-quantum provider would add AWS-LC to every build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For a client that trusts the authorities in this PEM text, or else the system's.
pub fn client(trusted: Option<&str>) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities(trusted));
    let builder = ClientConfig::builder_with_provider(provider());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// The same for ureq.
pub fn agent(trusted: Option<&str>) -> TlsConfig {
    let roots = authorities(trusted).into_iter().map(|it| Certificate::from_der(&it).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider())
        .root_certs(roots.into())
        .build()
}

/// PEM without byte-order marks and indentation, and with a line end where two files were joined.
pub fn plain_pem(text: &str) -> String {
    let text = text.replace('\u{feff}', "").replace("-----BEGIN", "\n-----BEGIN");
    text.split(['\r', '\n']).flat_map(|line| [line.trim(), "\n"]).collect()
}

fn authorities(trusted: Option<&str>) -> Vec<CertificateDer<'static>> {
    match trusted {
        Some(text) => {
            CertificateDer::pem_slice_iter(plain_pem(text).as_bytes()).flatten().collect()
        }
        None => rustls_native_certs::load_native_certs().certs,
    }
}

/// The SHA-256 of the first certificate in this PEM text, as browsers show it.
pub fn fingerprint(pem: &str) -> Option<String> {
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
    let sum = ring::digest::digest(&ring::digest::SHA256, &certificate);
    Some(Vec::from_iter(sum.as_ref().iter().map(|byte| format!("{byte:02X}"))).join(":"))
}
