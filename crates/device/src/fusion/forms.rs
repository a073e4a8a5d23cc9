//! Finds the element-wise form of a launch's kernel, for its range and the arguments that steer it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weftcl_exec::NdRange;
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_ir::ParameterKind;
use weftcl_ir::analysis::{SMALL, integer_slice, sites};
use weftcl_ir::fusion::{ElementKernel, IdRange};
use weftcl_ir::passes::PassManager;
use weftcl_plan::Plan;

use super::recurring::Recurring;
use crate::Launch;

/// A larger kernel spends its time on arithmetic, and gains nothing from fusion.
const MAX_INSTRUCTIONS: usize = 1_000;
/// The time that launches of one shape must have taken before they are analysed.
const WORTH_ANALYSING_NANOS: u64 = 1_000_000;
/// A kernel is left alone after so many launches in a row that had no form.
const MAX_REFUSALS: u32 = 16;

pub struct ElementForm {
    /// Tells it from all others.
    pub serial: u64,
    pub kernel: ElementKernel,
    pub used_words: Vec<usize>,
}

/// A launch's range, and the bits of each word that steers it.
type Shape = (NdRange, Vec<(usize, u64)>);

#[derive(Default)]
pub struct ElementForms {
    steering: OnceCell<Vec<usize>>,
    recent: Mutex<Recurring<Shape, Arc<ElementForm>>>,
    refusals: AtomicU32,
}

impl Launch {
    /// Whether it is worth asking for a [`Fusion`](super::Fusion) with this launch.
    #[inline]
    pub fn may_fuse(&self) -> bool {
        let (prepared, range) = (self.prepared(), self.range());
        let Plan { traits, routines, variables, sites, .. } = &*prepared.plan;
        traits.can_be_undone
            && self.kernel().overseer.get().is_none()
            && !(traits.cooperates() || traits.has_indirect_access)
            && (routines.len(), variables.len(), sites.is_none()) == (1, 0, true)
            && traits.size <= MAX_INSTRUCTIONS
            && prepared.element_forms.refusals.load(Relaxed) < MAX_REFUSALS
            && range.is_uniform()
            && range.global.iter().all(|&size| size as u64 <= SMALL)
    }

    pub(super) fn element_form(&self) -> Option<Arc<ElementForm>> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (plan, forms, range) = (&self.prepared().plan, &self.prepared().element_forms, *self.range());
        let function = &plan.entry().function;
        let bits_of = |&word: &usize| {
            let data = &plan.words[word];
            (
                word,
                self.arguments()[data.parameter]
                    .bits(function.type_of(function.params()[word]), data.element),
            )
        };
        let shape: Shape =
            (range, forms.steering.get_or_init(|| steering_words(plan)).iter().map(bits_of).collect());
        let settings = &self.kernel().settings;
        let make = || {
            let _mode = DefaultFloatMode::enter_flushing(plan.traits.flushes_denormals);
            let [global, local] = [range.global, range.local].map(|sizes| sizes.map(|size| size as i64));
            let answer = |query| match query {
                weftcl_ir::WorkItem::LocalSize(d) => Some(range.local[usize::from(d)] as u64),
                _ => range.answer(query).map(|answer| answer as u64),
            };
            let manager = PassManager::new(settings.disabled_passes);
            let kernel =
                ElementKernel::new(function, &shape.1, IdRange { global, local }, &answer, &manager)?;
            Some(Arc::new(ElementForm {
                serial: SERIALS.fetch_add(1, Relaxed),
                used_words: kernel.used_words(),
                kernel,
            }))
        };
        let least = if settings.weighs_chains { WORTH_ANALYSING_NANOS } else { 0 };
        let form = Recurring::get(&forms.recent, &shape, self.nanos(), least, make)?;
        let refusals = if form.is_some() { 0 } else { forms.refusals.load(Relaxed) + 1 };
        forms.refusals.store(refusals, Relaxed);
        form
    }
}

/// The integer arguments that addresses and branches depend on.
fn steering_words(plan: &Plan) -> Vec<usize> {
    let (function, schedule) = (&plan.entry().function, &plan.entry().schedule);
    let slice = integer_slice(function, sites(function, schedule).map(|site| site.target));
    let steers = |&word: &usize| {
        matches!(plan.words[word].kind, ParameterKind::Value { element, .. } if element.is_integer())
            && slice.contains(function.params()[word])
    };
    (0..plan.words.len()).filter(steers).collect()
}
