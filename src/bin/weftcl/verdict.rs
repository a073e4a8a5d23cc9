//! The line with which a checked run ends.

use std::path::Path;
use std::{fmt, io};

#[derive(Default)]
pub struct Verdict {
    pub findings: u64,
    launches: u64,
    failed_calls: u64,
    first_failure: Option<String>,
}

impl Verdict {
    /// Adds up what all the program's processes have written.
    pub fn read(findings: &str, tallies: &Path) -> io::Result<Verdict> {
        let findings = findings.lines().count() as u64;
        let mut paths = tallies.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        let mut verdict = Verdict { findings, ..Verdict::default() };
        for path in paths {
            let text = std::fs::read_to_string(path)?;
            let [launches, failed_calls, failure] = text.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            verdict.launches += launches.parse().unwrap_or(0);
            verdict.failed_calls += failed_calls.parse().unwrap_or(0);
            verdict.first_failure =
                verdict.first_failure.or((!failure.is_empty()).then(|| failure.to_owned()));
        }
        Ok(verdict)
    }

    /// Whether the checks may have had less to look at than the user thinks.
    pub fn is_doubtful(&self) -> bool {
        self.launches == 0 || self.failed_calls > 0
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let launches =
            if self.launches == 0 { "but no kernel ran".into() } else { counted(self.launches, "launch") };
        write!(
            out,
            "{}, {launches}, {}",
            counted(self.findings, "finding"),
            counted(self.failed_calls, "failed call")
        )?;
        self.first_failure.iter().try_for_each(|failure| write!(out, "; the first was {failure}"))
    }
}
