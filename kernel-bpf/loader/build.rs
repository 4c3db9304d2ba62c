//! Compiles the XDP program, which the library embeds.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    for file in ["xdp.bpf.c", "filter.h", "tables.h"] {
        println!("cargo::rerun-if-changed=../{file}");
    }
    let object = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("xdp.bpf.o");
    let status = Command::new("clang")
        .args(["-target", "bpf", "-mcpu=v3", "-O2", "-g", "-I/usr/include/x86_64-linux-gnu"])
        .args(["-Wall", "-Wextra", "-Wno-unused-parameter", "-c", "../xdp.bpf.c", "-o"])
        .arg(object)
        .status()
        .expect("cannot run clang, which `make` installs");
    assert!(status.success(), "the XDP program does not compile");
}
