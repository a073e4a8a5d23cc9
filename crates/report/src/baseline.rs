//! The file of findings that a project has accepted.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Summary;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct BaselineFile {
    version: u64,
    findings: Vec<Accepted>,
}

/// Only the fingerprint is compared. The rest tells a reader what it stands for, and is the same in each run.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
struct Accepted {
    check: String,
    rule: String,
    fingerprint: String,
    kernel: Option<String>,
    lines: Vec<String>,
    test: Option<String>,
}

impl BaselineFile {
    pub fn empty() -> BaselineFile {
        BaselineFile { version: VERSION, findings: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<BaselineFile, String> {
        let parse = || -> std::io::Result<BaselineFile> {
            Ok(serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
        };
        match parse().map_err(|problem| format!("cannot read the baseline {}: {problem}", path.display()))? {
            file @ BaselineFile { version: VERSION, .. } => Ok(file),
            BaselineFile { version, .. } => Err(format!(
                "the baseline {} has version {version}, and this WeftCL reads {VERSION}",
                path.display()
            )),
        }
    }

    pub fn fingerprints(&self) -> HashSet<String> {
        self.findings.iter().map(|it| it.fingerprint.clone()).collect()
    }

    /// The text of this file with a run's findings added.
    pub fn text_with(mut self, summary: &Summary) -> String {
        let known = self.fingerprints();
        let new = summary
            .findings
            .iter()
            .map(|merged| merged.example.clone())
            .filter(|it| !known.contains(&it.fingerprint));
        self.findings.extend(new.map(|it| Accepted {
            check: it.check,
            rule: it.rule,
            fingerprint: it.fingerprint,
            kernel: it.kernel,
            lines: it.kernel_lines.into_iter().filter_map(|place| place.text).collect(),
            test: it.test,
        }));
        self.findings.sort();
        crate::pretty(&self)
    }
}
