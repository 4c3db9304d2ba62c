//! Compiles the C++ shim against the distribution's libmodsecurity.

fn main() {
    println!("cargo::rerun-if-changed=src/shim.cc");
    // The shim depends on the layout of the library's classes, which changes between releases.
    println!("cargo::rerun-if-changed=/usr/include/modsecurity");
    // Always optimised: the library ends up calling our copies of its inline functions.
    cc::Build::new()
        .opt_level(2)
        .cpp(true)
        .std("c++17")
        .file("src/shim.cc")
        .compile("weir_modsecurity_shim");
    println!("cargo::rustc-link-lib=modsecurity");
}
