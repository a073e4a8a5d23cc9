//! Where in the application a call was made. Only addresses are kept, and names are looked up for a report.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_host::os;
use weftcl_host::os::{LoadedLibrary, PerProcess};
use weftcl_runtime::observer::Record;

/// The driver's own frames take up to half of these.
const MOST_FRAMES: usize = 32;
/// The call is often in a helper, so its callers are shown too.
const SHOWN_FUNCTIONS: usize = 3;
/// The usual bindings for C++ and Rust, which only pass calls on.
/// Without optimisation, those for Rust do so through closures of `core`.
const BINDINGS: [&str; 7] =
    ["cl::", "boost::compute::command_queue", "cl3::", "opencl3::", "ocl::", "ocl_core::", "core::"];

pub struct CallSite {
    /// Return addresses, the innermost first.
    frames: Box<[usize]>,
    text: OnceLock<String>,
}

impl CallSite {
    /// Captures the current stack. Identical stacks share one `CallSite`.
    pub fn here() -> Arc<CallSite> {
        type Known = FxHashMap<Box<[usize]>, Arc<CallSite>>;
        static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new(Mutex::default);
        let mut frames = Vec::with_capacity(MOST_FRAMES);
        backtrace::trace(|frame| {
            frames.push(frame.ip().addr());
            frames.len() < MOST_FRAMES
        });
        let mut known = KNOWN.get().lock();
        let site = known.entry(frames.into());
        site.or_insert_with_key(|frames| Arc::new(CallSite { frames: frames.clone(), text: OnceLock::new() }))
            .clone()
    }

    pub fn of(record: &Record) -> Arc<CallSite> {
        record.clone().downcast().expect("all sites are made here")
    }

    /// Returns a text such as `upload (io.c:12), from main (main.c:40)`.
    pub fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let driver = os::own_module().map(|module| module.base);
            let is_own = |(_, module): &(usize, LoadedLibrary)| Some(module.base) == driver;
            let frames = self.frames.iter().filter_map(|&address| Some((address, os::module_at(address)?)));
            // In a callback, the driver's frames appear again further out.
            let callers = frames.skip_while(is_own).take_while(|frame| !is_own(frame));
            let functions = callers
                .skip_while(|(_, module)| is_loader(module))
                .flat_map(|(address, module)| functions_at(address, &module));
            let mut shown = Vec::new();
            for function in functions.skip_while(|it| is_binding(it)).take(SHOWN_FUNCTIONS) {
                let is_last = function.starts_with("main (");
                shown.push(function.replace(char::is_control, " "));
                if is_last {
                    break;
                }
            }
            shown.join(", from ")
        })
    }

    /// Returns the site as an indented `at` line for a report, or nothing if it is unknown.
    pub fn line(&self) -> String {
        if self.text().is_empty() { String::new() } else { format!("\n    at {}", self.text()) }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_binding(function: &str) -> bool {
    // Rust's newer mangling writes a method as `<Type>::name`.
    BINDINGS.iter().any(|name| function.trim_start_matches('<').starts_with(name))
}

fn is_loader(module: &LoadedLibrary) -> bool {
    file_name(&module.path).to_lowercase().trim_start_matches("lib").starts_with("opencl")
}

/// Names the functions at a return address. There are several where functions were inlined.
fn functions_at(address: usize, module: &LoadedLibrary) -> Vec<String> {
    // The byte before a return address belongs to the call.
    let (mut functions, place) =
        (Vec::new(), format!("{}+{:#x}", file_name(&module.path), address - 1 - module.base));
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        let line =
            symbol.filename().zip(symbol.lineno()).map(|(file, line)| format!("{}:{line}", file_name(file)));
        functions.extend(symbol.name().map(|name| {
            let name = format!("{name:#}").replace("(anonymous namespace)::", "");
            format!("{} ({})", name.split('(').next().unwrap_or_default(), line.as_ref().unwrap_or(&place))
        }));
    });
    if functions.is_empty() { vec![place] } else { functions }
}
