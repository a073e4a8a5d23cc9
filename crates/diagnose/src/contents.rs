//! Tells the check for unwritten values what commands other than launches write.

use super::finding::{Findings, Mistake};
use super::operation::Operation;
use std::ops::Range;
use weftcl_checks::written;
use weftcl_host::config::Check;
use weftcl_host::config::settings;
use weftcl_runtime::observer::Storage;
use weftcl_runtime::{Action, Command, DeclaredAccess};

use super::objects::Objects;

/// Marks what a command writes. The host's writes through a map are invisible, so all of a map for writing counts.
pub fn follow(command: &Command, objects: &Objects) {
    let Action::Declared(declared) = command.action() else { return };
    let is_mapped = |touch: &DeclaredAccess| {
        let object = touch.bytes.hull().and_then(|hull| objects.at(hull.start));
        touch.is_by_pointer
            && object.is_some_and(|object| matches!(object.kind, Storage::Buffer | Storage::Image))
    };
    match &declared.1.touches[..] {
        [source, target] if !is_mapped(source) && !is_mapped(target) => copy(source, target),
        [.., target] if target.how.is_write => target.bytes.iter().for_each(written::write),
        _ => {}
    }
}

/// Reports a read that hands the host only bytes which nobody wrote. Programs often read more than they use, so a part
/// counts only for the `portability` check.
pub fn check_read(command: &Command, operation: &Operation, objects: &Objects, findings: &mut Findings) {
    /// Shorter gaps are usually padding.
    const LEAST_GAP: u64 = 12;
    let Action::Declared(declared) = command.action() else { return };
    let [source, target] = &declared.1.touches[..] else { return };
    let object_of = |touch: &DeclaredAccess| objects.at(touch.bytes.hull()?.start);
    let (Some(object), None) = (object_of(source), object_of(target)) else { return };
    let is_blank = |row: Range<u64>| written::first_gap(row.clone(), (row.end - row.start) / 4 * 4).is_some();
    let gap = match source.bytes.iter().all(is_blank) {
        true => source.bytes.hull().map(|hull| hull.start),
        false if settings().checks.portability => {
            source.bytes.iter().find_map(|row| written::first_gap(row, LEAST_GAP))
        }
        false => None,
    };
    if let Some(gap) = gap {
        findings.report(Mistake::of(Check::Uninit, "host-read", operation), || {
            format!(
                "the host reads offset {} of {object}, which was never written\n  in {operation}{}\n  \
                 a GPU leaves old data there; fill it first, or read less",
                gap - object.bytes.start,
                operation.site.line()
            )
        });
    }
}

/// Copies the written state between two accesses of the same size, whose rows may differ in length.
fn copy(source: &DeclaredAccess, target: &DeclaredAccess) {
    let (mut sources, mut from) = (source.bytes.iter(), 0..0);
    for mut to in target.bytes.iter() {
        while !to.is_empty() {
            let Some(row) = (!from.is_empty()).then_some(from).or_else(|| sources.next()) else { return };
            let length = (to.end - to.start).min(row.end - row.start);
            written::copy(row.start, to.start..to.start + length);
            (from, to.start) = (row.start + length..row.end, to.start + length);
        }
    }
}
