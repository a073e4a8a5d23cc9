//! Where in the application a call was made, and by which test.

mod native;
mod python;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use weftcl_exec::printable;
use weftcl_report::Place;
use weftcl_runtime::observer::Record;

use self::native::NativeStack;
use self::python::Script;

pub struct CallSite {
    native: Arc<NativeStack>,
    script: Option<Script>,
    text: OnceLock<String>,
}

/// A function on the stack.
#[derive(Clone)]
struct StackFrame {
    /// Empty if the module has no symbols.
    function: String,
    /// The source file, or else the module.
    file: String,
    position: Position,
}

#[derive(Clone, Copy)]
enum Position {
    Line(u32),
    Offset(usize),
}

impl CallSite {
    /// Captures the current stack. It may wait for Python's lock, so the caller must hold none of the driver's.
    pub fn here() -> Arc<CallSite> {
        CallSite::capture(true)
    }

    /// The same for a caller that holds a lock. Python's frames are seen only if this thread has Python's lock already.
    pub fn here_under_lock() -> Arc<CallSite> {
        CallSite::capture(false)
    }

    fn capture(may_wait: bool) -> Arc<CallSite> {
        let native = NativeStack::here();
        let script = Script::here(|| may_wait && native.is_from_python_binding());
        Arc::new(CallSite { native, script, text: OnceLock::new() })
    }

    pub fn of(record: &Record) -> Arc<CallSite> {
        record.clone().downcast().expect("all sites are made here")
    }

    /// The frames that a report shows, the innermost first.
    fn frames(&self) -> Vec<&StackFrame> {
        match self.script.as_ref().filter(|script| !script.frames.is_empty()) {
            Some(script) if self.native.is_from_python_binding() => script.frames.iter().collect(),
            Some(script) => self.native.callers().iter().take(1).chain(&script.frames).collect(),
            None => self.native.callers().iter().collect(),
        }
    }

    /// Returns a text such as `upload (io.c:12), from main (main.c:40)`.
    pub fn text(&self) -> &str {
        self.text
            .get_or_init(|| Vec::from_iter(self.frames().into_iter().map(StackFrame::text)).join(", from "))
    }

    /// Returns the site as an indented `at` line for a report, or nothing if it is unknown.
    pub fn line(&self) -> String {
        if self.text().is_empty() { String::new() } else { format!("\n    at {}", self.text()) }
    }

    pub fn places(&self) -> Vec<Place> {
        let place = |frame: &StackFrame| match frame.position {
            Position::Line(line) => Some(Place { file: frame.file.clone(), line, text: None }),
            Position::Offset(_) => None,
        };
        self.frames().into_iter().filter_map(place).collect()
    }

    /// The function that made the call. If it has no name, its module.
    pub fn function(&self) -> String {
        let Some(frame) = self.frames().first().copied() else { return String::new() };
        if frame.function.is_empty() { file_name(&frame.file) } else { frame.short_name() }
    }

    pub fn test(&self) -> Option<String> {
        // What a test runner has told this process. Read later, the environment might be changing.
        static INHERITED: OnceLock<Option<String>> = OnceLock::new();
        let inherited = || {
            let nextest = || std::env::var("NEXTEST_TEST_NAME").ok();
            INHERITED
                .get_or_init(|| python::current_test().filter(|_| !python::is_loaded()).or_else(nextest))
                .clone()
        };
        let test = self.script.as_ref().and_then(|script| script.test.clone());
        test.or_else(inherited).or_else(|| self.native.test()).map(|name| printable(&name))
    }
}

impl StackFrame {
    /// The function's name without the arguments of templates, which can fill a screen.
    fn short_name(&self) -> String {
        let mut depth = 0;
        let is_outside = |letter: &char| {
            depth += i32::from(*letter == '<') - i32::from(*letter == '>');
            depth == 0 && *letter != '>'
        };
        let plain: String = self.function.chars().filter(is_outside).collect();
        // The name of a template's instance starts with its result's type.
        plain.split_whitespace().last().unwrap_or(&self.function).trim_start_matches("::").to_owned()
    }

    fn text(&self) -> String {
        let place = match self.position {
            Position::Line(line) => format!("{}:{line}", file_name(&self.file)),
            Position::Offset(offset) => format!("{}+{offset:#x}", file_name(&self.file)),
        };
        let text = if self.function.is_empty() { place } else { format!("{} ({place})", self.short_name()) };
        text.replace(char::is_control, " ")
    }
}

fn file_name(path: impl AsRef<Path>) -> String {
    path.as_ref().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_leaves_out_the_arguments_of_templates() {
        let text = |name: &str| {
            StackFrame { function: name.into(), file: "/a/b".into(), position: Position::Line(1) }.text()
        };
        assert_eq!(text("unsigned long gpu::sort<it<int>, less<int> >"), "gpu::sort (b:1)");
        assert_eq!(text("<module>"), "<module> (b:1)");
    }
}
