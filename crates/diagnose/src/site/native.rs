//! The machine's stack. Only addresses are kept, and names are looked up for a report.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_host::os;
use weftcl_host::os::{LoadedLibrary, PerProcess};

use super::{Position, StackFrame, file_name};

/// The driver's own frames take up to 16 of these, and a test's function may be far out.
const MOST_FRAMES: usize = 64;
/// The call is often in a helper, so its callers are shown too.
const SHOWN_FUNCTIONS: usize = 3;
/// The usual bindings for C++ and Rust, which only pass calls on.
/// Without optimisation, those for Rust do so through closures of `core`.
const BINDINGS: [&str; 7] =
    ["cl::", "boost::compute::command_queue", "cl3::", "opencl3::", "ocl::", "ocl_core::", "core::"];
/// The modules of PyOpenCL, ctypes and cffi.
const PYTHON_BINDINGS: [&str; 4] = ["_cl.", "libffi", "_ctypes.", "_cffi_backend."];

pub struct NativeStack {
    /// Return addresses, the innermost first.
    addresses: Box<[usize]>,
    callers: OnceLock<Vec<StackFrame>>,
    is_from_python_binding: OnceLock<bool>,
    test: OnceLock<Option<String>>,
}

impl NativeStack {
    /// Identical stacks are shared.
    pub fn here() -> Arc<NativeStack> {
        type Known = FxHashMap<Box<[usize]>, Arc<NativeStack>>;
        static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new(Mutex::default);
        let mut addresses = Vec::with_capacity(MOST_FRAMES);
        backtrace::trace(|frame| {
            addresses.push(frame.ip().addr());
            addresses.len() < MOST_FRAMES
        });
        let mut known = KNOWN.get().lock();
        let stack = known.entry(addresses.into()).or_insert_with_key(|addresses| {
            Arc::new(NativeStack {
                addresses: addresses.clone(),
                callers: OnceLock::new(),
                is_from_python_binding: OnceLock::new(),
                test: OnceLock::new(),
            })
        });
        stack.clone()
    }

    /// The addresses outside the driver and the loader, with their modules.
    fn outside(&self) -> impl Iterator<Item = (usize, LoadedLibrary)> {
        let driver = os::own_module().map(|module| module.base);
        let is_own = move |(_, module): &(usize, LoadedLibrary)| Some(module.base) == driver;
        let frames = self.addresses.iter().filter_map(|&address| Some((address, os::module_at(address)?)));
        // In a callback, the driver's frames appear again further out.
        let callers = frames.skip_while(is_own).take_while(move |frame| !is_own(frame));
        callers.skip_while(|(_, module)| is_loader(module))
    }

    fn frames(&self) -> impl Iterator<Item = StackFrame> {
        self.outside().flat_map(|(address, module)| frames_at(address, &module))
    }

    /// The innermost few functions that are no binding.
    pub fn callers(&self) -> &[StackFrame] {
        self.callers.get_or_init(|| {
            let mut shown: Vec<_> = self
                .frames()
                .skip_while(is_binding)
                .take_while(|it| !is_rusts_own(it))
                .take(SHOWN_FUNCTIONS)
                .collect();
            shown.truncate(
                shown.iter().position(|it| it.function == "main").map_or(usize::MAX, |main| main + 1),
            );
            shown
        })
    }

    /// Such a module holds no lock of its own around a call.
    pub fn is_from_python_binding(&self) -> bool {
        *self.is_from_python_binding.get_or_init(|| {
            let caller = self.outside().next().map(|(_, module)| file_name(&module.path)).unwrap_or_default();
            PYTHON_BINDINGS.iter().any(|name| caller.starts_with(name))
        })
    }

    /// The test of GoogleTest or Boost.Test whose function is on the stack.
    pub fn test(&self) -> Option<String> {
        self.test.get_or_init(|| self.frames().find_map(|frame| test_of(&frame.function))).clone()
    }
}

fn test_of(function: &str) -> Option<String> {
    if let Some((class, _)) = function.split_once("::TestBody") {
        let class = class.split('<').next()?.rsplit("::").next()?;
        return Some(class.strip_suffix("_Test")?.replacen('_', ".", 1));
    }
    Some(function.strip_suffix("::test_method")?.replace("::", "/"))
}

fn is_rusts_own(frame: &StackFrame) -> bool {
    frame.file.starts_with("/rustc/")
}

fn is_binding(frame: &StackFrame) -> bool {
    // Rust's newer mangling writes a method as `<Type>::name`.
    is_rusts_own(frame)
        || BINDINGS.iter().any(|name| frame.function.trim_start_matches('<').starts_with(name))
}

fn is_loader(module: &LoadedLibrary) -> bool {
    file_name(&module.path).to_lowercase().trim_start_matches("lib").starts_with("opencl")
}

/// The functions at a return address. There are several where functions were inlined.
fn frames_at(address: usize, module: &LoadedLibrary) -> Vec<StackFrame> {
    // The byte before a return address belongs to the call.
    let (file, position) =
        (module.path.to_string_lossy().into_owned(), Position::Offset(address - 1 - module.base));
    let (mut frames, nameless) = (Vec::new(), StackFrame { function: String::new(), file, position });
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        let Some(name) = symbol.name() else { return };
        let name = format!("{name:#}").replace("(anonymous namespace)::", "");
        let mut frame =
            StackFrame { function: name.split('(').next().unwrap_or_default().into(), ..nameless.clone() };
        if let Some((file, line)) = symbol.filename().zip(symbol.lineno()) {
            (frame.file, frame.position) = (file.to_string_lossy().into_owned(), Position::Line(line));
        }
        frames.push(frame);
    });
    if frames.is_empty() { vec![nameless] } else { frames }
}

#[cfg(test)]
mod tests {
    use super::test_of;

    #[test]
    fn a_tests_function_gives_the_name_that_its_runner_uses() {
        assert_eq!(test_of("gpu::Scan_SumsUp_Test::TestBody").unwrap(), "Scan.SumsUp");
        assert_eq!(test_of("Scan_SumsUp_Test<std::byte>::TestBody").unwrap(), "Scan.SumsUp");
        assert_eq!(test_of("scan::sums_up::test_method").unwrap(), "scan/sums_up");
        assert_eq!(test_of("app::scan::{{closure}}"), None);
    }
}
