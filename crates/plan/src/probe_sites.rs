//! Collects what the checks know of a kernel before it runs.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::analysis::Origins;
use weftcl_ir::passes::Instrumentation;
use weftcl_ir::{Op, Probe, SourceLine, SourceProbe};

use crate::plan::{Bound, Plan};
use crate::private::SlotPlace;

/// Probes with the same operation and source line share a site.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProbeSite {
    pub probe: Probe,
    pub line: SourceLine,
}

#[derive(Default)]
pub struct ProbeSites {
    pub checks: Instrumentation,
    pub all: Vec<ProbeSite>,
    numbers: FxHashMap<ProbeSite, u32>,
    /// What the kernel's stores and atomics are checked against.
    pub written: FxHashSet<Bound>,
    /// The variables in a work-item's frame, in rising order, each with the number of its name.
    variables: Vec<(SlotPlace, Option<u64>)>,
    /// Atomics may order one work-item's accesses before another's.
    pub has_ordering_atomics: bool,
    /// Something other than the group's barriers may order accesses.
    pub has_fine_order: bool,
    pub is_for_debugger: bool,
    /// Some probe tells of a line.
    pub has_lines: bool,
}

impl ProbeSites {
    pub fn new(plan: &Plan, checks: Instrumentation) -> ProbeSites {
        let mut sites = ProbeSites { checks, ..ProbeSites::default() };
        for routine in &plan.routines {
            let (function, mut names) = (&routine.function, FxHashMap::default());
            let origins = Origins::new(function, &routine.schedule.cfg);
            for inst in function.all_insts() {
                let Op::Probe(probe) = inst.op else { continue };
                sites.add(ProbeSite { probe, line: inst.line });
                let bound = || plan.bound_of(origins.of(inst.args[0]), routine);
                match probe {
                    Probe::Access(touch) if touch.writes => _ = sites.written.insert(bound()),
                    Probe::Declare => {
                        names.extend(function.as_constant(inst.args[2]).map(|name| (bound(), name)))
                    }
                    _ => {}
                }
            }
            let named = |&place| (place, names.get(&Bound::Slot(place)).copied());
            sites.variables.extend(routine.slots.values().map(named));
        }
        let has = |test: fn(Probe) -> bool| sites.all.iter().any(|site| test(site.probe));
        let releases = has(|probe| match probe {
            Probe::Access(touch) => {
                touch.writes && touch.role.ordering().is_some_and(|it| it.order.releases())
            }
            _ => matches!(probe, Probe::Fence(_) | Probe::GroupBarrier(_) | Probe::SubGroupBarrier(_)),
        });
        let has_ordering_atomics = releases && has(|probe| matches!(probe, Probe::Observed(_)));
        let has_fine_order = has_ordering_atomics
            || has(|probe| matches!(probe, Probe::SubGroupBarrier(_) | Probe::CopyStarts));
        let is_for_debugger = has(|probe| probe == Probe::Source(SourceProbe::Start));
        let has_lines = has(|probe| probe == Probe::Source(SourceProbe::Line));
        ProbeSites { has_ordering_atomics, has_fine_order, is_for_debugger, has_lines, ..sites }
    }

    fn add(&mut self, site: ProbeSite) {
        self.numbers.entry(site).or_insert_with(|| {
            self.all.push(site);
            self.all.len() as u32 - 1
        });
    }

    pub fn number_of(&self, site: ProbeSite) -> u32 {
        self.numbers[&site]
    }

    /// The variable that starts nearest below an offset in the frame, or else the first.
    pub fn variable_at(&self, offset: u64) -> Option<(SlotPlace, Option<u64>)> {
        let after = self.variables.partition_point(|(place, _)| place.offset <= offset);
        self.variables.get(after.saturating_sub(1)).copied()
    }
}
