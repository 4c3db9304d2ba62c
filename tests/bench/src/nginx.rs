//! The distribution's nginx as an origin, as a bare proxy, and as a proxy with ModSecurity.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use crate::server::Server;

const NGINX: &str = "/usr/sbin/nginx";
const CONNECTOR: &str = "/usr/lib/nginx/modules/ngx_http_modsecurity_module.so";

/// Such as `nginx/1.26.3`.
pub fn version() -> anyhow::Result<String> {
    let output = Command::new(NGINX).arg("-v").output().context("cannot run nginx")?;
    Ok(String::from_utf8_lossy(&output.stderr).trim().replace("nginx version: ", ""))
}

/// Answers every request with a short page.
pub fn origin() -> anyhow::Result<Server> {
    start("", "", "default_type text/html; return 200 '<p>Thank you.</p>';")
}

/// A proxy without a WAF.
pub fn bare(origin: SocketAddr) -> anyhow::Result<Server> {
    proxy(origin, "", "")
}

/// The same with a further listener, for HTTP/1.1 and HTTP/2 over TLS as Weir sets it up. `pem` is
/// the certificate and its key.
pub fn bare_with_tls(
    origin: SocketAddr,
    listener: SocketAddr,
    pem: &str,
) -> anyhow::Result<Server> {
    // nginx has read it by the time that it has started.
    let file = NamedTempFile::new()?;
    std::fs::write(&file, pem)?;
    let tls = format!(
        "listen {listener} ssl http2;
         ssl_protocols TLSv1.2 TLSv1.3;
         ssl_certificate \"{file}\";
         ssl_certificate_key \"{file}\";",
        file = file.path().display()
    );
    proxy(origin, "", &tls)
}

/// A proxy with Debian's ModSecurity connector.
pub fn modsecurity(origin: SocketAddr, rules: &Path) -> anyhow::Result<Server> {
    let package = "libnginx-mod-http-modsecurity";
    ensure!(Path::new(CONNECTOR).exists(), "{CONNECTOR} is missing: install {package}");
    let waf = format!("modsecurity on; modsecurity_rules_file \"{}\";", rules.display());
    proxy(origin, &format!("load_module {CONNECTOR};"), &waf)
}

fn proxy(origin: SocketAddr, main: &str, server: &str) -> anyhow::Result<Server> {
    let upstream =
        format!("upstream origin {{ server {origin}; keepalive 64; keepalive_requests 1000000; }}");
    let server = format!(
        "{server}
         location / {{
             proxy_pass http://origin;
             proxy_http_version 1.1;
             proxy_set_header Connection '';
             proxy_set_header Host $http_host;
             proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
             proxy_set_header X-Forwarded-Proto $scheme;
         }}"
    );
    start(main, &upstream, &server)
}

/// Starts nginx with these directives in its main context, in `http` and in its one `server`.
fn start(main: &str, http: &str, server: &str) -> anyhow::Result<Server> {
    Server::start(1, |address, folder| {
        let configuration = format!(
            "{main}
             daemon off;
             worker_processes 1;
             pid nginx.pid;
             error_log stderr warn;
             events {{}}
             http {{
                 access_log off;
                 keepalive_requests 1000000;
                 client_body_temp_path body;
                 proxy_temp_path proxy;
                 fastcgi_temp_path fastcgi;
                 scgi_temp_path scgi;
                 uwsgi_temp_path uwsgi;
                 {http}
                 server {{
                     listen {address};
                     {server}
                 }}
             }}"
        );
        std::fs::write(folder.join("nginx.conf"), configuration)?;
        let mut command = Command::new(NGINX);
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
        Ok(command)
    })
}
