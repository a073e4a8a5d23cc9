//! What clang makes of the flags for each target.

use std::time::Duration;

use weftcl_codegen::Target;
use weftcl_host::cpu::Isa;

#[test]
fn aarch64_code_leaves_the_platforms_register_alone() {
    let loads = (0..40).map(|number| format!("%v{number} = load volatile i64, ptr %p\n"));
    let stores = (0..40).map(|number| format!("store volatile i64 %v{number}, ptr %p\n"));
    let text = format!("define void @f(ptr %p) {{\n{}ret void\n}}\n", String::from_iter(loads.chain(stores)));
    for isa in [Isa::Neon, Isa::Lse] {
        let line = format!("-x ir -S -O2 {} - -o -", Target::of(isa).clang_flags());
        let (clang, arguments) = (weftcl_host::toolchain::clang().unwrap(), Vec::from_iter(line.split(' ')));
        let output = clang.run(&arguments, text.as_bytes(), Duration::from_secs(60)).unwrap();
        let code = String::from_utf8(output.bytes).unwrap();
        assert!(code.contains("x17") && code.contains("x19") && !code.contains("x18"), "{code}");
    }
}
