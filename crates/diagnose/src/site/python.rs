//! Python's stack, which is not on the machine's. It is read through the stable ABI of the CPython in this process.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use weftcl_host::os;

use super::{Position, StackFrame};

const MOST_FRAMES: usize = 100;
/// Beyond these folders, a stack is the test runner's.
const RUNNERS: [&str; 3] = ["/_pytest/", "/unittest/", "/pluggy/"];
/// These only pass calls on. Generated code has names such as `<pyopencl invoker>`.
const BINDINGS: [&str; 4] = ["/pyopencl/", "/pytools/", "<generated", "<pyopencl"];
const INSTALLED: [&str; 4] = ["-packages/", "/lib/python3", "/Lib/", "<frozen"];

type Object = *mut c_void;

macro_rules! python_api {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            fn load() -> Option<Api> {
                Some(Api {$($name: {
                    let address = os::python_symbol(concat!(stringify!($name), "\0"))?;
                    // SAFETY: since version 3.10, the stable ABI gives each of these names this type.
                    unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($parameter),*) -> $result>(address) }
                },)*})
            }
        }
    };
}

python_api! {
    Py_IsInitialized() -> c_int;
    Py_IncRef(Object) -> ();
    Py_DecRef(Object) -> ();
    PyGILState_GetThisThreadState() -> *mut c_void;
    PyGILState_Check() -> c_int;
    PyGILState_Ensure() -> c_int;
    PyGILState_Release(c_int) -> ();
    PyGC_Disable() -> c_int;
    PyGC_Enable() -> c_int;
    PyErr_Occurred() -> Object;
    PyErr_Clear() -> ();
    PyEval_GetFrame() -> Object;
    PyFrame_GetBack(Object) -> Object;
    PyFrame_GetCode(Object) -> Object;
    PyFrame_GetLineNumber(Object) -> c_int;
    PyObject_GetAttrString(Object, *const c_char) -> Object;
    PyUnicode_AsUTF8AndSize(Object, *mut isize) -> *const c_char;
}

fn api() -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    API.get_or_init(Api::load).as_ref()
}

pub fn is_loaded() -> bool {
    api().is_some()
}

/// pytest keeps the name in the environment, followed by the phase in brackets.
pub fn current_test() -> Option<String> {
    let value = std::env::var("PYTEST_CURRENT_TEST").ok()?;
    Some(value.rsplit_once(" (").map_or(&*value, |(name, _)| name).to_owned())
}

/// What Python was doing at a call.
pub struct Script {
    /// The function that called the binding, and the innermost and outermost ones of the user's own files.
    pub frames: Vec<StackFrame>,
    pub test: Option<String>,
}

impl Script {
    /// A thread that has given up Python's lock takes it again only if `may_wait`. A library that holds a lock of its
    /// own meanwhile could deadlock with another thread.
    pub fn here(may_wait: impl FnOnce() -> bool) -> Option<Script> {
        let api = api()?;
        // SAFETY: the first three may be called by any thread at any time. The rest is done under Python's lock.
        unsafe {
            let is_pythons =
                (api.Py_IsInitialized)() != 0 && !(api.PyGILState_GetThisThreadState)().is_null();
            if !is_pythons || (api.PyGILState_Check)() == 0 && !may_wait() {
                return is_pythons.then(|| Script { frames: Vec::new(), test: current_test() });
            }
            let lock = (api.PyGILState_Ensure)();
            // A collection would run finalisers, which call the driver.
            let collects = (api.PyGC_Disable)() != 0;
            let stack = if (api.PyErr_Occurred)().is_null() { api.stack() } else { Vec::new() };
            let test = current_test();
            if collects {
                (api.PyGC_Enable)();
            }
            (api.PyGILState_Release)(lock);
            Some(Script { frames: shown(stack), test })
        }
    }
}

fn is_in(folders: &[&str], frame: &StackFrame) -> bool {
    let file = frame.file.replace(std::path::MAIN_SEPARATOR, "/");
    folders.iter().any(|folder| file.contains(folder))
}

fn shown(stack: Vec<StackFrame>) -> Vec<StackFrame> {
    // By custom, a decorator's function has this name.
    let mut stack = stack.into_iter().filter(|frame| !is_in(&BINDINGS, frame) && frame.function != "wrapper");
    let caller = stack.next();
    let mut own = stack.filter(|frame| !is_in(&INSTALLED, frame));
    let (inner, mut outer) = (own.next(), Vec::from_iter(own));
    // A project's own hooks may stand between the runner and the test.
    outer.truncate(
        outer.iter().rposition(|it| it.function.starts_with("test")).map_or(usize::MAX, |test| test + 1),
    );
    [caller, inner, outer.pop()].into_iter().flatten().collect()
}

impl Api {
    /// # Safety
    /// The thread holds Python's lock, and has no exception set.
    unsafe fn stack(&self) -> Vec<StackFrame> {
        let mut stack = Vec::new();
        // SAFETY: the loop owns a reference to each frame and its code while it uses them.
        unsafe {
            let mut frame = (self.PyEval_GetFrame)();
            (self.Py_IncRef)(frame);
            while !frame.is_null() && stack.len() < MOST_FRAMES {
                let code = (self.PyFrame_GetCode)(frame);
                let position = Position::Line((self.PyFrame_GetLineNumber)(frame).max(0) as u32);
                let [function, file] = [c"co_name", c"co_filename"].map(|name| self.text_of(code, name));
                (self.Py_DecRef)(code);
                let found = StackFrame { function, file, position };
                if is_in(&RUNNERS, &found) {
                    break;
                }
                stack.push(found);
                let back = (self.PyFrame_GetBack)(frame);
                (self.Py_DecRef)(std::mem::replace(&mut frame, back));
            }
            (self.Py_DecRef)(frame);
            (self.PyErr_Clear)();
        }
        stack
    }

    /// # Safety
    /// As for `stack`, and the object is alive.
    unsafe fn text_of(&self, object: Object, attribute: &CStr) -> String {
        // SAFETY: the text belongs to the value, and is copied before that is released.
        unsafe {
            let value = (self.PyObject_GetAttrString)(object, attribute.as_ptr());
            let text =
                (!value.is_null()).then(|| (self.PyUnicode_AsUTF8AndSize)(value, std::ptr::null_mut()));
            let text = text
                .filter(|text| !text.is_null())
                .map(|text| CStr::from_ptr(text).to_string_lossy().into_owned());
            (self.Py_DecRef)(value);
            (self.PyErr_Clear)();
            text.unwrap_or_default()
        }
    }
}
