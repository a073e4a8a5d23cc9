//! One kernel of a program. It is optimised and translated when it is first needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;
use weftcl_exec::{LoadedProgram, NdRange};
use weftcl_host::config::{Topic, log};
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_interpreter::Interpreter;
use weftcl_ir::{AddressSpace, GlobalId, KernelInfo, Op};
use weftcl_plan::{Optimizer, OutOfResources, Plan, PlanKind, callees_first};
use weftcl_profile::profile;
use weftcl_scheduler::Obstacle;

use super::native::Variants;
use crate::DeviceSettings;
use crate::access::{AccessAnalysis, ChainAccount};
use crate::fusion::ElementForms;

/// The limit on the private memory of a work-group whose work-items are all alive at once.
const GROUP_PRIVATE_MEMORY: u64 = 1 << 30;

/// Keeps its program's variables alive.
pub struct DeviceKernel {
    pub(super) program: Arc<LoadedProgram>,
    optimizer: Arc<Optimizer>,
    pub(super) settings: DeviceSettings,
    pub(super) index: usize,
    pub(super) overseer: OnceCell<Arc<dyn crate::Overseer>>,
    local_memory_size: OnceCell<usize>,
    /// In the order of [`PlanKind`].
    prepared: [OnceCell<Result<Prepared, OutOfResources>>; 2],
}

pub(super) struct Prepared {
    pub plan: Arc<Plan>,
    pub interpreter: Interpreter,
    pub variants: Arc<Variants>,
    access_analysis: OnceCell<Result<AccessAnalysis, Obstacle>>,
    pub picos_per_item: AtomicU64,
    pub chain_account: ChainAccount,
    pub element_forms: ElementForms,
}

impl Prepared {
    pub fn access_analysis(&self) -> Result<&AccessAnalysis, Obstacle> {
        self.access_analysis
            .get_or_init(|| AccessAnalysis::new(&self.plan))
            .as_ref()
            .map_err(|obstacle| *obstacle)
    }

    pub fn note_speed(&self, picos_per_item: u64) {
        let known = self.picos_per_item.load(Relaxed);
        if let Some(revised) = revised_cost(known, picos_per_item, self.plan.traits.has_loop) {
            self.picos_per_item.store(revised, Relaxed);
        }
    }
}

/// Small changes are ignored, to keep the cache line shared between the workers. Without a loop, a run that was many
/// times slower than the last was probably interrupted, so it can only double the cost.
fn revised_cost(known: u64, measured: u64, has_loop: bool) -> Option<u64> {
    let most = if has_loop { u64::MAX } else { known.saturating_mul(2) };
    (known.abs_diff(measured) > known / 4).then(|| known.midpoint(measured).min(most).max(1))
}

impl DeviceKernel {
    pub(super) fn new(
        program: Arc<LoadedProgram>,
        optimizer: Arc<Optimizer>,
        settings: DeviceSettings,
        index: usize,
    ) -> DeviceKernel {
        DeviceKernel {
            program,
            optimizer,
            settings,
            index,
            overseer: OnceCell::new(),
            local_memory_size: OnceCell::new(),
            prepared: Default::default(),
        }
    }

    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.program.module.kernels[self.index]
    }

    pub(super) fn prepared(&self, groups: PlanKind) -> Result<&Prepared, OutOfResources> {
        let prepared = self.prepared[groups as usize].get_or_init(|| {
            let _mode = DefaultFloatMode::enter_flushing(self.info().flushes_denormals);
            let plan = Arc::new(Plan::new(&self.optimizer, self.info(), groups)?);
            log(
                Topic::Perf,
                format_args!(
                    "kernel {} starts in the interpreter, with {} instructions",
                    self.info().name,
                    plan.traits.size
                ),
            );
            crate::native::jitdump::note_files(&plan, &self.program.module);
            let guess = plan.traits.size as u64 * if plan.traits.has_loop { 4_000 } else { 100 };
            Ok(Prepared {
                interpreter: Interpreter::new(self.settings.checks.order),
                variants: Variants::of(&self.info().name, plan.clone(), self.settings),
                access_analysis: OnceCell::new(),
                plan,
                chain_account: ChainAccount::default(),
                element_forms: ElementForms::default(),
                picos_per_item: AtomicU64::new(guess),
            })
        });
        prepared.as_ref().map_err(Clone::clone)
    }

    /// Distinguishes this kernel from those of the same name in other programs.
    pub fn identity(&self) -> (u64, usize) {
        (self.program.fingerprint(), self.index)
    }

    /// The optimised IR, as text.
    pub fn dump_ir(&self) -> Result<String, OutOfResources> {
        Ok(self
            .prepared(PlanKind::Any)?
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
    pub fn has_indirect_access(&self) -> bool {
        self.prepared(PlanKind::Any).is_ok_and(|prepared| prepared.plan.traits.has_indirect_access)
    }

    /// Whether it uses device-side queues or events.
    pub fn enqueues(&self) -> bool {
        self.program.module.uses_device_queues
            && self.prepared(PlanKind::Any).is_ok_and(|prepared| prepared.plan.traits.enqueues)
    }

    pub fn private_memory_size(&self) -> usize {
        self.prepared(PlanKind::Any).map_or(0, |prepared| prepared.plan.traits.private_bytes as usize)
    }

    /// The largest work-group that a launch may have.
    pub fn max_group_size(&self) -> usize {
        let most = profile().limits.group_size;
        match self.prepared(PlanKind::Any) {
            Ok(Prepared { plan, .. }) if plan.traits.suspends() => {
                most.min(1 << (GROUP_PRIVATE_MEMORY / plan.traits.private_bytes.max(1)).ilog2())
            }
            _ => most,
        }
    }

    /// A local size that divides the range's global size, or the required one. `range.local` is ignored.
    pub fn suggest_local_size(&self, range: &NdRange) -> [usize; 3] {
        let info = self.info();
        info.required_group_size
            .or(info.required_sub_groups.map(|count| [count.saturating_mul(info.sub_group_size), 1, 1]))
            .or((range.global == [1; 3]).then_some([1; 3]))
            .unwrap_or_else(|| {
                let sizes = weftcl_exec::suggest_local_size(range.global, self.max_group_size());
                let divisor =
                    |size: usize, most: usize| (1..=size.min(most)).rfind(|&it| size.is_multiple_of(it));
                [0, 1, 2].map(|axis| divisor(sizes[axis], profile().limits.item_sizes[axis]).unwrap_or(1))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::revised_cost;

    #[test]
    fn one_slow_run_counts_in_full_only_if_a_loop_can_explain_it() {
        assert_eq!(revised_cost(1000, 1200, false), None);
        assert_eq!(revised_cost(1000, 200, false), Some(600));
        assert_eq!(revised_cost(1000, 99_000, false), Some(2000));
        assert_eq!(revised_cost(1000, 99_000, true), Some(50_000));
    }
}
