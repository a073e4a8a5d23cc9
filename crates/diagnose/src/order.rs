//! The check for commands that use the same bytes with nothing to order them.
//!
//! When a command has run, its accesses are compared with the earlier ones to the same addresses. Whichever
//! of two commands ran second finds the pair, so the order in which they happened to run does not matter.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;
use weftcl_exec::{RangeSet, Use};
use weftcl_host::config::{Check, settings};
use weftcl_runtime::{Action, Command, DeclaredAccess, Mapping};

use super::finding::{Findings, Mistake};
use super::objects::Objects;
use super::operation::{Label, Operation};
use super::past::Past;

/// The most unordered accesses that are kept for one range of memory. The oldest are forgotten.
const MOST_ACCESSES: usize = 256;

struct LastAccess {
    operation: Arc<Operation>,
    touch: DeclaredAccess,
}

impl PartialEq for LastAccess {
    fn eq(&self, other: &LastAccess) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for LastAccess {}

/// Bytes that the host has between a map and its unmap.
struct MappedRegion {
    address: usize,
    map: LastAccess,
    unmap: Option<u64>,
}

#[derive(Default)]
pub struct OrderCheck {
    /// For each range of addresses, the accesses whose hull covers it and that no later access subsumes.
    accesses: RangeMap<u64, Vec<Arc<LastAccess>>>,
    /// What the commands that have yet to run will touch, by their numbers, and whether they are maps or unmaps.
    declared: FxHashMap<u64, (Vec<DeclaredAccess>, bool)>,
    mapped_regions: Vec<MappedRegion>,
}

impl OrderCheck {
    pub fn submitted(&mut self, operation: &Arc<Operation>, command: &Command) {
        let Action::Declared(declared) = command.action() else { return };
        let (number, mapping, mut touches) =
            (operation.label.number, declared.1.mapping, declared.1.touches.clone());
        match mapping {
            Some(Mapping::Begins(address)) => {
                self.mapped_regions.extend(touches.iter().map(|touch| MappedRegion {
                    address,
                    map: LastAccess { operation: operation.clone(), touch: touch.clone() },
                    unmap: None,
                }))
            }
            Some(Mapping::Ends(address)) => {
                let is_match =
                    |mapped: &&mut MappedRegion| mapped.address == address && mapped.unmap.is_none();
                if let Some(mapped) = self.mapped_regions.iter_mut().rfind(is_match) {
                    mapped.unmap = Some(number);
                    touches.push(mapped.map.touch.clone());
                }
            }
            None => {}
        }
        self.declared.insert(number, (touches, mapping.is_some()));
    }

    pub fn ran(
        &mut self,
        operation: &Arc<Operation>,
        by_kernel: Vec<(Use, RangeSet)>,
        objects: &Objects,
        findings: &mut Findings,
    ) {
        let (declared, is_mapping) = self.declared.remove(&operation.label.number).unwrap_or_default();
        let by_kernel =
            by_kernel.into_iter().map(|(how, bytes)| DeclaredAccess { how, bytes, is_by_pointer: false });
        let mut finder = ConflictFinder { past: operation.past(), objects, findings };
        for touch in declared.into_iter().chain(by_kernel) {
            let access = Arc::new(LastAccess { operation: operation.clone(), touch });
            if !is_mapping && !access.touch.is_by_pointer {
                self.mapped_regions.iter().for_each(|mapped| finder.compare_with_map(mapped, &access));
            }
            self.add(access, &mut finder);
        }
    }

    fn add(&mut self, new: Arc<LastAccess>, finder: &mut ConflictFinder<'_>) {
        let Some(hull) = new.touch.bytes.hull() else { return };
        let mut stretches: Vec<_> = self.accesses.gaps(&hull).map(|gap| (gap, Vec::new())).collect();
        let mut rivals = Vec::new();
        for (stretch, earlier) in self.accesses.overlapping(&hull) {
            let stretch = stretch.start.max(hull.start)..stretch.end.min(hull.end);
            rivals.extend(earlier.iter().filter(|old| !finder.past.has(&old.operation)));
            let is_needed =
                |old: &&Arc<LastAccess>| !(finder.past.has(&old.operation) && new.replaces(old, &stretch));
            let kept =
                earlier.iter().skip(earlier.len() / MOST_ACCESSES).filter(is_needed).cloned().collect();
            stretches.push((stretch, kept));
        }
        rivals.sort_by_key(|old| (old.operation.label.number, Arc::as_ptr(old)));
        rivals.dedup();
        rivals.into_iter().for_each(|old| finder.compare(old, &new));
        for (stretch, mut kept) in stretches {
            kept.push(new.clone());
            self.accesses.insert(stretch, kept);
        }
    }

    pub fn ended(&mut self, operation: &Operation) {
        let (number, has_failed) = (operation.label.number, operation.status() < 0);
        self.declared.remove(&number);
        let is_void = |mapped: &MappedRegion| has_failed && mapped.map.operation.label.number == number;
        self.mapped_regions.retain(|mapped| mapped.unmap != Some(number) && !is_void(mapped));
    }

    /// Whether the host has these bytes mapped.
    pub fn is_mapped(&self, bytes: &Range<u64>) -> bool {
        self.mapped_regions
            .iter()
            .any(|mapped| mapped.unmap.is_none() && mapped.map.touch.bytes.covers(bytes.clone()))
    }

    /// The addresses may now go to something else.
    pub fn freed(&mut self, bytes: Range<u64>) {
        self.mapped_regions.retain(|mapped| !bytes.contains(&(mapped.address as u64)));
        self.accesses.remove(bytes);
    }

    /// Call it when all future commands will be ordered after all past ones.
    pub fn forget_accesses(&mut self) {
        self.accesses.clear();
    }
}

impl LastAccess {
    /// The bytes that the two may not use at once.
    fn clash(&self, other: &LastAccess) -> Option<RangeSet> {
        let (a, b) = (self.touch.how, other.touch.how);
        let clashes = (a.is_write || b.is_write) && !(a.is_atomic && b.is_atomic);
        clashes
            .then(|| self.touch.bytes.intersection(&other.touch.bytes))
            .filter(|bytes| bytes.hull().is_some())
    }

    /// Whether all that clashes with `old` in this stretch also clashes with this.
    fn replaces(&self, old: &LastAccess, stretch: &Range<u64>) -> bool {
        let DeclaredAccess { how, bytes, .. } = &self.touch;
        (*how == Use::WRITE || *how == old.touch.how)
            && old.touch.bytes.within(stretch.clone()).all(|range| bytes.covers(range))
    }

    /// A line of a report, what is the same for its repeats, and what is the same in every run.
    fn describe(&self, address: u64) -> [String; 3] {
        let (label, how) = (&self.operation.label, self.touch.how);
        let verb = if how.is_write { "writes" } else { "reads" };
        let manner = if how.is_atomic { " atomically" } else { "" };
        let arguments = label.arguments.iter().filter(|(bytes, _)| bytes.contains(&address));
        let names: Vec<_> = arguments.map(|(_, name)| name.as_str()).collect();
        let path = if names.is_empty() { String::new() } else { format!(" through {}", names.join(" or ")) };
        let kind = if label.is_kernel { "kernel" } else { &label.name };
        [
            format!("{} {verb} them{manner}{path}{}", self.operation, self.operation.site.line()),
            format!("{} {:?}{path}", label.kind(), label.kernel),
            format!("{kind}{path} in {}", self.operation.site.function()),
        ]
    }
}

struct ConflictFinder<'a> {
    /// The past of the command that has just run.
    past: Past,
    objects: &'a Objects,
    findings: &'a mut Findings,
}

impl ConflictFinder<'_> {
    fn compare(&mut self, old: &LastAccess, new: &LastAccess) {
        let Some(bytes) = old.clash(new) else { return };
        let is_in_turn = old.operation.label.number < new.operation.label.number;
        let (first, second) = if is_in_turn { (old, new) } else { (new, old) };
        self.report(
            first,
            second,
            &bytes,
            ("unordered", "nothing orders two commands that use"),
            |first, second| {
                let (earlier, later) = (first.label.number, second.label.number);
                match first.label.step.zip(second.label.step) {
                    Some((from, to)) if to.checked_sub(from) == Some((later - earlier) as usize) => {
                        format!("add the sync point of step {from} to the wait list of step {to}")
                    }
                    _ => {
                        let name = |operation: &Operation| {
                            let whole =
                                if operation.label.step.is_some() { "the command buffer with " } else { "" };
                            format!("{whole}#{}", operation.label.number)
                        };
                        let (from, to) = (name(first), name(second));
                        match first.label.has_event {
                            true => format!("add the event of {from} to the wait list of {to}"),
                            false => {
                                format!("ask for the event of {from}, and add it to the wait list of {to}")
                            }
                        }
                    }
                }
            },
        );
    }

    /// Reports an access to mapped bytes. One that does not follow the map, or that was enqueued after the unmap, is
    /// compared with those commands instead.
    fn compare_with_map(&mut self, mapped: &MappedRegion, new: &LastAccess) {
        let is_inside = self.past.has(&mapped.map.operation)
            && mapped.unmap.is_none_or(|unmap| unmap > new.operation.label.number);
        if is_inside && let Some(bytes) = mapped.map.clash(new) {
            self.report(
                &mapped.map,
                new,
                &bytes,
                ("mapped", "a command uses, while the host has them mapped,"),
                |_, user| format!("unmap them first, and let #{} wait for that", user.label.number),
            );
        }
    }

    fn report(
        &mut self,
        first: &LastAccess,
        second: &LastAccess,
        bytes: &RangeSet,
        (rule, headline): (&'static str, &str),
        remedy: impl FnOnce(&Operation, &Operation) -> String,
    ) {
        let Some(Range { start, end }) = bytes.hull() else { return };
        let is_ignored =
            |label: &Label| label.is_kernel && settings().ignored.covers(Check::Order, &label.symbol);
        if is_ignored(&first.operation.label) || is_ignored(&second.operation.label) {
            return;
        }
        let [[one, one_kind, one_mark], [other, other_kind, other_mark]] =
            [first, second].map(|access| access.describe(start));
        let mut key = [one_kind, other_kind];
        key.sort();
        let (key, marks) = (key.join("\n"), vec![one_mark, other_mark]);
        self.findings.report(
            Mistake { key, marks, ..Mistake::of(Check::Order, rule, &second.operation) },
            || {
                let some = if bytes.count() < end - start {
                    format!("{} of the ", bytes.count())
                } else {
                    String::new()
                };
                let place = match self.objects.at(start) {
                    Some(it) => format!(
                        "bytes {}..{} of {it}{}",
                        start - it.bytes.start,
                        end - it.bytes.start,
                        it.site.line()
                    ),
                    None => format!("bytes {start:#x}..{end:#x} of host memory"),
                };
                format!(
                    "{headline} {some}{place}\n  {one}\n  {other}\n  {}",
                    remedy(&first.operation, &second.operation)
                )
            },
        );
    }
}
