//! Findings as data. The driver writes them to a [journal], and `weftcl run` merges the journals of all processes into a
//! [`Summary`]. Text, JSON, SARIF, JUnit and baselines are views of that. `docs/ci.md` is their manual.

mod baseline;
pub mod coverage;
mod finding;
mod fingerprint;
pub mod journal;
mod junit;
mod sarif;
mod summary;
pub mod tally;
mod text;

use std::path::Path;

pub use self::baseline::BaselineFile;
pub use self::finding::{Finding, Place};
pub use self::fingerprint::{code_of, fingerprint};
pub use self::summary::{Merged, Summary};
pub use self::text::counted;

#[derive(Clone, Copy)]
pub enum ReportFormat {
    Json,
    Junit,
    Sarif,
}

impl ReportFormat {
    pub fn of(file: &Path) -> Result<ReportFormat, String> {
        let name = file.to_string_lossy().to_lowercase();
        let endings = [
            (".sarif", Self::Sarif),
            (".sarif.json", Self::Sarif),
            (".xml", Self::Junit),
            (".json", Self::Json),
        ];
        let found = endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format);
        found.ok_or_else(|| format!("the report {} must end in .sarif, .xml or .json", file.display()))
    }

    /// Files under `root` are named relative to it, where the format has a way to say so.
    pub fn write(self, summary: &Summary, root: &Path) -> String {
        match self {
            ReportFormat::Json => pretty(&serde_json::json!({
                "version": 1,
                "findings": summary.findings,
                "launches": summary.tally.launches,
                "failed_calls": summary.tally.failures,
            })),
            ReportFormat::Junit => junit::write(summary),
            ReportFormat::Sarif => pretty(&sarif::log(summary, root)),
        }
    }
}

fn pretty(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("all keys are strings") + "\n"
}

#[cfg(test)]
mod tests;
