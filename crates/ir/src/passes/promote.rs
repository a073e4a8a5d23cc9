//! Turns private variables that are only read and written at constant offsets into SSA values.
//!
//! A variable is cut into fragments wherever an access starts or ends, which serves structs, vectors,
//! unions and arrays alike.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntitySet, SecondaryMap};

use super::bytes;
use super::ssa::{Frontiers, Usage};
use crate::{
    Arith, Block, Builder, Dialect, Dominators, Function, Inst, InstData, Op, Probe, Slot, Type, Value,
};

/// A load or store of a variable.
struct SlotAccess {
    slot: Slot,
    offset: u64,
    ty: Type,
    count: u64,
    is_write: bool,
}

struct SlotOffsets {
    /// The variable and offset that an address stands for.
    of: SecondaryMap<Value, Option<(Slot, u64)>>,
    escaped: EntitySet<Slot>,
}

impl SlotOffsets {
    fn find(function: &Function, order: &[Block]) -> SlotOffsets {
        let mut places = SlotOffsets { of: SecondaryMap::new(), escaped: EntitySet::new() };
        for &block in order {
            for inst in function.insts_of(block) {
                let step = inst.args.get(1).and_then(|&offset| function.as_constant(offset));
                let mut other_uses = &inst.args[..];
                match (inst.op, step) {
                    (Op::SlotAddress(slot), _) => places.of[inst.results[0]] = Some((slot, 0)),
                    (Op::Arith(Arith::Offset), Some(step)) => {
                        let moved =
                            places.of[inst.args[0]].map(|(slot, offset)| (slot, offset.wrapping_add(step)));
                        (places.of[inst.results[0]], other_uses) = (moved, &[]);
                    }
                    (Op::Probe(_), _) if places.probed(function, inst).is_some() => other_uses = &[],
                    _ if places.access(function, inst).is_some() => other_uses = &inst.args[1..],
                    (Op::LoadElement(slot) | Op::StoreElement(slot), _) => _ = places.escaped.insert(slot),
                    _ => {}
                }
                other_uses.iter().for_each(|&value| places.escape(value));
            }
            function.blocks[block].terminator.uses().for_each(|value| places.escape(value));
        }
        places
    }

    fn escape(&mut self, value: Value) {
        self.escaped.extend(self.of[value].map(|(slot, _)| slot));
    }

    /// The variable that a probe is about, if that has not escaped and the probe can find no fault.
    fn probed(&self, function: &Function, inst: &InstData) -> Option<Slot> {
        let Op::Probe(probe) = inst.op else { return None };
        let (slot, offset) =
            self.of[*inst.args.first()?].filter(|&(slot, _)| !self.escaped.contains(slot))?;
        let is_sound = match probe {
            Probe::Access(touch) => {
                offset.is_multiple_of(touch.alignment.into())
                    && offset.checked_add(touch.size.into())? <= function.slots[slot].size
            }
            _ => probe == Probe::Declare,
        };
        is_sound.then_some(slot)
    }

    /// The access, if the instruction is one that lies inside a variable that has not escaped.
    fn access(&self, function: &Function, inst: &InstData) -> Option<SlotAccess> {
        let (values, is_write) = match inst.op {
            Op::Load { .. } | Op::LoadElement(_) => (&inst.results[..], false),
            Op::Store { .. } | Op::StoreElement(_) => (&inst.args[1..], true),
            _ => return None,
        };
        let (ty, count) = (function.type_of(values[0]), values.len() as u64);
        let place = match inst.op {
            Op::LoadElement(slot) | Op::StoreElement(slot) => {
                function.as_constant(inst.args[0]).map(|index| (slot, index * ty.bytes()))
            }
            _ => self.of[inst.args[0]],
        };
        let (slot, offset) = place.filter(|&(slot, _)| !self.escaped.contains(slot))?;
        let is_inside = offset.checked_add(ty.bytes() * count)? <= function.slots[slot].size;
        is_inside.then_some(SlotAccess { slot, offset, ty, count, is_write })
    }
}

#[derive(Default)]
struct Fragments {
    /// The index of the fragment that starts at each place.
    starts: BTreeMap<(Slot, u64), usize>,
    types: Vec<Type>,
}

impl Fragments {
    fn cut(accesses: &[(Block, SlotAccess)]) -> Fragments {
        let elements = accesses.iter().flat_map(|(_, access)| {
            (0..access.count).map(|index| (access.slot, access.offset + index * access.ty.bytes(), access.ty))
        });
        let elements: BTreeSet<(Slot, u64, Type)> = elements.collect();
        let cuts: BTreeSet<(Slot, u64)> = elements
            .iter()
            .flat_map(|&(slot, start, ty)| [(slot, start), (slot, start + ty.bytes())])
            .collect();
        let mut fragments = Fragments::default();
        for &(slot, start, ty) in &elements {
            let mut offset = start;
            while offset < start + ty.bytes() {
                let next_cut = cuts.range((slot, offset + 1)..).next().map_or(offset + 1, |&(_, cut)| cut);
                let size = 1 << (next_cut - offset).ilog2();
                let index = *fragments.starts.entry((slot, offset)).or_insert(fragments.types.len());
                if index == fragments.types.len() {
                    fragments.types.extend(Type::integer(size));
                }
                // Floats sort last, so they win over the integers that copy them.
                if size == ty.bytes() {
                    fragments.types[index] = ty;
                }
                offset += size;
            }
        }
        fragments
    }

    fn of_variable(&self, slot: Slot) -> impl Iterator<Item = usize> {
        self.starts.range((slot, 0)..(slot, u64::MAX)).map(|(_, &index)| index)
    }

    /// The fragments of one element of an access, each with its offset in the element.
    fn of(&self, access: &SlotAccess, element: u64) -> impl Iterator<Item = (u64, usize)> {
        let start = access.offset + element * access.ty.bytes();
        let found = self.starts.range((access.slot, start)..(access.slot, start + access.ty.bytes()));
        found.map(move |(&(_, offset), &index)| (offset - start, index))
    }
}

/// Returns whether anything was promoted.
pub fn run(function: &mut Function) -> bool {
    run_from(function, 0)
}

/// Leaves the first `kept` slots in memory, because other code shares them.
pub fn run_from(function: &mut Function, kept: usize) -> bool {
    if !function.all_insts().any(|inst| { inst.op }.slot_mut().is_some()) {
        return false;
    }
    let cfg = function.cfg();
    let dominators = function.dominators();
    let order = dominators.preorder(&cfg);
    let mut places = SlotOffsets::find(function, &order);
    places.escaped.extend(function.slots.keys().take(kept));
    let (mut accesses, mut declarations) = (Vec::new(), Vec::new());
    for &block in &order {
        for inst in function.insts_of(block) {
            if inst.op == Op::Probe(Probe::Declare) {
                declarations.extend(places.probed(function, inst).map(|slot| (block, slot)));
            }
            accesses.extend(places.access(function, inst).map(|access| (block, access)));
        }
    }
    if accesses.is_empty() && declarations.is_empty() {
        return false;
    }

    let fragments = Fragments::cut(&accesses);
    let mut usages = vec![Usage::default(); fragments.types.len()];
    for &(block, slot) in &declarations {
        fragments.of_variable(slot).for_each(|fragment| usages[fragment].note(block, true, &dominators));
    }
    for (block, access) in &accesses {
        for (_, fragment) in (0..access.count).flat_map(|element| fragments.of(access, element)) {
            usages[fragment].note(*block, access.is_write, &dominators);
        }
    }
    let frontiers = Frontiers::new(&cfg, &dominators);
    let mut params = SecondaryMap::<Block, Vec<(usize, Value)>>::new();
    for (fragment, usage) in usages.iter().enumerate() {
        for join in frontiers.joins(usage) {
            params[join].push((fragment, function.add_param(join, fragments.types[fragment])));
        }
    }

    let writes = vec![Vec::new(); usages.len()];
    let mut renamer = Renamer { fragments, dominators: &dominators, writes, loaded: SecondaryMap::new() };
    for &block in &order {
        renamer.rewrite(&mut Builder::new(function, block), &places, &params);
    }
    true
}

struct Renamer<'a> {
    fragments: Fragments,
    dominators: &'a Dominators,
    /// For each fragment, a stack of the values written along the way down the dominator tree.
    writes: Vec<Vec<(Block, Value)>>,
    loaded: SecondaryMap<Value, Option<Value>>,
}

impl Renamer<'_> {
    fn rewrite(
        &mut self,
        builder: &mut Builder,
        places: &SlotOffsets,
        params: &SecondaryMap<Block, Vec<(usize, Value)>>,
    ) {
        let block = builder.block;
        params[block].iter().for_each(|&(fragment, param)| self.writes[fragment].push((block, param)));
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            let access = places.access(builder.function, &builder.function.insts[inst]);
            if let Some(slot) = places.probed(builder.function, &builder.function.insts[inst]) {
                self.drop_probe(builder, inst, slot);
                continue;
            }
            builder.function.insts[inst]
                .args
                .iter_mut()
                .for_each(|arg| *arg = self.loaded[*arg].unwrap_or(*arg));
            match access {
                Some(access) => self.replace(builder, inst, &access),
                None => builder.function.blocks[block].insts.push(inst),
            }
        }
        let mut terminator = std::mem::take(&mut builder.function.blocks[block].terminator);
        terminator.map_uses(|value| self.loaded[value].unwrap_or(value));
        for edge in terminator.edges_mut() {
            edge.args.extend(params[edge.target].iter().map(|&(fragment, _)| self.read(builder, fragment)));
        }
        builder.terminate(terminator);
    }

    fn drop_probe(&mut self, builder: &mut Builder, inst: Inst, slot: Slot) {
        let InstData { op, args, line, .. } = builder.function.insts[inst].clone();
        builder.line = line;
        for fragment in self.fragments.of_variable(slot).take_while(|_| op == Op::Probe(Probe::Declare)) {
            let value =
                builder.emit_one(Op::Probe(Probe::Unwritten), &args[2..], self.fragments.types[fragment]);
            self.writes[fragment].push((builder.block, value));
        }
    }

    fn replace(&mut self, builder: &mut Builder, inst: Inst, access: &SlotAccess) {
        let InstData { args, results, line, .. } = builder.function.insts[inst].clone();
        builder.line = line;
        for element in 0..access.count {
            let fragments: Vec<(u64, usize)> = self.fragments.of(access, element).collect();
            if access.is_write {
                for (offset, fragment) in fragments {
                    let piece = bytes::extract(
                        builder,
                        args[1 + element as usize],
                        offset,
                        self.fragments.types[fragment],
                    );
                    self.writes[fragment].push((builder.block, piece));
                }
            } else {
                let pieces: Vec<Value> =
                    fragments.iter().map(|&(_, fragment)| self.read(builder, fragment)).collect();
                self.loaded[results[element as usize]] = Some(bytes::join(builder, &pieces, access.ty));
            }
        }
    }

    /// A variable that was never written reads as zero.
    fn read(&mut self, builder: &mut Builder, fragment: usize) -> Value {
        let writes = &mut self.writes[fragment];
        while writes.pop_if(|&mut (writer, _)| !self.dominators.dominates(writer, builder.block)).is_some() {}
        writes.last().map_or_else(|| builder.constant(self.fragments.types[fragment], 0), |&(_, value)| value)
    }
}
