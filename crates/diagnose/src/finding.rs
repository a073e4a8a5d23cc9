//! Where the checks' reports go.

use std::io::Write;
use std::sync::Weak;

use rustc_hash::FxHashSet;
use weftcl_host::config::{Check, settings, warn};
use weftcl_runtime::Context;

use super::operation::Operation;

#[derive(Default)]
pub struct Findings {
    seen: FxHashSet<(Check, String)>,
}

impl Findings {
    /// `key` is the same for the repeats of a mistake.
    pub fn report_once(
        &mut self,
        check: Check,
        key: String,
        operation: &Operation,
        describe: impl FnOnce() -> String,
    ) {
        self.report_to(&operation.context, check, key, describe);
    }

    /// The same for a mistake that belongs to no command.
    pub fn report_to(
        &mut self,
        context: &Weak<Context>,
        check: Check,
        key: String,
        describe: impl FnOnce() -> String,
    ) {
        if self.seen.insert((check, key)) {
            let text = publish(check, &describe());
            context.upgrade().inspect(|context| context.report_later(text));
        }
    }
}

/// Writes to standard error and the file of findings. Gives the whole report.
pub fn publish(check: Check, text: &str) -> String {
    let report = format!("{}: {text}", check.name());
    warn(format_args!("{report}"));
    if let Some(path) = &settings().findings {
        let line = format!("{}\n", report.lines().next().unwrap_or_default());
        let file = std::fs::File::options().create(true).append(true).open(path);
        if let Err(problem) =
            file.and_then(|mut file| weftcl_host::os::without_signals(|| file.write_all(line.as_bytes())))
        {
            warn(format_args!("cannot add the finding to {}: {problem}", path.display()));
        }
    }
    report
}
