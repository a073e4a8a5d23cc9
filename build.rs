fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // Without this, the loader's `clFoo` would replace ours in the dispatch table and call itself forever.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
        // Threads keep running the library's code after a `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
        // Programs that link the driver directly find it by this name, wherever it is installed.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libweftcl.so");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
