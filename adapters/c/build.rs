//! Keeps the shared library loaded. PHP closes it after each request, while its threads, its fork
//! handlers and its shared handles must go on.

fn main() {
    let system = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    if ["linux", "freebsd"].contains(&system.as_str()) {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-soname,libtallymark_c.so");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
