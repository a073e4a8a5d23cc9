//! Rewrites a kernel so that each work-item handles one element, and describes the bytes that it touches.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::linear::{LinearValues, emit_sum, global_id};
use crate::analysis::{Interval, Launches, LoopCounters, Origin, SMALL, ValueRanges, sites};
use crate::passes::{PassManager, UnrollLimits, canonical_copy, compact, replace_insts};
use crate::{Arith, Builder, Function, Op, Terminator, Type, Value, Values, WorkItem};

/// The most bytes of one array that count as one element.
const MAX_ELEMENT_BYTES: i64 = 128;
/// The most comparisons that are tried as the end of the work.
const MAX_GUARDS: usize = 6;

/// A launch's index space. Each local size divides its global size, and no global size is above [`SMALL`].
#[derive(Clone, Copy)]
pub struct IdRange {
    pub global: [i64; 3],
    pub local: [i64; 3],
}

/// A kernel with no loop, whose only work-item functions are the global ids, and whose only effects are plain stores.
pub struct ElementKernel {
    pub(super) function: Function,
    /// The global size that it must run with, without an offset.
    pub extent: [i64; 3],
    /// The iterations of a loop with the grid's stride have become work-items.
    pub was_loop: bool,
    pub pointers: Vec<PointerUse>,
    /// For each address that is linear in the ids, its pointer's place among the parameters, and its constant part.
    pub(super) addresses: FxHashMap<Value, (usize, i64)>,
}

pub struct PointerUse {
    pub word: usize,
    pub is_written: bool,
    /// The first and the last byte that may be touched, counted from the pointer.
    pub bytes: Interval,
    pub own: Option<OwnBytes>,
}

/// Each work-item touches only the bytes `span`, after `strides` times its ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnBytes {
    pub strides: [i64; 3],
    pub span: Interval,
}

impl OwnBytes {
    pub fn united(self, other: OwnBytes) -> Option<OwnBytes> {
        (self.strides == other.strides).then(|| OwnBytes { span: self.span.union(other.span), ..self })
    }

    /// The bytes of all work-items, if no two of them share any.
    pub fn if_exclusive(self, extent: [i64; 3]) -> Option<Interval> {
        let mut axes = Vec::from_iter((0..3).filter(|&d| extent[d] > 1));
        axes.sort_by_key(|&d| self.strides[d].unsigned_abs());
        let is_small = self.span.1.checked_sub(self.span.0)? < MAX_ELEMENT_BYTES;
        axes.into_iter().try_fold(is_small.then_some(self.span)?, |inner, d| {
            let is_apart = inner.1.abs_diff(inner.0) < self.strides[d].unsigned_abs();
            inner.plus(Interval(0, extent[d] - 1).scaled(self.strides[d])?).filter(|_| is_apart)
        })
    }
}

/// The global ids that the work-items in question have.
struct IdBounds([Interval; 3]);

impl Launches for IdBounds {
    fn range_of(&self, op: Op) -> Option<Interval> {
        if let Op::WorkItem(WorkItem::GlobalId(d)) = op { Some(self.0[usize::from(d)]) } else { None }
    }

    fn size_of(&self, _: Origin, _: bool) -> Option<u64> {
        None
    }

    fn may_overlap(&self, _: Origin, _: Origin, _: bool) -> bool {
        true
    }

    fn has_small_objects(&self) -> bool {
        false
    }
}

impl IdBounds {
    fn of(extent: [i64; 3]) -> IdBounds {
        IdBounds(extent.map(|size| Interval(0, size - 1)))
    }

    fn apply(&self, function: &mut Function, manager: &PassManager) {
        manager.simplify(function);
        (0..2).for_each(|_| manager.apply_ranges(function, self));
    }
}

impl ElementKernel {
    /// `known` has the bits of some parameters, and `answer` the work-item functions that are the same for all.
    pub fn new(
        kernel: &Function,
        known: &[(usize, u64)],
        range: IdRange,
        answer: &dyn Fn(WorkItem) -> Option<u64>,
        manager: &PassManager,
    ) -> Option<ElementKernel> {
        let mut function = compact(kernel);
        substitute(&mut function, known, answer);
        manager.simplify(&mut function);
        manager.improve(&mut function, UnrollLimits::USUAL);
        use_global_ids(&mut function, range);
        // Ranges come later, since they would narrow a loop's test and so hide its counter.
        manager.simplify(&mut function);
        let (mut function, mut extent) = (canonical_copy(&function), range.global);
        let was_loop = !function.schedule().loops.all.is_empty();
        if was_loop {
            extent[0] = flatten(&mut function, extent)?;
        }
        IdBounds::of(extent).apply(&mut function, manager);
        if trim(&function, &mut extent, manager) {
            IdBounds::of(extent).apply(&mut function, manager);
        }
        let function = canonical_copy(&function);
        let is_plain = |op| {
            matches!(op, Op::Arith(_) | Op::Math(_) | Op::WorkItem(WorkItem::GlobalId(_)) | Op::Rare)
                || matches!(op, Op::Load { volatile: false } | Op::Store { volatile: false })
        };
        let mut this = ElementKernel {
            function,
            extent,
            was_loop,
            pointers: Vec::new(),
            addresses: FxHashMap::default(),
        };
        this.function.all_insts().all(|inst| is_plain(inst.op)).then_some(())?;
        this.describe_pointers()?;
        Some(this)
    }

    fn describe_pointers(&mut self) -> Option<()> {
        let (function, ids) = (&self.function, IdBounds::of(self.extent));
        let (schedule, linear) = (function.schedule(), linear_values(function, self.extent));
        let ranges = ValueRanges::new(function, &schedule, &|op| ids.range_of(op));
        for site in sites(function, &schedule) {
            let (root, offsets) = ranges.offset_at(site.target, site.block);
            let (word, size) = (function.params().iter().position(|&it| it == root)?, site.size as i64);
            let bytes = offsets?.plus(Interval(0, size - 1))?;
            let own = linear.offset_of(function, site.target).and_then(|(first, strides)| {
                self.addresses.insert(site.target, (word, first));
                Some(OwnBytes { strides, span: Interval(first, first.checked_add(size - 1)?) })
            });
            match self.pointers.iter_mut().find(|it| it.word == word) {
                Some(known) => {
                    (known.is_written, known.bytes) =
                        (known.is_written | site.is_write, known.bytes.union(bytes));
                    known.own = known.own.zip(own).and_then(|(one, other)| one.united(other));
                }
                None => self.pointers.push(PointerUse { word, is_written: site.is_write, bytes, own }),
            }
        }
        Some(())
    }

    /// The parameters that its code uses.
    pub fn used_words(&self) -> Vec<usize> {
        let function = &self.function;
        let is_used =
            |param| function.blocks.keys().any(|block| function.uses_in(block).any(|it| it == param));
        (0..function.params().len()).filter(|&word| is_used(function.params()[word])).collect()
    }

    pub fn type_of_word(&self, word: usize) -> Type {
        self.function.type_of(self.function.params()[word])
    }
}

fn linear_values(function: &Function, global: [i64; 3]) -> LinearValues {
    LinearValues::new(function, IdRange { global, local: [1; 3] })
}

fn rewrite(function: &mut Function, mut write: impl FnMut(&mut Builder, Op, Value) -> Option<Value>) {
    replace_insts(function, &function.cfg().order, |b, inst| {
        write(b, inst.op, *inst.results.first()?).map(|value| Values::from_elem(value, 1))
    });
}

fn substitute(function: &mut Function, known: &[(usize, u64)], answer: &dyn Fn(WorkItem) -> Option<u64>) {
    let mut constants = SecondaryMap::new();
    for &(word, bits) in known {
        let param = function.params()[word];
        constants[param] = Some(function.constant(function.type_of(param), bits));
    }
    function.replace_uses(&constants);
    rewrite(function, |b, op, _| match op {
        Op::WorkItem(WorkItem::GlobalId(d)) => {
            let id = b.emit_one(op, &[], Type::I64);
            Some(b.with_constant(Arith::Add, id, answer(WorkItem::GlobalOffset(d))?))
        }
        Op::WorkItem(query) => Some(b.constant(Type::I64, answer(query)?)),
        _ => None,
    });
}

/// A sum such as `group * size + local` becomes the global id. Other uses of those ids divide the global one.
fn use_global_ids(function: &mut Function, range: IdRange) {
    let linear = LinearValues::new(function, range);
    rewrite(function, |b, op, result| match (op, linear.in_global_ids(result)) {
        (Op::Arith(Arith::Add) | Op::WorkItem(_), Some(sum)) => Some(emit_sum(b, b.type_of(result), sum)),
        (Op::WorkItem(query @ (WorkItem::LocalId(d) | WorkItem::GroupId(d))), None) => {
            let (id, op) =
                (global_id(b, d), if query == WorkItem::LocalId(d) { Arith::URem } else { Arith::UDiv });
            let part = b.with_constant(op, id, range.local[usize::from(d)] as u64);
            Some(b.resize(part, Type::I64, true))
        }
        _ => None,
    });
}

/// Makes each iteration of `for (i = id; i < count; i += size)` a work-item, and returns the count. That is right only if
/// the iterations touch different bytes, which whoever runs the kernel has to check for all work-items anyway.
fn flatten(function: &mut Function, global: [i64; 3]) -> Option<i64> {
    let schedule = function.schedule();
    let (id, data) = schedule.loops.all.iter().next().filter(|_| schedule.loops.all.len() == 1)?;
    let counters = LoopCounters::new(function, &schedule, id);
    let (test, _) = counters.header_test(function, &schedule).filter(|_| counters.recurrences.len() == 1)?;
    let ty = function.type_of(test.counter.value);
    let count = function.as_constant(test.bound).filter(|count| (1..=SMALL).contains(count))?;
    let is_inside = |block| schedule.loops.contains(id, block);
    let is_grid_stride = ty.bits() >= 32
        && test.step == global[0] as u64
        && linear_values(function, global).in_global_ids(test.counter.start) == Some((0, [1, 0, 0]))
        && data.blocks[1..].iter().all(|&block| function.successors(block).all(is_inside))
        && schedule.order.iter().all(|&block| is_inside(block) || !has_effects(function, block));
    is_grid_stride.then_some(())?;

    rewrite(function, |b, op, _| {
        (op == Op::WorkItem(WorkItem::GlobalId(0))).then(|| {
            let element = global_id(b, 0);
            let item = b.with_constant(Arith::URem, element, global[0] as u64);
            b.resize(item, Type::I64, true)
        })
    });
    let mut b = Builder::new(function, schedule.preheader(id));
    let element = emit_sum(&mut b, ty, (0, [1, 0, 0]));
    b.jump(data.header, &[element]);
    function.blocks[schedule.latch(id)].terminator = Terminator::default();
    Some(count as i64)
}

fn has_effects(function: &Function, block: crate::Block) -> bool {
    function.insts_of(block).any(|inst| inst.op.effect() == crate::Effect::Writes)
}

/// Leaves out the work-items beyond a test such as `id < count`, if they do nothing. Returns whether there were any.
fn trim(function: &Function, extent: &mut [i64; 3], manager: &PassManager) -> bool {
    let (linear, before) = (linear_values(function, *extent), *extent);
    let comparisons = function
        .all_insts()
        .filter(|inst| matches!(inst.op, Op::Arith(Arith::SLt | Arith::ULt | Arith::SLe | Arith::ULe)));
    let guards = comparisons.filter_map(|inst| {
        let [left, right] = [0, 1].map(|side| linear.in_global_ids(inst.args[side]));
        let (is_id_left, is_strict) =
            (right?.1 == [0; 3], matches!(inst.op, Op::Arith(Arith::SLt | Arith::ULt)));
        let [(start, factors), (bound, _)] = if is_id_left { [left?, right?] } else { [right?, left?] };
        let end = bound.checked_sub(start)?.checked_add((is_id_left != is_strict).into())?;
        Some((factors.iter().position(|&factor| factor == 1)?, end))
    });
    for (d, end) in guards.take(MAX_GUARDS) {
        if (1..extent[d]).contains(&end) {
            let (mut beyond, mut rest) = (IdBounds::of(*extent), function.clone());
            beyond.0[d].0 = end;
            beyond.apply(&mut rest, manager);
            if !rest.cfg().order.iter().any(|&block| has_effects(&rest, block)) {
                extent[d] = end;
            }
        }
    }
    *extent != before
}
