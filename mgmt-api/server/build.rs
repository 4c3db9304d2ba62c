//! Has a new build of the console built into the crate.

fn main() {
    println!("cargo::rerun-if-changed=../../ui/dist");
}
