//! Compiles the C++ shim against the distribution's libmodsecurity.

fn main() {
    const SOURCES: [&str; 3] = ["src/shim.cc", "src/shim/assist.cc", "src/shim/collection.cc"];
    for file in SOURCES.iter().chain(&["src/shim.h"]) {
        println!("cargo::rerun-if-changed={file}");
    }
    // The shim depends on the layout of the library's classes, which changes between releases.
    println!("cargo::rerun-if-changed=/usr/include/modsecurity");
    // Always optimised: the library ends up calling our copies of its inline functions.
    cc::Build::new()
        .opt_level(2)
        .cpp(true)
        .std("c++17")
        .files(SOURCES)
        .compile("weir_modsecurity_shim");
    println!("cargo::rustc-link-lib=modsecurity");
}
