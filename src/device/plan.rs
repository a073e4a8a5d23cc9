//! A kernel after optimisation, with the layout of its memory: what both tiers start from.

use cranelift_entity::{EntitySet, PrimaryMap};
use rustc_hash::FxHashMap;

use super::allocation::{ALIGNMENT, Packer};
use super::program::{Program, callees_first};
use super::{OutOfResources, PRIVATE_MEMORY_SIZE};
use crate::ir::analysis::{LoopId, Origin, Schedule, polling_loops};
use crate::ir::passes::{self, Callees};
use crate::ir::{AddressSpace, Function, FunctionId, GlobalId, KernelInfo, Op, ParameterKind, Service, Slot};

pub struct Plan {
    /// Callees come before their callers, and the kernel's own function last.
    pub routines: Vec<Routine>,
    routine_of: FxHashMap<FunctionId, usize>,
    /// For each value that the kernel's function takes, the parameter it comes from, if it is an address.
    pub pointer_parameters: Vec<Option<usize>>,
    pub parameter_kinds: Vec<ParameterKind>,
    /// The variables that the code names, in rising order, each with its offset if it is in local memory.
    pub variables: Vec<(GlobalId, Option<u64>)>,
    pub local_memory: Packer,
    /// For one work-item.
    pub private_memory: Packer,
    pub traits: Traits,
}

/// A function in the form that executors need.
pub struct Routine {
    pub function: Function,
    pub schedule: Schedule,
    pub polling: EntitySet<LoopId>,
    pub slots: PrimaryMap<Slot, SlotPlace>,
}

/// With room for `n` lanes, a slot starts at `offset * n` and takes `stride * n` bytes.
#[derive(Clone, Copy, Debug)]
pub struct SlotPlace {
    pub offset: u64,
    pub size: u64,
    pub stride: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// One of the launch's objects.
    Object(usize),
    Slot(SlotPlace),
    /// Whichever memory of the launch holds the address.
    Unknown,
}

impl Bound {
    pub fn object(self) -> Option<usize> {
        if let Bound::Object(object) = self { Some(object) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub has_barrier: bool,
    pub has_loop: bool,
    /// Has a loop that may wait for another work-item.
    pub polls: bool,
    pub uses_local_memory: bool,
    pub uses_sub_groups: bool,
    /// Asks for its local id, group id or the like.
    pub observes_groups: bool,
    pub size: usize,
}

impl Traits {
    /// Whether the work-items of a group depend on each other, so that a batch must keep to one group.
    pub fn cooperates(&self) -> bool {
        self.has_barrier || self.polls || self.uses_local_memory || self.uses_sub_groups
    }

    /// Whether a batch may stop half-way, to let the group's other batches run.
    pub fn suspends(&self) -> bool {
        self.has_barrier || self.polls
    }
}

impl Plan {
    pub fn new(program: &Program, info: &KernelInfo) -> Result<Plan, OutOfResources> {
        let body =
            program.optimize_kernel(info.function).map_err(|error| OutOfResources(error.to_string()))?;
        let callees = callees_first(&body, |id| program.body(id));
        let routine_of: FxHashMap<FunctionId, usize> = callees.iter().copied().zip(0..).collect();
        let functions = callees.iter().map(|&id| program.body(id).clone()).chain([body]);

        let mut plan = Plan {
            routines: Vec::new(),
            routine_of,
            pointer_parameters: pointer_parameters(info),
            parameter_kinds: info.parameters.iter().map(|parameter| parameter.kind.clone()).collect(),
            variables: Vec::new(),
            local_memory: Packer::default(),
            private_memory: Packer::default(),
            traits: Traits::default(),
        };
        // For each routine, whether it reads what others may be writing, and where its private memory ends.
        let mut summaries: Vec<(bool, Packer)> = Vec::new();
        for mut function in functions {
            if program.settings.optimize {
                passes::finish(&mut function);
            }
            let function = passes::canonicalize(&passes::compact(&function));
            debug_assert!(crate::ir::verify_function(&function, &program.module).is_ok(), "{function}");
            let summary = |callee| summaries[plan.routine_of[&callee]];
            // Only one chain of calls is active at a time, so a function's slots go above its callees'.
            let mut private = Packer::default();
            for (_, below) in function.callees().map(summary) {
                private =
                    Packer { size: private.size.max(below.size), align: private.align.max(below.align) };
            }
            let routine = Routine::new(function, &mut private, |callee| summary(callee).0);
            let sees_others = routine.function.all_insts().any(|inst| inst.op.sees_other_work_items())
                || routine.function.callees().any(|callee| summary(callee).0);
            summaries.push((sees_others, private));
            plan.private_memory = private;
            plan.add(routine);
        }
        if plan.private_memory.size > PRIVATE_MEMORY_SIZE as u64 {
            return Err(OutOfResources(format!(
                "kernel {} needs {} bytes of private memory, and the limit is {PRIVATE_MEMORY_SIZE}",
                info.name, plan.private_memory.size
            )));
        }
        plan.place_variables(program, info);
        Ok(plan)
    }

    fn add(&mut self, routine: Routine) {
        for inst in routine.function.all_insts() {
            match inst.op {
                Op::Barrier => self.traits.has_barrier = true,
                Op::WorkItem(query) => self.traits.observes_groups |= query.observes_groups(),
                Op::Service(Service::SubGroup(_)) => self.traits.uses_sub_groups = true,
                Op::GlobalAddress(global) => self.variables.push((global, None)),
                _ => {}
            }
        }
        self.traits.has_loop |= !routine.schedule.loops.all.is_empty();
        self.traits.polls |= !routine.polling.is_empty();
        self.traits.size += routine.function.size();
        self.routines.push(routine);
    }

    fn place_variables(&mut self, program: &Program, info: &KernelInfo) {
        self.variables.sort_unstable();
        self.variables.dedup();
        for (id, offset) in &mut self.variables {
            let global = &program.module.globals[*id];
            if global.space == AddressSpace::Local {
                *offset = Some(self.local_memory.place(global.size, global.align.max(ALIGNMENT / 2)));
            }
        }
        self.traits.uses_local_memory = self.variables.iter().any(|(_, offset)| offset.is_some())
            || info
                .parameters
                .iter()
                .any(|parameter| parameter.kind == ParameterKind::Pointer(AddressSpace::Local));
    }

    pub fn routine_index(&self, id: FunctionId) -> usize {
        self.routine_of[&id]
    }

    pub fn entry(&self) -> &Routine {
        self.routines.last().expect("a plan holds the kernel's function")
    }

    /// A launch's objects are its function's parameters, then the variables.
    pub fn object_of_variable(&self, id: GlobalId) -> usize {
        self.pointer_parameters.len() + self.variables.partition_point(|&(other, _)| other < id)
    }

    /// What an access in the routine with this index is checked against.
    pub fn bound_of(&self, origin: Origin, routine: usize) -> Bound {
        let is_kernel = routine + 1 == self.routines.len();
        match origin {
            Origin::Parameter(index) if is_kernel && self.pointer_parameters[index].is_some() => {
                Bound::Object(index)
            }
            Origin::Global(id) => Bound::Object(self.object_of_variable(id)),
            Origin::Slot(slot) => Bound::Slot(self.routines[routine].slots[slot]),
            _ => Bound::Unknown,
        }
    }
}

impl Routine {
    fn new(function: Function, private: &mut Packer, callee_polls: impl Fn(FunctionId) -> bool) -> Routine {
        let schedule = Schedule::new(&function);
        let polling = polling_loops(&function, &schedule, callee_polls);
        let slots = function.slots.values().map(|slot| {
            let stride = slot.size.checked_next_multiple_of(slot.align.max(1)).unwrap_or(u64::MAX);
            SlotPlace { offset: private.place(stride, slot.align), size: slot.size, stride }
        });
        Routine { slots: slots.collect(), function, schedule, polling }
    }
}

fn pointer_parameters(info: &KernelInfo) -> Vec<Option<usize>> {
    let values = info.parameters.iter().enumerate().flat_map(|(index, parameter)| match parameter.kind {
        ParameterKind::Pointer(_) | ParameterKind::Struct { .. } => vec![Some(index)],
        ParameterKind::Value { count, .. } => vec![None; count],
        ParameterKind::Image { .. } | ParameterKind::Sampler => vec![None],
    });
    values.collect()
}
