//! Looks at all that the driver needs of this machine.

use std::process::ExitCode;

use weftcl_builtins::Region;
use weftcl_device::{DeviceSettings, Executable, Launch, Outcome};
use weftcl_exec::{Argument, NdRange};
use weftcl_frontend::{Binary, BinaryKind};
use weftcl_host::config::{CacheFolder, Native, SETTINGS, settings};
use weftcl_host::os::vendors;
use weftcl_host::toolchain::cache::user_cache;
use weftcl_host::toolchain::{NO_CLANG, clang};
use weftcl_ir::VerifiedModule;

use crate::Result;

const SOURCE: &[u8] = b"kernel void k(global uint *p) { uint i = get_global_id(0); p[i] = p[i] * i + 1; }";

/// Fails if something that programs need is missing.
pub fn examine() -> Result<ExitCode> {
    let facts = [
        ("driver", crate::library().map(|path| path.display().to_string())),
        ("loader", loader()),
        ("vendors", Ok(registration())),
        ("compiler", compiler()),
        ("CPU", Ok(cpu())),
        ("kernels", kernels()),
        ("cache", Ok(cache())),
        ("settings", Ok(variables())),
    ];
    let line = |(topic, fact): &(&str, Result<String>)| {
        let text = fact.clone().unwrap_or_else(|problem| format!("MISSING: {problem}"));
        format!("{topic:<10}{}\n", text.trim_end().replace('\n', "\n          "))
    };
    crate::print(&facts.iter().map(line).collect::<String>())?;
    Ok(if facts.iter().all(|(_, fact)| fact.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn loader() -> Result<String> {
    vendors::loader().map(|path| path.display().to_string()).map_err(|problem| problem.to_string())
}

fn registration() -> String {
    let (place, libraries) = vendors::registered();
    match libraries.iter().find(|library| {
        library.rsplit(std::path::is_separator).next().is_some_and(|it| it.contains("weftcl"))
    }) {
        Some(library) => format!("{place} names {library}"),
        None => format!("{place} does not name this driver, so only `weftcl run` finds it"),
    }
}

fn compiler() -> Result<String> {
    let clang = clang().ok_or(NO_CLANG)?.path.display();
    crate::dump::compile(SOURCE, "").map_err(|log| format!("a compiler that works; {clang} gave:\n{log}"))?;
    Ok(clang.to_string())
}

fn kernels() -> Result<String> {
    let unit = crate::dump::compile(SOURCE, "").map_err(|_| "none can be built")?;
    let binary = Binary { kind: BinaryKind::Executable, units: vec![unit] };
    let module = binary.link().map_err(|problem| problem.to_string())?;
    try_kernel(module.clone(), Native::Off)
        .map_err(|problem| format!("an interpreter that works: {problem}"))?;
    try_kernel(module, Native::Always).map_err(|problem| format!("native code that works: {problem}"))?;
    Ok("one ran in the interpreter and as native code".into())
}

fn try_kernel(module: VerifiedModule, native: Native) -> Result<()> {
    const ITEMS: usize = 64;
    let settings = DeviceSettings { native, ..DeviceSettings::default() };
    let executable = Executable::with_settings(module, settings).map_err(|problem| problem.0)?;
    let mut cells: [u32; ITEMS] = std::array::from_fn(|index| index as u32);
    // SAFETY: the array is left alone until the launch has run.
    let region = unsafe { Region::new(cells.as_mut_ptr().cast(), size_of_val(&cells), true) };
    let range = NdRange { dimensions: 1, offset: [0; 3], global: [ITEMS, 1, 1], local: [ITEMS, 1, 1] };
    let arguments = [Argument::pointer_to(region)];
    let launch = Launch::new(executable.kernels()[0].clone(), arguments.into(), None, range)
        .map_err(|problem| problem.0)?;
    launch.run(0..launch.unit_count(), &Outcome::default()).map_err(|problem| problem.0)?;
    if native == Native::Always && !launch.is_native() {
        return Err("clang made none. `WEFTCL_LOG=perf weftcl doctor` tells why".into());
    }
    match (0..).zip(cells).find(|&(index, cell)| cell != index * index + 1) {
        Some((index, cell)) => Err(format!("work-item {index} gave {cell}")),
        None => Ok(()),
    }
}

fn cpu() -> String {
    let usable = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {usable} usable, with {}", std::env::consts::ARCH, weftcl_host::config::isa().name())
}

fn cache() -> String {
    match (&settings().cache, user_cache()) {
        (CacheFolder::Off, _) => "off".into(),
        (_, None) => "not used: its folder cannot be made, or another user may write to it".into(),
        (_, Some(cache)) => {
            format!("{}, up to {} MiB", cache.folder().display(), settings().cache_bytes >> 20)
        }
    }
}

fn variables() -> String {
    let line = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok().filter(|name| name.starts_with("WEFTCL_"))?;
        let remark =
            if SETTINGS.iter().any(|(known, _)| *known == name) { "" } else { " (there is no such setting)" };
        Some(format!("{name}={}{remark}\n", value.display()))
    };
    let lines: String = std::env::vars_os().filter_map(line).collect();
    if lines.is_empty() { "all at their defaults".into() } else { lines }
}
