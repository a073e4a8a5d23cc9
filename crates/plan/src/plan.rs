//! Defines the plan, and derives a kernel's traits and memory layout from its optimised IR.

use cranelift_entity::{EntityRef, EntitySet};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use weftcl_ir::Global;
use weftcl_ir::analysis::{Origin, cost_along, shares_loads_along};
use weftcl_ir::passes::names::SINGLE_ITEM;
use weftcl_ir::passes::{self, Callees};
use weftcl_ir::{AddressSpace, Function, FunctionId, GlobalId, KernelInfo, Op, ParameterKind, Service};

use super::private::{PrivateLayout, SlotPlace};
use super::routines::{Routine, routines_of};
use super::{OutOfResources, PRIVATE_MEMORY_SIZE};
use crate::optimizer::{Optimizer, callees_first};
use crate::{ALIGNMENT, Packer, ProbeSites};

/// The checks take private memory too, which should not make a kernel fail.
const PROBED_PRIVATE_FACTOR: u64 = 4;

pub struct Plan {
    /// Callees come before their callers, and the kernel's own function last.
    pub routines: Vec<Routine>,
    /// The values that the kernel's function takes. A launch's objects are these, then the variables.
    pub words: Vec<Word>,
    /// The variables that the code names, in rising order of their ids.
    pub variables: Vec<Variable>,
    pub local_memory: Packer,
    pub private_memory: PrivateLayout,
    pub traits: KernelTraits,
    /// The probe sites, if the program has probes.
    pub sites: Option<ProbeSites>,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub id: GlobalId,
    pub space: AddressSpace,
    pub size: u64,
    /// Where it is in local memory, if it is there.
    pub local_offset: Option<u64>,
}

/// One value that the kernel's function takes, and the kernel parameter that it comes from.
#[derive(Clone, Debug)]
pub struct Word {
    pub parameter: usize,
    pub kind: ParameterKind,
    /// Its index, if the parameter is a vector.
    pub element: usize,
}

impl Word {
    /// Whether it leads to the application's memory, which other arguments may lead to as well.
    pub fn is_shared(&self) -> bool {
        match self.kind {
            ParameterKind::Pointer(space) => space != AddressSpace::Local,
            ParameterKind::Image { .. } => true,
            ParameterKind::Value { .. } | ParameterKind::Struct { .. } | ParameterKind::Sampler => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bound {
    /// One of the launch's objects.
    Object(usize),
    Slot(SlotPlace),
    /// Whichever memory of the launch holds the address, or the work-item's own frame.
    Unknown,
}

impl Bound {
    pub fn object(self) -> Option<usize> {
        if let Bound::Object(object) = self { Some(object) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct KernelTraits {
    pub has_barrier: bool,
    pub has_loop: bool,
    /// The race check must know its groups, since its atomics may order accesses.
    pub has_ordering_atomics: bool,
    /// Has a loop that may wait for another work-item.
    pub may_wait: bool,
    /// Such a loop has a yield point, since it has no barrier.
    pub yields: bool,
    pub uses_local_memory: bool,
    pub uses_sub_groups: bool,
    pub sub_group_size: usize,
    /// Asks for its local id, group id or the like.
    pub observes_groups: bool,
    pub prints: bool,
    /// Uses device-side queues or events.
    pub enqueues: bool,
    /// Does that, uses a pipe, or may make its launch fail.
    pub acts_outside_memory: bool,
    pub flushes_denormals: bool,
    /// Has atomic or volatile reads.
    pub polls_memory: bool,
    /// Plain stores are all that it leaves behind, so a run can be taken back.
    pub can_be_undone: bool,
    /// Accesses addresses of unknown origin, which may point into any allocation.
    pub has_indirect_access: bool,
    /// With single-item work-groups, it can be rewritten to need no local memory or barriers.
    pub has_single_item_form: bool,
    pub size: usize,
    pub private_bytes: u64,
    /// The estimated cost of its memory accesses when lanes run along each dimension.
    pub axis_costs: [u64; 3],
    /// For each dimension, the percentage of accesses whose lanes are then scattered.
    pub scattered_percent: [u8; 3],
    /// For each dimension, whether neighbours along it load the same values in a loop.
    pub shares_loads: [bool; 3],
}

impl KernelTraits {
    /// Whether the work-items of a group depend on each other, so that a batch must keep to one group.
    pub fn cooperates(&self) -> bool {
        self.has_barrier || self.uses_local_memory || self.uses_sub_groups || self.has_ordering_atomics
    }

    /// A batch starts at a multiple of this many work-items, and holds a multiple of it unless it ends the group.
    pub fn lockstep_lanes(&self) -> usize {
        if self.uses_sub_groups { self.sub_group_size } else { 1 }
    }

    /// Whether a unit must be made of whole groups.
    pub fn needs_groups(&self) -> bool {
        self.cooperates() || self.observes_groups || self.yields
    }

    /// Whether a batch may stop half-way, to let the group's other batches run.
    pub fn suspends(&self) -> bool {
        self.has_barrier || self.yields
    }
}

/// The work-groups that a plan serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlanKind {
    Any,
    /// Only single-item work-groups.
    SingleItem,
}

impl Plan {
    pub fn new(optimizer: &Optimizer, info: &KernelInfo, groups: PlanKind) -> Result<Plan, OutOfResources> {
        let mut body =
            optimizer.optimize_kernel(info.function).map_err(|error| OutOfResources(error.to_string()))?;
        if groups == PlanKind::SingleItem {
            optimizer.passes().assume_single_item(&mut body, &optimizer.module);
        }
        if body.all_insts().any(|inst| inst.op == Op::Yield) {
            keep_sub_groups_whole(&mut body, optimizer);
        }
        let may_wait = passes::may_wait(&body, optimizer);
        let words = words_of(info);
        let origins = words.iter().enumerate().map(|(index, word)| match word.kind {
            ParameterKind::Pointer(_) | ParameterKind::Struct { .. } => Origin::Parameter(index),
            _ => Origin::Unknown,
        });
        let mut routines = routines_of(optimizer, body, origins.collect());
        let has_probes = optimizer.module.has_probes;
        let private_memory = if optimizer.module.has_access_probes {
            place_slots_apart(&mut routines)
        } else {
            place_slots(&mut routines)
        };
        let private_bytes = private_memory.bytes_per_item();
        let limit = PRIVATE_MEMORY_SIZE as u64 * if has_probes { PROBED_PRIVATE_FACTOR } else { 1 };
        if private_bytes > limit {
            return Err(OutOfResources(format!(
                "kernel {} needs {private_bytes} bytes of private memory, and the limit is {limit}",
                info.name
            )));
        }
        let traits = KernelTraits {
            private_bytes,
            may_wait,
            sub_group_size: info.sub_group_size,
            flushes_denormals: info.flushes_denormals,
            ..KernelTraits::default()
        };
        let mut plan = Plan {
            routines,
            words,
            variables: Vec::new(),
            local_memory: Packer::default(),
            private_memory,
            traits,
            sites: None,
        };
        plan.collect_traits(optimizer);
        if has_probes {
            let sites = ProbeSites::new(&plan, optimizer.options.checks);
            (plan.traits.has_ordering_atomics, plan.traits.has_single_item_form) =
                (sites.has_ordering_atomics, false);
            plan.sites = Some(sites);
        }
        Ok(plan)
    }

    fn collect_traits(&mut self, optimizer: &Optimizer) {
        let is_local = |id: GlobalId| optimizer.module.globals[id].space == AddressSpace::Local;
        let has_local_arguments =
            self.words.iter().any(|word| word.kind == ParameterKind::Pointer(AddressSpace::Local));
        // Local memory can become private only if the kernel's own body names it and nothing can tell.
        let (traits, mut must_stay_local) = (&mut self.traits, has_local_arguments);
        let (mut has_volatile_store, mut writes_images, mut named) = (false, false, BTreeSet::new());
        for (index, routine) in self.routines.iter().enumerate() {
            for inst in routine.function.all_insts() {
                match inst.op {
                    Op::Barrier => traits.has_barrier = true,
                    Op::Store { volatile: true } => has_volatile_store = true,
                    op if op.polls() || op == Op::Fence => traits.polls_memory = true,
                    Op::Yield => (traits.yields, traits.may_wait) = (true, true),
                    Op::WorkItem(query) => traits.observes_groups |= query.observes_groups(),
                    Op::Service(Service::SubGroup(_)) | Op::Regroup => traits.uses_sub_groups = true,
                    Op::Service(Service::Printf) => traits.prints = true,
                    Op::Service(Service::Queue(_)) => {
                        (traits.enqueues, traits.acts_outside_memory) = (true, true)
                    }
                    Op::Service(Service::Pipe(_) | Service::Abort(_)) => traits.acts_outside_memory = true,
                    op if op.image_access().is_some_and(|(_, is_write)| is_write) => writes_images = true,
                    Op::Service(Service::PointsInto(_)) => must_stay_local = true,
                    Op::GlobalAddress(global) => {
                        must_stay_local |= is_local(global) && index + 1 < self.routines.len();
                        named.insert(global);
                    }
                    _ => {}
                }
            }
            traits.has_loop |= !routine.schedule.loops.all.is_empty();
            traits.has_indirect_access |= routine.has_indirect_access();
            traits.size += routine.function.size();
        }
        let functions = Vec::from_iter(self.routines.iter().map(|it| (&it.function, &*it.schedule)));
        let costs = [0, 1, 2].map(|d| cost_along(&functions, d));
        (traits.axis_costs, traits.scattered_percent) = (costs.map(|it| it.0), costs.map(|it| it.1));
        traits.shares_loads =
            functions.last().map_or([false; 3], |&(kernel, schedule)| shares_loads_along(kernel, schedule));
        for id in named {
            let &Global { space, size, align, .. } = &optimizer.module.globals[id];
            let local_offset = is_local(id).then(|| self.local_memory.place(size, align.max(ALIGNMENT / 2)));
            self.variables.push(Variable { id, space, size, local_offset });
        }
        traits.uses_local_memory =
            has_local_arguments || self.variables.iter().any(|it| it.local_offset.is_some());
        traits.can_be_undone = !(traits.polls_memory
            || traits.prints
            || traits.acts_outside_memory
            || has_volatile_store
            || writes_images);
        traits.uses_sub_groups |=
            optimizer.module.lanes_in_step && has_volatile_store && traits.uses_local_memory;
        traits.has_single_item_form = optimizer.options.optimize
            && optimizer.passes().is_enabled(SINGLE_ITEM)
            && (traits.cooperates() || traits.observes_groups && traits.shares_loads.contains(&true))
            && !traits.uses_sub_groups
            && !must_stay_local;
    }

    pub fn entry(&self) -> &Routine {
        self.routines.last().expect("a plan holds the kernel's function")
    }

    pub fn object_of_variable(&self, id: GlobalId) -> usize {
        self.words.len() + self.variables.partition_point(|other| other.id < id)
    }

    /// What an access in a routine is checked against.
    pub fn bound_of(&self, origin: Origin, routine: &Routine) -> Bound {
        match routine.resolve(origin) {
            Origin::Parameter(index) => Bound::Object(index),
            Origin::Pixels(index) => Bound::Object(index as usize),
            Origin::Global(id) => Bound::Object(self.object_of_variable(id)),
            Origin::Slot(slot) => Bound::Slot(routine.slots[slot]),
            Origin::Unknown => Bound::Unknown,
        }
    }

    /// Whether no other thread sees the memory.
    pub fn is_exclusive(&self, bound: Bound) -> bool {
        match bound {
            Bound::Object(object) => match self.words.get(object) {
                Some(word) => word.kind == ParameterKind::Pointer(AddressSpace::Local),
                None => self.variables[object - self.words.len()].local_offset.is_some(),
            },
            Bound::Slot(_) => true,
            Bound::Unknown => false,
        }
    }
}

fn keep_sub_groups_whole(kernel: &mut Function, optimizer: &Optimizer) {
    let is_collective = |op, functions: &EntitySet<FunctionId>| match op {
        Op::Call(callee) => functions.contains(callee),
        _ => matches!(op, Op::Service(Service::SubGroup(_))),
    };
    let mut functions = EntitySet::new();
    for id in callees_first(kernel, |id| optimizer.body(id)) {
        if optimizer.body(id).all_insts().any(|inst| is_collective(inst.op, &functions)) {
            functions.insert(id);
        }
    }
    optimizer.passes().regroup(kernel, |op| is_collective(op, &functions));
}

/// Places each function's slots above those of its callees.
fn place_slots(routines: &mut [Routine]) -> PrivateLayout {
    let mut layouts: Vec<PrivateLayout> = Vec::new();
    for routine in routines {
        let below = routine.function.callees().map(|callee| layouts[callee.index()]);
        let mut layout = below.fold(PrivateLayout::default(), PrivateLayout::overlay);
        routine.slots = layout.place(&routine.function);
        layouts.push(layout);
    }
    layouts.pop().unwrap_or_default()
}

/// Gives each variable its own addresses, so that the checks can tell which variable an address is in.
fn place_slots_apart(routines: &mut [Routine]) -> PrivateLayout {
    let mut layout = PrivateLayout::default();
    routines.iter_mut().for_each(|routine| routine.slots = layout.place_apart(&routine.function));
    layout.doubled()
}

fn words_of(info: &KernelInfo) -> Vec<Word> {
    let words = info.parameters.iter().enumerate().flat_map(|(parameter, data)| {
        let count = if let ParameterKind::Value { count, .. } = data.kind { count } else { 1 };
        (0..count).map(move |element| Word { parameter, kind: data.kind.clone(), element })
    });
    words.collect()
}
