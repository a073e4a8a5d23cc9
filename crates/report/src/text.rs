//! A run's findings as a terminal shows them.

use std::collections::BTreeSet;
use std::fmt;

use crate::{Merged, Summary};

/// Of more tests or kernels with one cause, only the number is shown.
const SHOWN_NAMES: usize = 3;
const SCREEN_LINES: usize = 50;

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

impl Merged {
    /// Two lines, which still lead to a line and a test.
    fn brief(&self) -> String {
        let example = &self.example;
        let lines = if example.kernel_lines.is_empty() { &example.host_lines } else { &example.kernel_lines };
        let places = lines.iter().take(2).map(|place| format!("at {}:{}", place.file, place.line));
        let tests = example.test.iter().map(|test| match self.tests.len() {
            1 => format!("in test {test}"),
            count => format!("in test {test} and {} more", count - 1),
        });
        let whereabouts = Vec::from_iter(places.chain(tests)).join(", ").replace(char::is_control, " ");
        format!("{}\n  {whereabouts}", example.headline()).trim_end().into()
    }
}

impl Summary {
    /// The kinds of failed call, and the reports of the new findings. If those are longer than a screen, only the first of
    /// each rule is whole, unless `is_full`.
    pub fn reports(&self, is_full: bool) -> String {
        let whole = Vec::from_iter(self.new_findings().map(|merged| (merged, merged.to_string())));
        let is_long =
            !is_full && whole.iter().map(|(_, text)| text.lines().count()).sum::<usize>() > SCREEN_LINES;
        let (mut findings, mut rules, mut shortened) = (Vec::new(), BTreeSet::new(), 0);
        for (merged, mut text) in whole {
            if is_long
                && !rules.insert((&merged.example.check, &merged.example.rule))
                && text.lines().count() > 3
            {
                (text, shortened) = (merged.brief(), shortened + 1);
            }
            findings.push(format!("weftcl: {text}\n"));
        }
        if shortened > 0 {
            findings.push(format!(
                "weftcl: {} shortened; --full or --report has all\n",
                counted(shortened, "report")
            ));
        }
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
