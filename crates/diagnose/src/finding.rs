//! Turns what the checks see into [`Finding`]s, and sends those to a journal or to standard error.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{LazyLock, Weak};

use rustc_hash::FxHashSet;
use weftcl_exec::Fault;
use weftcl_host::config::{Baseline, Check, settings, warn};
use weftcl_host::{demangled, os};
use weftcl_report::journal::{Entry, Journal};
use weftcl_report::{BaselineFile, Finding, Place, code_of, fingerprint};
use weftcl_runtime::Context;

use super::operation::Operation;
use super::site::CallSite;

/// What a check knows of a finding before it has put it into words.
pub struct Mistake<'a> {
    pub check: Check,
    pub rule: &'static str,
    /// Standard error and the context's callback hear once of each key.
    pub key: String,
    /// What the fingerprint is made of. Baselines depend on it.
    pub marks: Vec<String>,
    pub site: &'a CallSite,
    pub context: Weak<Context>,
    pub fault: Option<&'a Fault>,
}

impl<'a> Mistake<'a> {
    /// A mistake of the host, whose cause is the function that made the call.
    pub fn at(check: Check, rule: &'static str, site: &'a CallSite, context: &Weak<Context>) -> Mistake<'a> {
        let (key, marks) = (site.text().to_owned(), vec![site.function()]);
        Mistake { check, rule, key, marks, site, context: context.clone(), fault: None }
    }

    pub fn of(check: Check, rule: &'static str, operation: &'a Operation) -> Mistake<'a> {
        Mistake::at(check, rule, &operation.site, &operation.context)
    }

    /// A mistake of a kernel, whose cause is the text of its lines, whichever kernel they are part of.
    pub fn in_kernel(check: Check, fault: &'a Fault, launch: &'a Operation) -> Mistake<'a> {
        let texts = fault.lines.iter().filter_map(|line| line.text.as_ref()).chain(&fault.line_before);
        let mut marks: Vec<_> = texts.map(|text| code_of(text, &fault.kernel)).collect();
        if marks.is_empty() {
            marks.push(demangled(&fault.kernel));
        }
        // Of two unwritten values from one line, their addresses decide which is named.
        marks.extend((check != Check::Uninit).then(|| fault.object.clone()));
        let (key, rule) = (format!("{:?}", fault.source), fault.source.kind.name());
        Mistake {
            check,
            rule,
            key,
            marks,
            site: &launch.site,
            context: launch.context.clone(),
            fault: Some(fault),
        }
    }

    fn fingerprint(&self) -> String {
        fingerprint(self.check.name(), self.rule, &self.marks)
    }

    /// Whether the user has silenced it, or accepted it in a baseline.
    pub fn is_excused(&self) -> bool {
        settings().ignored.covers_all(self.check) || is_known(&self.fingerprint())
    }

    fn finding(&self, message: String) -> Finding {
        let lines = self.fault.iter().flat_map(|fault| &fault.lines);
        Finding {
            check: self.check.name().into(),
            rule: self.rule.into(),
            fingerprint: self.fingerprint(),
            test: self.site.test(),
            kernel: self.fault.map(|fault| demangled(&fault.kernel)),
            message,
            kernel_lines: lines
                .map(|it| Place { file: it.file.clone(), line: it.line, text: it.text.clone() })
                .collect(),
            host_lines: self.site.places(),
        }
    }
}

fn is_known(fingerprint: &str) -> bool {
    static KNOWN: LazyLock<HashSet<String>> = LazyLock::new(|| match &settings().baseline {
        Baseline::File(path) => BaselineFile::read(path)
            .map(|it| it.fingerprints())
            .inspect_err(|problem| warn(format_args!("{problem}")))
            .unwrap_or_default(),
        _ => HashSet::new(),
    });
    settings().baseline == Baseline::Everything || KNOWN.contains(fingerprint)
}

#[derive(Default)]
pub struct Findings {
    announced: FxHashSet<(Check, &'static str, String)>,
    journal: Option<Journal>,
}

impl Findings {
    pub fn report(&mut self, mistake: Mistake<'_>, describe: impl FnOnce() -> String) {
        let finding = std::cell::LazyCell::new(|| mistake.finding(describe()));
        let is_in_journal = self.add_to_journal(&mistake, 1, || finding.message.clone());
        if !mistake.is_excused() && self.announced.insert((mistake.check, mistake.rule, mistake.key.clone()))
        {
            let report = finding.to_string();
            announce(&report, is_in_journal);
            mistake.context.upgrade().inspect(|context| context.report_later(report));
        }
    }

    /// Returns whether there is a journal, and it could be written.
    pub fn add_to_journal(
        &mut self,
        mistake: &Mistake<'_>,
        count: u64,
        describe: impl FnOnce() -> String,
    ) -> bool {
        let Some(folder) = &settings().journal else { return false };
        if settings().ignored.covers_all(mistake.check) {
            return true;
        }
        let (fingerprint, test) = (mistake.fingerprint(), mistake.site.test().unwrap_or_default());
        let entry = || Entry {
            count,
            is_known: is_known(&fingerprint),
            finding: mistake.finding(describe()),
            commands: os::command_lines(),
        };
        let journal = self.journal.get_or_insert_with(|| Journal::new(folder));
        journal.add(&[&fingerprint, &test, &mistake.key], count, entry).is_ok()
    }
}

/// Adds a line to the file of findings. Unless a journal has the report, it also goes to standard error.
pub fn announce(report: &str, is_in_journal: bool) {
    if !is_in_journal {
        warn(format_args!("{report}"));
    }
    if let Some(path) = &settings().findings {
        let line = format!("{}\n", report.lines().next().unwrap_or_default());
        let file = std::fs::File::options().create(true).append(true).open(path);
        if let Err(problem) =
            file.and_then(|mut file| os::without_signals(|| file.write_all(line.as_bytes())))
        {
            warn(format_args!("cannot add the finding to {}: {problem}", path.display()));
        }
    }
}
