//! The record of one mistake.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    /// Which of the check's mistakes it is, such as `barrier`.
    pub rule: String,
    /// The same for all findings with one cause, in every run.
    pub fingerprint: String,
    /// The test that made the call.
    pub test: Option<String>,
    pub kernel: Option<String>,
    /// The report. Its first line can stand alone.
    pub message: String,
    pub kernel_lines: Vec<Place>,
    /// The call behind it, the innermost function first.
    pub host_lines: Vec<Place>,
}

/// A line of source.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// `<stdin>` stands for the source that the program was made from.
    pub file: String,
    pub line: u32,
    /// The line itself, if it is known.
    pub text: Option<String>,
}

impl Finding {
    pub fn headline(&self) -> String {
        format!("{}: {}", self.check, self.message.lines().next().unwrap_or_default())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.check, self.message)?;
        self.test.iter().try_for_each(|test| write!(out, "\n  in test {test}"))
    }
}
