//! The file of findings that a project has accepted.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Summary;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct BaselineFile {
    version: u64,
    findings: Vec<Accepted>,
}

/// Only the fingerprint is compared. The rest tells a reader what it stands for, and is the same in each run.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Accepted {
    check: String,
    rule: String,
    fingerprint: String,
    kernel: Option<String>,
    lines: Vec<String>,
    test: Option<String>,
}

/// Gives the fingerprints in a file.
pub fn read(path: &Path) -> Result<HashSet<String>, String> {
    let parse = || -> std::io::Result<BaselineFile> {
        Ok(serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
    };
    match parse().map_err(|problem| format!("cannot read the baseline {}: {problem}", path.display()))? {
        BaselineFile { version: VERSION, findings } => {
            Ok(findings.into_iter().map(|it| it.fingerprint).collect())
        }
        BaselineFile { version, .. } => Err(format!(
            "the baseline {} has version {version}, and this WeftCL reads {VERSION}",
            path.display()
        )),
    }
}

pub fn write(summary: &Summary) -> String {
    let mut findings: Vec<_> = summary.findings.iter().map(|merged| merged.example.clone()).collect();
    findings.sort();
    let findings = findings.into_iter().map(|it| Accepted {
        check: it.check,
        rule: it.rule,
        fingerprint: it.fingerprint,
        kernel: it.kernel,
        lines: it.kernel_lines.into_iter().filter_map(|place| place.text).collect(),
        test: it.test,
    });
    crate::pretty(&BaselineFile { version: VERSION, findings: findings.collect() })
}
