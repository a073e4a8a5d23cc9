//! Tunes code for this CPU. `-mtune` does nothing to IR, where each function must name the CPU itself.

use once_cell::sync::OnceCell;
use weftcl_codegen::{ATTRIBUTE_GROUP, Target};
use weftcl_host::config::settings;
use weftcl_host::os::PerProcess;
use weftcl_host::toolchain::Tool;
use weftcl_host::toolchain::cache::{Key, user_cache};

/// Returns the last line of a module's text. It is generated separately, since a cache hit must start no process.
pub fn tuning(clang: &Tool, target: &Target) -> String {
    // After a fork, the thread that was asking clang is gone.
    static NAME: PerProcess<OnceCell<String>> = PerProcess::new(OnceCell::new);
    let name =
        target.is_tuned().then(|| NAME.get().get_or_try_init(|| cpu_name(clang, target).ok_or(())).ok());
    name.flatten().map_or(String::new(), |name| {
        format!("attributes {ATTRIBUTE_GROUP} = {{ \"tune-cpu\"=\"{name}\" }}\n")
    })
}

/// Only clang can tell which of the names that it knows fits best.
fn cpu_name(clang: &Tool, target: &Target) -> Option<String> {
    let model = weftcl_host::cpu::model().to_le_bytes();
    let key = Key::new([&b"cpu name"[..], clang.fingerprint.as_bytes(), &model]);
    if let Some(name) = user_cache().and_then(|cache| cache.get(key)) {
        return String::from_utf8(name).ok();
    }
    let line = format!("-### -x ir -c {} -mtune=native - -o -", target.clang_flags());
    let log = clang.run(&Vec::from_iter(line.split(' ')), &[], settings().compile_time).ok()?.log;
    let name = log.split_once("\"-tune-cpu\" \"")?.1.split('"').next()?;
    user_cache().inspect(|cache| cache.put(key, name.as_bytes()));
    Some(name.into())
}
