//! The certificate that the API presents.

use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::ServerConfig;
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use tokio_rustls::TlsAcceptor;

use crate::access::write_private;
use crate::{App, Problem};

/// The file, in the state folder, with the certificate that the API has beyond loopback.
pub const ADMIN_CERTIFICATE: &str = "admin.crt";
const ADMIN_KEY: &str = "admin.key";
const SUBJECT: &str = "Weir management API";
const HOST_NAME: &str = "/proc/sys/kernel/hostname";

type Fault = Box<dyn std::error::Error>;

/// For a listener on `address`.
pub fn acceptor(app: &App, address: IpAddr) -> Result<TlsAcceptor, Problem> {
    let [chain, key] = [ADMIN_CERTIFICATE, ADMIN_KEY].map(|name| app.setup.state.join(name));
    let load = || {
        if !chain.exists() || is_outdated(&chain, address) {
            make(&chain, &key, address)?;
        }
        configure(&fs::read(&chain)?, &fs::read(&key)?)
    };
    load().map_err(|fault: Fault| {
        Problem::internal(format!("cannot use {} with {}: {fault}", chain.display(), key.display()))
    })
}

fn configure(chain: &[u8], key: &[u8]) -> Result<TlsAcceptor, Fault> {
    let [chain, key] = [chain, key].map(|it| it.strip_prefix(b"\xef\xbb\xbf").unwrap_or(it));
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
    let config = ServerConfig::builder_with_provider(weir_tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
    Ok(Arc::new(config).into())
}

/// Whether Weir made it, for another address. An operator's own is never replaced.
fn is_outdated(chain: &Path, address: IpAddr) -> bool {
    let Ok(der) = CertificateDer::from_pem_file(chain) else { return false };
    let is_ours = x509_parser::parse_x509_certificate(&der).is_ok_and(|(_, it)| {
        it.issuer().iter_common_name().any(|name| name.as_str() == Ok(SUBJECT))
    });
    let names_it = |it| verify_server_name(&it, &address.into()).is_ok();
    is_ours && !address.is_unspecified() && !ParsedCertificate::try_from(&der).is_ok_and(names_it)
}

fn make(chain: &Path, key: &Path, address: IpAddr) -> Result<(), Fault> {
    let mut names = ["localhost", "127.0.0.1", "::1"].map(str::to_owned).to_vec();
    let host = fs::read_to_string(HOST_NAME).unwrap_or_default().trim().to_owned();
    names.extend(Some(host).filter(|it| it.is_ascii() && !it.is_empty()));
    names.extend((!address.is_unspecified()).then(|| address.to_string()));
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, SUBJECT);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];

    // The key stays, so no crash leaves a certificate beside another's key.
    if !key.exists() {
        write_private(key, &KeyPair::generate()?.serialize_pem())?;
    }
    let pair = KeyPair::from_pem(&fs::read_to_string(key)?)?;
    Ok(write_private(chain, &params.self_signed(&pair)?.pem())?)
}
