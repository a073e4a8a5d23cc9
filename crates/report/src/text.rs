//! A run's findings as a terminal shows them.

use std::collections::BTreeSet;
use std::fmt;

use crate::{Merged, Summary};

/// Of more tests or kernels with one cause, only the number is shown.
const SHOWN_NAMES: usize = 3;

pub fn counted(count: u64, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

/// A line that names those besides the example's, or nothing.
fn also(lead: &str, names: &BTreeSet<String>, example: Option<&String>) -> String {
    let others: Vec<_> = names.iter().filter(|&name| Some(name) != example).map(String::as_str).collect();
    match others.split_at(others.len().min(SHOWN_NAMES)) {
        ([], _) => String::new(),
        (shown, []) => format!("\n  also {lead} {}", shown.join(", ")),
        (shown, rest) => format!("\n  also {lead} {} and {} more", shown[0], shown.len() - 1 + rest.len()),
    }
}

impl fmt::Display for Merged {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Merged { example, count, tests, kernels, lines, .. } = self;
        // Programs that leave all to the system's exit have many leaks, and the call tells enough.
        if example.check == "leaks" && *count > 1 {
            let call = example.message.find('\n').map_or("", |end| &example.message[end..]);
            return write!(out, "{}, and {} more like it{call}", example.headline(), count - 1);
        }
        write!(out, "{example}")?;
        write!(out, "{}", also("in test", tests, example.test.as_ref()))?;
        write!(out, "{}{}", also("in kernel", kernels, example.kernel.as_ref()), also("at", lines, None))?;
        if *count > 1 {
            write!(out, "\n  seen {count} times")?;
        }
        if example.check == "stall" { write!(out, "\n  the process was stopped") } else { Ok(()) }
    }
}

impl Summary {
    /// The reports of the new findings, and the kinds of failed call.
    pub fn reports(&self) -> String {
        let findings = self.new_findings().map(|merged| format!("weftcl: {merged}\n"));
        let failures = self.tally.failures.iter().map(|calls| {
            let count = counted(calls.count, "call");
            format!("weftcl: {count} of {} failed with {}: {}\n", calls.function, calls.code, calls.message)
        });
        failures.chain(findings).collect()
    }

    /// The number of new findings, and of those in the baseline if there are any.
    pub fn verdict(&self) -> String {
        let new = self.new_findings().count();
        match self.findings.len() - new {
            0 => counted(new as u64, "finding"),
            known => format!("{}, {known} in the baseline", counted(new as u64, "new finding")),
        }
    }

    /// The line with which a checked run ends.
    pub fn last_line(&self) -> String {
        let launches = match self.tally.launches {
            0 => "but no kernel ran".into(),
            count => counted(count, "launch"),
        };
        format!("{}, {launches}, {}", self.verdict(), counted(self.tally.failed_calls(), "failed call"))
    }
}
