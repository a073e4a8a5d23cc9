//! Gives a loop its own copy of the elements that it uses of a private array, if it indexes that only by constants.
//!
//! The copy can then be promoted to values, although code outside the loop keeps the array in memory.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{canonical, replace_insts};
use crate::analysis::{LoopId, Schedule};
use crate::{Arith, Builder, Function, InstData, Op, Slot, Type, Value, Values};

/// More elements than this would be spilled anyway.
const MAX_ELEMENTS: usize = 160;

#[derive(Clone, Copy)]
struct Element {
    /// A float, if the loop stores one there.
    ty: Type,
    is_stored: bool,
}

/// Returns whether any loop got a copy.
pub fn run(function: &mut Function) -> bool {
    if !function.all_insts().any(|inst| matches!(inst.op, Op::StoreElement(_))) {
        return false;
    }
    canonical::run(function);
    let (schedule, mut has_changed) = (function.schedule(), false);
    // Outer loops come first, and leave nothing to do for those inside them.
    for id in schedule.loops.all.keys().rev() {
        let Some(exit) = schedule.exit(id) else { continue };
        let mut copies = SecondaryMap::<Slot, Option<Slot>>::new();
        for (array, elements) in constant_arrays(function, &schedule, id) {
            let copy = function.add_slot(function.slots[array].size, function.slots[array].align);
            copies[array] = Some(copy);
            let mut b = Builder::new(function, schedule.preheader(id));
            for (&index, element) in &elements {
                let (number, address) = (b.constant(Type::I32, index), place_in(&mut b, copy, index));
                let bits = b.emit_one(Op::LoadElement(array), &[number], element.ty.as_integer());
                let value = b.reinterpret(bits, element.ty);
                b.store(address, value);
            }
            b.block = exit;
            let own = b.function.blocks[exit].insts.len();
            for (&index, element) in elements.iter().filter(|(_, element)| element.is_stored) {
                let (number, address) = (b.constant(Type::I32, index), place_in(&mut b, copy, index));
                let bits = b.load(address, element.ty.as_integer());
                b.emit(Op::StoreElement(array), &[number, bits], &[]);
            }
            function.blocks[exit].insts.rotate_left(own);
        }
        if copies.values().any(Option::is_some) {
            has_changed = true;
            replace_insts(function, &schedule.loops.all[id].blocks, |b, inst| redirect(b, inst, &copies));
        }
    }
    has_changed
}

fn place_in(b: &mut Builder, copy: Slot, index: u64) -> Value {
    let start = b.emit_one(Op::SlotAddress(copy), &[], Type::I64);
    b.with_constant(Arith::Offset, start, index * b.function.slots[copy].align)
}

fn redirect(b: &mut Builder, inst: &InstData, copies: &SecondaryMap<Slot, Option<Slot>>) -> Option<Values> {
    let (Op::LoadElement(array) | Op::StoreElement(array)) = inst.op else { return None };
    let address = place_in(b, copies[array]?, b.function.as_constant(inst.args[0])?);
    inst.args.get(1).inspect(|&&value| b.store(address, value));
    Some(inst.results.iter().map(|&result| b.load(address, b.type_of(result))).collect())
}

/// The arrays that the loop stores to, and indexes only by constants that are in bounds.
fn constant_arrays(
    function: &Function,
    schedule: &Schedule,
    id: LoopId,
) -> BTreeMap<Slot, BTreeMap<u64, Element>> {
    let (mut arrays, mut refused) = (BTreeMap::<Slot, BTreeMap<u64, Element>>::new(), EntitySet::new());
    for inst in schedule.loops.all[id].blocks.iter().flat_map(|&block| function.insts_of(block)) {
        if inst.op.suspends() {
            return BTreeMap::new();
        }
        let (Op::LoadElement(array) | Op::StoreElement(array)) = inst.op else { continue };
        let length = function.slots[array].size / function.slots[array].align;
        let Some(index) = function.as_constant(inst.args[0]).filter(|&index| index < length) else {
            refused.insert(array);
            continue;
        };
        let moved = *inst.results.first().unwrap_or_else(|| &inst.args[1]);
        let unstored = Element { ty: function.type_of(moved), is_stored: false };
        let element = arrays.entry(array).or_default().entry(index).or_insert(unstored);
        element.is_stored |= inst.results.is_empty();
        if let Some((Arith::FloatBits, &[float])) = function.as_arith(moved) {
            element.ty = function.type_of(float);
        }
    }
    arrays.retain(|&array, elements| {
        !refused.contains(array) && elements.len() <= MAX_ELEMENTS && elements.values().any(|it| it.is_stored)
    });
    arrays
}
