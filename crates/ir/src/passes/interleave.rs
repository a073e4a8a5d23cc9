//! Turns accesses to private arrays whose address goes nowhere else into element operations.
//!
//! Executors keep such an array interleaved by lane, so an index that all lanes share is a plain
//! vector access and not a gather.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::bytes;
use crate::analysis::{Extension, Index, Origin, Origins};
use crate::{Arith, Builder, Function, Inst, InstData, Op, Slot, Type, Value};

/// Returns whether any array was interleaved.
pub fn run(function: &mut Function) -> bool {
    let cfg = function.cfg();
    let origins = Origins::new(function, &cfg);
    let slot_of = |value| if let Origin::Slot(slot) = origins.of(value) { Some(slot) } else { None };
    let element_sizes = choose_element_sizes(function, slot_of);
    if element_sizes.values().all(Option::is_none) {
        return false;
    }

    let mut indices = SecondaryMap::<Value, Option<ElementAddress>>::new();
    let mut loaded = SecondaryMap::<Value, Option<Value>>::new();
    for &block in &cfg.order {
        let mut builder = Builder::new(function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            builder.function.insts[inst].args.iter_mut().for_each(|arg| *arg = loaded[*arg].unwrap_or(*arg));
            let InstData { op, args, results, line } = builder.function.insts[inst].clone();
            builder.line = line;
            let address = if let Op::SlotAddress(_) = op { results.first() } else { args.first() };
            let array = address
                .and_then(|&address| slot_of(address))
                .and_then(|slot| Some((slot, element_sizes[slot]?)));
            match (op, array, args.first().and_then(|&address| indices[address])) {
                (Op::SlotAddress(_), Some((slot, size)), _) => {
                    builder.function.slots[slot].align = size;
                    indices[results[0]] = Some(ElementAddress { index: None, after: 0 });
                }
                (Op::Arith(Arith::Offset), Some((_, size)), Some(index)) => {
                    indices[results[0]] = Some(index.moved(&mut builder, args[1], size));
                }
                (_, Some((slot, _)), Some(index)) => {
                    access_elements(&mut builder, inst, slot, index, &mut loaded)
                }
                _ => builder.function.blocks[block].insts.push(inst),
            }
        }
        function.blocks[block].terminator.map_uses(|value| loaded[value].unwrap_or(value));
    }
    true
}

/// For each array that can be interleaved, the largest size that divides all its accesses and offsets.
fn choose_element_sizes(
    function: &Function,
    slot_of: impl Fn(Value) -> Option<Slot>,
) -> SecondaryMap<Slot, Option<u64>> {
    // The lowest bit that is set in any of these is the answer.
    let mut multiples = SecondaryMap::<Slot, u64>::new();
    let mut escaped = EntitySet::new();
    for block in function.blocks.keys() {
        for inst in function.insts_of(block) {
            let multiple = match inst.op {
                Op::Load { .. } => Some(function.type_of(inst.results[0]).bytes()),
                Op::Store { .. } => Some(function.type_of(inst.args[1]).bytes()),
                Op::Arith(Arith::Offset) => Some(
                    function
                        .as_constant(inst.args[1])
                        .unwrap_or_else(|| Index::of(function, inst.args[1]).scale),
                ),
                _ => None,
            };
            if let Some((multiple, slot)) =
                multiple.and_then(|multiple| Some((multiple, slot_of(inst.args[0])?)))
            {
                multiples[slot] |= multiple | 8;
            }
            escaped
                .extend(inst.args[usize::from(multiple.is_some())..].iter().filter_map(|&arg| slot_of(arg)));
        }
        escaped.extend(function.blocks[block].terminator.uses().filter_map(&slot_of));
    }
    let mut sizes = SecondaryMap::new();
    for (slot, &multiple) in
        multiples.iter().filter(|&(slot, &multiple)| multiple != 0 && !escaped.contains(slot))
    {
        sizes[slot] = Some(1 << multiple.trailing_zeros());
    }
    sizes
}

/// Where an address into an array points: `after` elements past an `I64` index.
#[derive(Clone, Copy)]
struct ElementAddress {
    index: Option<Value>,
    after: i64,
}

impl ElementAddress {
    fn moved(self, builder: &mut Builder, offset: Value, size: u64) -> ElementAddress {
        let elements = |bytes: u64| bytes as i64 / size as i64;
        if let Some(bytes) = builder.function.as_constant(offset) {
            return ElementAddress { after: self.after.wrapping_add(elements(bytes)), ..self };
        }
        let Index { value, extension, scale } = Index::of(builder.function, offset);
        let mut step = builder.resize(value, Type::I64, extension == Extension::Signed);
        if elements(scale) != 1 {
            step = builder.with_constant(Arith::Mul, step, elements(scale) as u64);
        }
        ElementAddress {
            index: Some(self.index.map_or(step, |index| builder.arith(Arith::Add, &[index, step]))),
            ..self
        }
    }

    /// The index as an `I32`. One that does not fit must stay outside the array.
    fn narrowed(self, builder: &mut Builder) -> Value {
        let index = self.index.unwrap_or_else(|| builder.constant(Type::I64, 0));
        let Index { value, extension, scale } = Index::of(builder.function, index);
        // Such a sum wraps only to or from a number that is far larger than any array.
        let is_exact = match extension {
            Extension::Signed => self.after.unsigned_abs() < 1 << 30,
            Extension::Unsigned => self.after == 0,
            Extension::None => false,
        };
        if is_exact && scale == 1 {
            return builder.with_constant(Arith::Add, value, self.after as u64);
        }
        let index = builder.with_constant(Arith::Add, index, self.after as u64);
        let saturated = builder.with_constant(Arith::UMin, index, i32::MAX as u64);
        builder.resize(saturated, Type::I32, false)
    }
}

fn access_elements(
    builder: &mut Builder,
    inst: Inst,
    slot: Slot,
    first: ElementAddress,
    loaded: &mut SecondaryMap<Value, Option<Value>>,
) {
    let InstData { args, results, .. } = builder.function.insts[inst].clone();
    let size = builder.function.slots[slot].align;
    let element = Type::integer(size).expect("element sizes are those of integers");
    let mut steps = 0..;
    for &value in args[1..].iter().chain(&results) {
        let ty = builder.type_of(value);
        let mut pieces = Vec::new();
        for (piece, step) in (0..ty.bytes() / size).zip(&mut steps) {
            let index = ElementAddress { after: first.after.wrapping_add(step), ..first }.narrowed(builder);
            if results.is_empty() {
                let piece = bytes::extract(builder, value, piece * size, element);
                builder.emit(Op::StoreElement(slot), &[index, piece], &[]);
            } else {
                pieces.push(builder.emit_one(Op::LoadElement(slot), &[index], element));
            }
        }
        if !results.is_empty() {
            loaded[value] = Some(bytes::join(builder, &pieces, ty));
        }
    }
}
