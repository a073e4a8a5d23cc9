//! Collects the functions that a kernel calls, with a copy for each set of objects that their pointers lead to.
//!
//! An access in a called function is then checked against the same object as it would be after inlining.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use weftcl_ir::analysis::{Origin, Origins, Schedule};
use weftcl_ir::passes::Callees;
use weftcl_ir::{Function, FunctionId, MemoryUse, Op, Service, Slot, passes};

use super::private::SlotPlace;
use crate::optimizer::{Optimizer, callees_first};

/// The instructions that second and further copies may have together.
const COPY_BUDGET: usize = 8_000;

/// A function in the form that executors need. Its calls name routines by their index.
pub struct Routine {
    pub function: Function,
    pub schedule: Arc<Schedule>,
    /// What each parameter points into, in the kernel's terms.
    pub origins: Vec<Origin>,
    pub slots: PrimaryMap<Slot, SlotPlace>,
}

impl Routine {
    /// An origin within the routine, in the kernel's terms.
    pub fn resolve(&self, origin: Origin) -> Origin {
        resolve(&self.origins, origin)
    }

    /// Whether it uses an address whose object is not known.
    pub fn has_indirect_access(&self) -> bool {
        let origins = Origins::new(&self.function, &self.schedule.cfg);
        self.function.all_insts().any(|inst| match inst.op {
            Op::Service(Service::PointsInto(_)) => true,
            op if op.memory_use() == MemoryUse::Indirect => true,
            op => op.has_address() && self.resolve(origins.of(inst.args[0])) == Origin::Unknown,
        })
    }
}

fn resolve(parameters: &[Origin], origin: Origin) -> Origin {
    if let Origin::Parameter(index) = origin { parameters[index] } else { origin }
}

/// Builds a kernel's routines, callees first and the kernel last. Their slots are not placed yet.
pub fn routines_of(optimizer: &Optimizer, kernel: Function, origins: Vec<Origin>) -> Vec<Routine> {
    let finish = |mut function: Function| {
        if optimizer.module.has_access_probes {
            optimizer.passes().hoist_invariants(&mut function);
        } else if optimizer.options.optimize {
            optimizer.passes().finish(&mut function);
        }
        passes::canonical_copy(&passes::compact(&function))
    };
    let order = callees_first(&kernel, |id| optimizer.body(id));
    let ranked = order.iter().enumerate().map(|(rank, &id)| (id, (rank, finish(optimizer.body(id).clone()))));
    let finished: FxHashMap<FunctionId, (usize, Function)> = ranked.collect();

    let mut copies = vec![(order.len(), finish(kernel), origins)];
    let (mut known, mut budget) =
        (FxHashMap::<FunctionId, FxHashMap<Vec<Origin>, usize>>::default(), COPY_BUDGET);
    let mut next = 0;
    while let Some((_, caller, parameters)) = copies.get(next) {
        for (inst, id, mut origins) in calls_in(caller, parameters) {
            let ((rank, body), made) = (&finished[&id], known.entry(id).or_default());
            if !made.is_empty() && !made.contains_key(&origins) {
                match budget.checked_sub(body.size()) {
                    Some(left) => budget = left,
                    None => origins.fill(Origin::Unknown),
                }
            }
            let index = *made.entry(origins.clone()).or_insert_with(|| {
                copies.push((*rank, body.clone(), origins));
                copies.len() - 1
            });
            copies[next].1.insts[inst].op = Op::Call(FunctionId::new(index));
        }
        next += 1;
    }

    let mut copies: Vec<_> = copies.into_iter().enumerate().collect();
    copies.sort_by_key(|(_, (rank, ..))| *rank);
    let places: FxHashMap<usize, usize> = copies.iter().map(|(index, _)| *index).zip(0..).collect();
    let routines = copies.into_iter().map(|(_, (rank, mut function, mut origins))| {
        for inst in function.insts.values_mut() {
            if let Op::Call(callee) = &mut inst.op {
                *callee = FunctionId::new(places[&callee.index()]);
            }
        }
        if optimizer.module.has_access_probes {
            optimizer.passes().instrument(&mut function, optimizer.options.checks, rank == order.len());
            function = passes::canonical_copy(&passes::compact(&function));
            origins.resize(function.params().len(), Origin::Unknown);
        }
        Routine { schedule: function.schedule(), function, origins, slots: PrimaryMap::new() }
    });
    routines.collect()
}

/// Lists each call with the origins of its arguments. A private variable counts as unknown, so it is checked against
/// the frame.
fn calls_in(caller: &Function, parameters: &[Origin]) -> Vec<(weftcl_ir::Inst, FunctionId, Vec<Origin>)> {
    let origins = std::cell::LazyCell::new(|| Origins::new(caller, &caller.cfg()));
    let origin_of = |&arg| match resolve(parameters, origins.of(arg)) {
        Origin::Slot(_) => Origin::Unknown,
        origin => origin,
    };
    let calls = caller.insts.iter().filter_map(|(inst, data)| match data.op {
        Op::Call(id) => Some((inst, id, data.args.iter().map(origin_of).collect())),
        _ => None,
    });
    calls.collect()
}
