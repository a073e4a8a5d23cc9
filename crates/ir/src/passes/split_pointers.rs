//! Gives each access through a pointer that is one of a few objects a branch for each object.
//!
//! Beside such a pointer travel a tag that tells the object, and the offset in it. In its own branch an access has a known
//! origin again, so it has that object's bounds, and all other passes can reason about it.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::replace_insts;
use crate::analysis::{Address, Origin, Origins};
use crate::{Arith, Block, Builder, Definition, Function, InstData, Op, Type, Value, Values};

/// A pointer with more origins than this counts as unknown.
const MAX_ORIGINS: usize = 8;
/// The most accesses that the branches may add to a function.
const BUDGET: usize = 1_000;

/// A null pointer has none. `Unknown` may be one among others.
type OriginSet = SmallVec<[Origin; 2]>;

/// Returns whether any access was split.
pub fn run(function: &mut Function) -> bool {
    let order = &function.cfg().order;
    let origins = Origins::new(function, &function.cfg());
    let accesses = || function.all_insts().filter(|inst| inst.op.accesses_memory());
    if accesses().all(|inst| origins.of(inst.args[0]) != Origin::Unknown) {
        return false;
    }
    let sets = origin_sets(function, order, &origins);
    let (mut budget, mut addresses) = (BUDGET, EntitySet::new());
    for address in accesses().map(|inst| inst.args[0]).filter(|&address| sets[address].len() > 1) {
        budget
            .checked_sub(sets[address].len())
            .inspect(|&left| (budget, _) = (left, addresses.insert(address)));
    }
    if addresses.is_empty() {
        return false;
    }
    let mut splitter = Splitter { sets, tags: FxHashMap::default(), parts: SecondaryMap::new() };
    splitter.add_parts(function, order, addresses.iter().collect());
    replace_insts(function, order, |b, inst| {
        (inst.op.accesses_memory() && addresses.contains(inst.args[0])).then(|| {
            let origins = splitter.sets[inst.args[0]].clone();
            splitter.branch(b, inst, &origins)
        })
    });
    true
}

fn origin_sets(function: &Function, order: &[Block], origins: &Origins) -> SecondaryMap<Value, OriginSet> {
    let mut sets = SecondaryMap::<Value, OriginSet>::new();
    // Only merges, and offsets from them, can have several origins.
    for value in function.values.keys().filter(|&value| function.as_constant(value) != Some(0)) {
        let is_merge = match function.values[value].definition {
            Definition::Parameter(block) => block != function.entry(),
            _ => matches!(function.as_arith(value), Some((Arith::Select | Arith::Offset, _))),
        };
        if !is_merge {
            sets[value] = smallvec![origins.of(value)];
        }
    }
    // A pointer that an index picks from a private array is probably one of those that were stored there.
    let mut stored = FxHashMap::<Origin, OriginSet>::default();
    for store in function.all_insts().filter(|inst| matches!(inst.op, Op::Store { .. })) {
        let starts = store.args[1..].iter().filter(|&&value| function.type_of(value) == Type::I64);
        starts
            .for_each(|&value| _ = unite(stored.entry(origins.of(store.args[0])).or_default(), &sets[value]));
    }
    for load in function.all_insts().filter(|inst| matches!(inst.op, Op::Load { .. })) {
        if let (array @ Origin::Slot(_), &[pointer]) = (origins.of(load.args[0]), &load.results[..])
            && function.type_of(pointer) == Type::I64
            && Address::of(function, load.args[0]).index.is_some()
        {
            unite(&mut sets[pointer], stored.get(&array).map_or(&[], |set| set));
        }
    }
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        let mut pass_on = |to: Value, from: Value| {
            let from = sets[from].clone();
            has_grown |= function.type_of(to) == Type::I64 && unite(&mut sets[to], &from);
        };
        for &block in order {
            for inst in function.insts_of(block) {
                pointer_operands(inst).iter().for_each(|&from| pass_on(inst.results[0], from));
            }
            for edge in function.blocks[block].terminator.edges() {
                function.blocks[edge.target]
                    .params
                    .iter()
                    .zip(&edge.args)
                    .for_each(|(&to, &from)| pass_on(to, from));
            }
        }
    }
    sets.values_mut().filter(|set| set.len() > MAX_ORIGINS).for_each(|set| *set = smallvec![Origin::Unknown]);
    sets
}

/// Stops one past the limit, so that a set that is too large stays so wherever it flows. Returns whether it grew.
fn unite(set: &mut OriginSet, others: &[Origin]) -> bool {
    let before = set.len();
    for &origin in others {
        if set.len() <= MAX_ORIGINS && !set.contains(&origin) {
            set.push(origin);
        }
    }
    set.len() > before
}

fn pointer_operands(inst: &InstData) -> &[Value] {
    match inst.op {
        Op::Arith(Arith::Offset) => &inst.args[..1],
        Op::Arith(Arith::Select) => &inst.args[1..],
        _ => &[],
    }
}

/// The value that an address was made from by offsets, and those offsets in their order.
fn root_of(function: &Function, mut address: Value) -> (Value, Values) {
    let mut offsets = Values::new();
    while let Some((Arith::Offset, &[base, offset])) = function.as_arith(address) {
        offsets.insert(0, offset);
        address = base;
    }
    (address, offsets)
}

struct Splitter {
    sets: SecondaryMap<Value, OriginSet>,
    tags: FxHashMap<Origin, u64>,
    /// The tag and the offset of each root that has several origins.
    parts: SecondaryMap<Value, Option<[Value; 2]>>,
}

impl Splitter {
    fn add_parts(&mut self, function: &mut Function, order: &[Block], mut pending: Vec<Value>) {
        let (mut incoming, mut needed) = (SecondaryMap::<Value, Values>::new(), EntitySet::new());
        for edge in order.iter().flat_map(|&block| function.blocks[block].terminator.edges()) {
            function.blocks[edge.target]
                .params
                .iter()
                .zip(&edge.args)
                .for_each(|(&to, &from)| incoming[to].push(from));
        }
        while let Some(value) = pending.pop() {
            if self.sets[value].len() > 1 && needed.insert(value) {
                pending.extend(function.producer(value).map_or(&incoming[value][..], pointer_operands));
            }
        }
        let mut merged = SecondaryMap::<Block, Vec<(usize, Value)>>::new();
        for &block in order {
            merged[block] = function.blocks[block]
                .params
                .iter()
                .copied()
                .enumerate()
                .filter(|it| needed.contains(it.1))
                .collect();
            for &(_, param) in &merged[block] {
                self.parts[param] = Some([Type::I32, Type::I64].map(|ty| function.add_param(block, ty)));
            }
        }
        for &block in order {
            let mut b = Builder::new(function, block);
            for inst in std::mem::take(&mut b.function.blocks[block].insts) {
                b.function.blocks[block].insts.push(inst);
                let data = b.function.insts[inst].clone();
                if let Some(&result) = data.results.first().filter(|&&result| needed.contains(result)) {
                    self.parts[result] = self.parts_of_result(&mut b, &data, result);
                }
            }
            let mut terminator = std::mem::take(&mut b.function.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                for &(place, param) in &merged[edge.target] {
                    let parts = self.parts_for(&mut b, edge.args[place], param);
                    edge.args.extend(parts);
                }
            }
            b.terminate(terminator);
        }
    }

    fn parts_of_result(&mut self, b: &mut Builder, inst: &InstData, result: Value) -> Option<[Value; 2]> {
        match (inst.op, &inst.args[..]) {
            (Op::Arith(Arith::Select), &[condition, one, other]) => {
                let [one, other] = [one, other].map(|arm| self.parts_for(b, arm, result));
                Some([0, 1].map(|part| b.select(condition, one[part], other[part])))
            }
            (Op::Load { .. }, _) => {
                let mut tag = self.tag(b, Origin::Unknown);
                for origin in self.sets[result].clone() {
                    if let Some(start) = origin.address(b) {
                        let (is_start, own) = (b.arith(Arith::Eq, &[result, start]), self.tag(b, origin));
                        tag = b.select(is_start, own, tag);
                    }
                }
                Some([tag, b.constant(Type::I64, 0)])
            }
            _ => None,
        }
    }

    /// The tag and the offset of a pointer that flows into `merge`.
    fn parts_for(&mut self, b: &mut Builder, pointer: Value, merge: Value) -> [Value; 2] {
        let (root, offsets) = root_of(b.function, pointer);
        let [tag, first] = self.parts[root].unwrap_or_else(|| {
            // A null pointer is far outside any object, so it may count as being from any.
            let origin = *self.sets[root].first().unwrap_or(&self.sets[merge][0]);
            let start = origin.address(b).unwrap_or(root);
            [self.tag(b, origin), b.arith(Arith::Sub, &[root, start])]
        });
        [tag, offsets.into_iter().fold(first, |sum, offset| b.arith(Arith::Add, &[sum, offset]))]
    }

    fn tag(&mut self, b: &mut Builder, origin: Origin) -> Value {
        let next = self.tags.len() as u64;
        b.constant(Type::I32, *self.tags.entry(origin).or_insert(next))
    }

    /// Emits the access for each of these origins.
    fn branch(&mut self, b: &mut Builder, access: &InstData, origins: &[Origin]) -> Values {
        let (root, offsets) = root_of(b.function, access.args[0]);
        let [tag, first] = self.parts[root].expect("the root of a split address has its parts");
        let is_first = match origins {
            [_] => b.constant(Type::Bool, 1),
            _ => {
                let wanted = self.tag(b, origins[0]);
                b.arith(Arith::Eq, &[tag, wanted])
            }
        };
        b.either(is_first, |b, is_first| {
            if !is_first {
                return self.branch(b, access, &origins[1..]);
            }
            let mut args = access.args.clone();
            if let Some(start) = origins[0].address(b) {
                args[0] =
                    [first].iter().chain(&offsets).fold(start, |at, &by| b.arith(Arith::Offset, &[at, by]));
            }
            b.emit(access.op, &args, &b.function.types_of(&access.results))
        })
    }
}
