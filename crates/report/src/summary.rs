//! What a whole run has found, with one record for each cause.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::Finding;
use crate::journal::Entry;
use crate::tally::Tally;

#[derive(Default)]
pub struct Summary {
    pub findings: Vec<Merged>,
    pub tally: Tally,
}

/// The findings with one fingerprint.
#[derive(Serialize)]
pub struct Merged {
    /// One of them, which does not depend on the order in which tests ran.
    #[serde(flatten)]
    pub example: Finding,
    /// How many commands, calls or leaked objects had it.
    pub count: u64,
    /// The baseline has it.
    pub is_known: bool,
    pub tests: BTreeSet<String>,
    pub kernels: BTreeSet<String>,
    /// The other lines, as `FILE:LINE`, at which the example's kernel has it.
    #[serde(skip)]
    pub(crate) lines: BTreeSet<String>,
}

impl Summary {
    pub fn new(mut entries: Vec<Entry>, tally: Tally) -> Summary {
        entries.sort_by(|a, b| a.finding.cmp(&b.finding));
        let mut causes = BTreeMap::<String, Merged>::new();
        for Entry { count, is_known, finding, .. } in entries {
            let merged = causes.entry(finding.fingerprint.clone()).or_insert_with(|| Merged {
                example: finding.clone(),
                count: 0,
                is_known,
                tests: BTreeSet::new(),
                kernels: BTreeSet::new(),
                lines: BTreeSet::new(),
            });
            merged.count += count;
            merged.is_known &= is_known;
            if (&finding.kernel, &finding.test) == (&merged.example.kernel, &merged.example.test) {
                let others =
                    finding.kernel_lines.iter().filter(|it| !merged.example.kernel_lines.contains(it));
                merged.lines.extend(others.map(|place| format!("{}:{}", place.file, place.line)));
            }
            merged.tests.extend(finding.test);
            merged.kernels.extend(finding.kernel);
        }
        let mut findings: Vec<_> = causes.into_values().collect();
        // Leaks matter least, and the end of a log is what a reader sees first.
        findings
            .sort_by_key(|it| (it.example.check != "leaks", it.example.test.clone(), it.example.headline()));
        Summary { findings, tally }
    }

    /// Those that fail the run.
    pub fn new_findings(&self) -> impl Iterator<Item = &Merged> {
        self.findings.iter().filter(|merged| !merged.is_known)
    }

    /// Whether the checks may have had less to look at than the user thinks.
    pub fn is_doubtful(&self) -> bool {
        self.tally.launches == 0 || !self.tally.failures.is_empty()
    }
}
