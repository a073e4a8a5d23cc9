//! Takes several trips of a counted loop at once, so that its loads of neighbouring values stand side by side.
//!
//! A new loop goes in front, and leaves the last few trips to the old one. The loads stay separate
//! instructions, which an executor may do as one where [`is_next_load`] says so and no index wraps.

use rustc_hash::FxHashMap;

use crate::ir::analysis::{Address, Extension, Index, LoopId, Schedule};
use crate::ir::{
    Arith, Block, Builder, Edge, Effect, Function, InstData, Op, Terminator, Type, Value, Values,
};

const TRIPS: u64 = 4;
const MAX_SIZE: usize = 100;

/// A loop without branches or effects, which runs while `counter < bound`.
struct CountedLoop {
    header: Block,
    /// Into the header's parameters, from the latch.
    next: Values,
    insts: Vec<InstData>,
    test: Arith,
    counter: Value,
    bound: Value,
}

/// `is_wanted` picks the loads that are worth it. Returns whether the loop had any.
pub fn join_trips(
    function: &mut Function,
    schedule: &Schedule,
    id: LoopId,
    is_wanted: impl Fn(&InstData) -> bool,
) -> bool {
    let Some(old) = CountedLoop::new(function, schedule, id) else { return false };
    let walks: Vec<Option<u64>> =
        old.insts.iter().map(|inst| old.index_step(function, inst).filter(|_| is_wanted(inst))).collect();
    let counter_step = old.step_of(function, old.counter, 1).filter(|step| (1..=32).contains(step));
    let Some(counter_step) = counter_step.filter(|_| walks.iter().any(Option::is_some)) else { return false };

    let params = function.blocks[old.header].params.clone();
    let (header, body) = (function.add_block(&function.types_of(&params)), function.add_block(&[]));
    function.blocks[schedule.cfg.predecessors(old.header)[0]].terminator.edges_mut()[0].target = header;
    let mut carried = function.blocks[header].params.clone();
    let mut copies: FxHashMap<Value, Value> = params.iter().copied().zip(carried.iter().copied()).collect();

    let mut builder = Builder::new(function, header);
    let has_one = builder.arith(old.test, &[copies[&old.counter], old.bound]);
    let left = builder.arith(Arith::Sub, &[old.bound, copies[&old.counter]]);
    let too_few = builder.with_constant(Arith::ULe, left, (TRIPS - 1) * counter_step);
    let has_more = builder.not(too_few);
    let has_all = builder.arith(Arith::And, &[has_one, has_more]);
    builder.branch(has_all, Edge::new(body, &[]), Edge::new(old.header, &carried));

    builder.block = body;
    let mut loaded: FxHashMap<Value, Values> = FxHashMap::default();
    for trip in 0..TRIPS as usize {
        for (inst, walk) in old.insts.iter().zip(&walks) {
            builder.line = inst.line;
            let args: Values = inst.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
            let types = builder.function.types_of(&inst.results);
            let results = match *walk {
                None => builder.emit(inst.op, &args, &types),
                Some(step) => {
                    let all = loaded.entry(inst.results[0]);
                    Values::from_slice(&[
                        all.or_insert_with(|| load_all(&mut builder, args[0], types[0], step))[trip]
                    ])
                }
            };
            copies.extend(inst.results.iter().copied().zip(results));
        }
        carried = old.next.iter().map(|value| *copies.get(value).unwrap_or(value)).collect();
        copies.extend(params.iter().copied().zip(carried.iter().copied()));
    }
    builder.jump(header, &carried);
    true
}

/// Loads from the address of the first trip, and from those of the others.
fn load_all(builder: &mut Builder, first: Value, ty: Type, step: u64) -> Values {
    let Address { base, index, displacement } = Address::of(builder.function, first);
    let Index { value, extension, scale } = index.expect("the copy has the form of its original");
    let later = (1..TRIPS).map(|trip| {
        let index = builder.with_constant(Arith::Add, value, trip * step);
        let index = builder.resize(index, Type::I64, extension == Extension::Signed);
        let offset = builder.with_constant(Arith::Mul, index, scale);
        let address = builder.arith(Arith::Offset, &[base, offset]);
        builder.with_constant(Arith::Offset, address, displacement)
    });
    let addresses: Values = [first].into_iter().chain(later).collect();
    addresses.into_iter().map(|address| builder.load(address, ty)).collect()
}

/// Whether `next` loads the value that lies `distance` places after that of `first`, unless its index wraps.
pub fn is_next_load(function: &Function, first: &InstData, next: &InstData, distance: u64) -> bool {
    let (Some((ty, a, index)), Some((next_ty, b, next_index))) =
        (plain_load(function, first), plain_load(function, next))
    else {
        return false;
    };
    let step =
        function.as_with_constant(Arith::Add, next_index.value).filter(|&(from, _)| from == index.value);
    (ty, a.base, a.displacement, index.extension, index.scale)
        == (next_ty, b.base, b.displacement, next_index.extension, next_index.scale)
        && step.is_some_and(|(_, step)| step.checked_mul(index.scale) == Some(distance * ty.bytes()))
}

/// A load of one value, at an address with an index.
fn plain_load(function: &Function, inst: &InstData) -> Option<(Type, Address, Index)> {
    let (Op::Load { volatile: false }, &[result]) = (inst.op, &inst.results[..]) else { return None };
    let address = Address::of(function, inst.args[0]);
    Some((function.type_of(result), address, address.index?))
}

impl CountedLoop {
    fn new(function: &Function, schedule: &Schedule, id: LoopId) -> Option<CountedLoop> {
        let (header, blocks) = (schedule.loops.all[id].header, &schedule.loops.all[id].blocks);
        let Terminator::Branch(condition, [_, exit]) = &function.blocks[header].terminator else {
            return None;
        };
        let (test @ (Arith::SLt | Arith::ULt), &[counter, bound]) = function.as_arith(*condition)? else {
            return None;
        };
        let is_link = |&block: &Block| {
            function.blocks[block].params.is_empty()
                && matches!(function.blocks[block].terminator, Terminator::Jump(_))
        };
        if Some(exit.target) != schedule.exit(id) || !blocks[1..].iter().all(is_link) {
            return None;
        }
        let insts: Vec<InstData> =
            blocks.iter().flat_map(|&block| function.insts_of(block)).take(MAX_SIZE + 1).cloned().collect();
        let next = function.blocks[schedule.latch(id)].terminator.edges()[0].args.clone();
        let found = CountedLoop { header, next, insts, test, counter, bound };
        let is_simple =
            found.insts.len() <= MAX_SIZE && found.insts.iter().all(|inst| inst.op.effect() < Effect::Writes);
        (is_simple && function.blocks[header].params.contains(&counter) && !found.defines(function, bound))
            .then_some(found)
    }

    fn defines(&self, function: &Function, value: Value) -> bool {
        function.blocks[self.header].params.contains(&value)
            || self.insts.iter().any(|inst| inst.results.contains(&value))
    }

    /// What each trip adds to the index of a load, if that takes it to the next value.
    fn index_step(&self, function: &Function, inst: &InstData) -> Option<u64> {
        let (ty, address, index) = plain_load(function, inst)?;
        let step =
            self.step_of(function, index.value, 4).filter(|_| !self.defines(function, address.base))?;
        (step.checked_mul(index.scale) == Some(ty.bytes())).then_some(step)
    }

    /// The constant that each trip adds to a value.
    fn step_of(&self, function: &Function, value: Value, depth: u32) -> Option<u64> {
        if let Some(index) = function.blocks[self.header].params.iter().position(|&param| param == value) {
            return function
                .as_with_constant(Arith::Add, self.next[index])
                .filter(|&(from, _)| from == value)
                .map(|(_, step)| step);
        }
        if !self.defines(function, value) {
            return Some(0);
        }
        let step = |value| self.step_of(function, value, depth.checked_sub(1)?);
        match (function.as_arith(value)?, self.test) {
            ((Arith::Add, &[a, b]), _) => step(a)?.checked_add(step(b)?),
            // The loop's own test keeps the counter from wrapping.
            ((Arith::SExtend, &[narrow]), Arith::SLt) | ((Arith::UExtend, &[narrow]), Arith::ULt)
                if narrow == self.counter =>
            {
                step(narrow)
            }
            _ => None,
        }
    }
}
