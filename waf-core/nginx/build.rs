//! Compiles the module's C half against the headers of the distribution's nginx.

use std::env;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: [&str; 11] = [
    "answer.c",
    "grpc.c",
    "handover.c",
    "http2.c",
    "linger.c",
    "module.c",
    "offence.c",
    "request.c",
    "response.c",
    "spool.c",
    "timer.c",
];
const INCLUDES: [&str; 7] =
    ["core", "event", "event/modules", "event/quic", "os/unix", "http", "http/modules"];

fn main() -> Result<(), Box<dyn Error>> {
    let nginx = PathBuf::from(env::var_os("NGINX_SRC").unwrap_or("/usr/share/nginx/src".into()));
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=NGINX_SRC");
    println!("cargo::rerun-if-changed=module");
    println!("cargo::rerun-if-changed={}", nginx.display());

    cc::Build::new()
        .files(SOURCES.map(|source| Path::new("module").join(source)))
        .includes(INCLUDES.map(|folder| nginx.join("src").join(folder)))
        .include(nginx.join("src/http/v2"))
        .include(nginx.join("src/http/v3"))
        .include(configure(&nginx, &out)?)
        .flag("-Wno-unused-parameter")
        .flag("-fstack-protector-strong")
        // `exports.rs` names the archive, so that the `faulty` example links it too.
        .cargo_metadata(false)
        .try_compile("weir_module")?;
    println!("cargo::rustc-link-search=native={}", out.display());
    // nginx unloads a module with the configuration that named it. Thread-local destructors and
    // the exit handlers of the C++ libraries would then point into unmapped code.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    Ok(())
}

/// Generates the headers that fix the layout of nginx's structures, with the options that the
/// distribution built it with. Returns their folder.
fn configure(nginx: &Path, out: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let read = |name| {
        let path = nginx.join(name);
        fs::read(&path).map_err(|error| format!("{}: {error}; install nginx-dev", path.display()))
    };
    let inputs = [read("conf_flags")?, read("src/core/nginx.h")?].concat();
    let (tree, stamp) = (out.join("nginx"), out.join("configured-from"));
    if fs::read(&stamp).is_ok_and(|earlier| earlier == inputs) {
        return Ok(tree.join("objs"));
    }

    let script = r#"rm -rf "$2" && cp -R "$1" "$2" && cd "$2" &&
        . ./conf_flags && ./configure "${NGX_CONF_FLAGS[@]}""#;
    let run = Command::new("bash").args(["-c", script, "bash"]).arg(nginx).arg(&tree).output()?;
    if !run.status.success() {
        eprintln!("{}", String::from_utf8_lossy(&[run.stdout, run.stderr].concat()));
        return Err("nginx's configure script failed".into());
    }
    fs::write(stamp, inputs)?;
    Ok(tree.join("objs"))
}
