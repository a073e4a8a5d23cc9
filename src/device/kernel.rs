//! One kernel of a program. It is optimised and translated when it is first needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use super::interpreter::Interpreter;
use super::native::{Questions, Variants};
use super::plan::{Groups, Plan};
use super::program::{Program, callees_first};
use super::remarks::LaneUse;
use super::survey::Surveyor;
use super::{MAX_GROUP_SIZE, NdRange, OutOfResources, grid};
use crate::config::{Topic, log};
use crate::cpu::DefaultFloatMode;
use crate::ir::{AddressSpace, GlobalId, KernelInfo, Op};
use crate::trail::Obstacle;

/// The private memory of a work-group whose work-items are all alive at once.
const GROUP_PRIVATE_MEMORY: u64 = 1 << 30;

/// Keeps its program's variables alive.
pub struct Kernel {
    pub(super) program: Arc<Program>,
    index: usize,
    local_memory_size: OnceCell<usize>,
    /// In the order of [`Groups`].
    prepared: [OnceCell<Result<Prepared, OutOfResources>>; 2],
}

pub(super) struct Prepared {
    pub plan: Plan,
    pub interpreter: Interpreter,
    pub variants: Variants,
    questions: OnceCell<Questions>,
    surveyor: OnceCell<Result<Surveyor, Obstacle>>,
    pub picos_per_item: AtomicU64,
    /// Kept only for a trace.
    pub lane_use: LaneUse,
}

impl Prepared {
    pub fn questions(&self) -> &Questions {
        self.questions.get_or_init(|| Questions::new(&self.plan))
    }

    pub fn surveyor(&self) -> Result<&Surveyor, Obstacle> {
        self.surveyor.get_or_init(|| Surveyor::new(&self.plan)).as_ref().map_err(|obstacle| *obstacle)
    }

    /// Small changes are ignored, to keep the cache line shared between the workers.
    pub fn note_speed(&self, picos_per_item: u64) {
        let known = self.picos_per_item.load(Relaxed);
        if known.abs_diff(picos_per_item) > known / 4 {
            self.picos_per_item.store(known.midpoint(picos_per_item).max(1), Relaxed);
        }
    }
}

impl Kernel {
    pub(super) fn new(program: Arc<Program>, index: usize) -> Kernel {
        Kernel { program, index, local_memory_size: OnceCell::new(), prepared: Default::default() }
    }

    pub fn info(&self) -> &KernelInfo {
        &self.program.module.kernels[self.index]
    }

    pub(super) fn prepared(&self, groups: Groups) -> Result<&Prepared, OutOfResources> {
        let prepared = self.prepared[groups as usize].get_or_init(|| {
            let _mode = DefaultFloatMode::enter();
            let plan = Plan::new(&self.program, self.info(), groups)?;
            log(
                Topic::Perf,
                format_args!(
                    "kernel {} starts in the interpreter, with {} instructions",
                    self.info().name,
                    plan.traits.size
                ),
            );
            let guess = plan.traits.size as u64 * if plan.traits.has_loop { 4_000 } else { 100 };
            Ok(Prepared {
                interpreter: Interpreter::new(&plan),
                variants: Variants::default(),
                questions: OnceCell::new(),
                surveyor: OnceCell::new(),
                plan,
                picos_per_item: AtomicU64::new(guess),
                lane_use: LaneUse::default(),
            })
        });
        prepared.as_ref().map_err(Clone::clone)
    }

    /// Tells it from kernels of the same name in other programs.
    pub fn identity(&self) -> (u64, usize) {
        (self.program.fingerprint(), self.index)
    }

    /// The optimised IR, as text.
    pub fn dump_ir(&self) -> Result<String, OutOfResources> {
        Ok(self
            .prepared(Groups::Any)?
            .plan
            .routines
            .iter()
            .map(|routine| routine.function.to_string())
            .collect())
    }

    /// The bytes of local memory that the kernel declares, without its arguments.
    pub fn local_memory_size(&self) -> usize {
        *self.local_memory_size.get_or_init(|| {
            let (module, root) = (&self.program.module, self.info().function);
            let reached =
                callees_first(&module.functions[root], |id| &module.functions[id]).into_iter().chain([root]);
            let ops = reached.flat_map(|id| module.functions[id].all_insts()).map(|inst| inst.op);
            let mut named: Vec<GlobalId> =
                ops.filter_map(|op| if let Op::GlobalAddress(id) = op { Some(id) } else { None }).collect();
            named.sort_unstable();
            named.dedup();
            let locals = named
                .iter()
                .map(|&id| &module.globals[id])
                .filter(|global| global.space == AddressSpace::Local);
            locals.fold(0usize, |total, global| total.saturating_add(global.size as usize))
        })
    }

    /// Whether it may use memory that none of its arguments points into.
    pub fn roams(&self) -> bool {
        self.prepared(Groups::Any).is_ok_and(|prepared| prepared.plan.traits.roams)
    }

    pub fn private_memory_size(&self) -> usize {
        self.prepared(Groups::Any).map_or(0, |prepared| prepared.plan.traits.private_bytes as usize)
    }

    /// The largest work-group that a launch may have.
    pub fn max_group_size(&self) -> usize {
        match self.prepared(Groups::Any) {
            Ok(Prepared { plan, .. }) if plan.traits.suspends() => {
                MAX_GROUP_SIZE.min(1 << (GROUP_PRIVATE_MEMORY / plan.traits.private_bytes.max(1)).ilog2())
            }
            _ => MAX_GROUP_SIZE,
        }
    }

    /// A local size that divides the range's global size, or the required one. `range.local` is ignored.
    pub fn suggest_local_size(&self, range: &NdRange) -> [usize; 3] {
        let info = self.info();
        info.required_group_size
            .or(info.required_sub_groups.map(|count| [count.saturating_mul(info.sub_group_size), 1, 1]))
            .unwrap_or_else(|| grid::suggest_local_size(range.global, self.max_group_size()))
    }
}
