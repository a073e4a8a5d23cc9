//! Orders the moves of an edge, which in the IR all happen at once.

use rustc_hash::FxHashMap;

use super::code::Move;
use super::register::TypedRegister;

/// No move of the result overwrites the source of a later one. A cycle goes through `scratch`.
pub fn in_safe_order(mut moves: Vec<Move>, scratch: u32) -> Box<[Move]> {
    let staying: Vec<u32> =
        moves.extract_if(.., |step| step.from.index == step.to).map(|step| step.to).collect();
    // A register that moves to itself gets a reader that never finishes, so its value is never consumed.
    let mut readers: FxHashMap<u32, usize> = staying.into_iter().map(|register| (register, 1)).collect();
    moves.iter().for_each(|step| *readers.entry(step.from.index).or_default() += 1);
    let mut pending: FxHashMap<u32, Move> = moves.iter().map(|step| (step.to, *step)).collect();

    let mut ordered = Vec::with_capacity(moves.len());
    let mut drain_from = |mut register: u32,
                          saved: Option<u32>,
                          pending: &mut FxHashMap<u32, Move>,
                          ordered: &mut Vec<Move>| {
        while (saved == Some(register) || readers.get(&register).is_none_or(|&count| count == 0))
            && let Some(mut step) = pending.remove(&register)
        {
            register = step.from.index;
            let remaining = readers.entry(register).and_modify(|count| *count -= 1).or_default();
            step.is_last_use &= *remaining == 0;
            if saved == Some(register) {
                step.from.index = scratch;
            }
            ordered.push(step);
        }
    };
    moves.iter().for_each(|step| drain_from(step.to, None, &mut pending, &mut ordered));
    // Only cycles are left, so each source is about to be overwritten.
    for step in &moves {
        if let Some(reader) = pending.values().find(|reader| reader.from.index == step.to) {
            ordered.push(Move {
                from: TypedRegister { index: step.to, ..reader.from },
                to: scratch,
                is_last_use: true,
            });
            drain_from(step.to, Some(step.to), &mut pending, &mut ordered);
        }
    }
    ordered.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use weftcl_ir::Type;

    #[test]
    fn any_assignment_of_four_registers_comes_out_right() {
        for sources in (0..4u32.pow(4)).map(|code| [0, 1, 2, 3].map(|digit| code >> (2 * digit) & 3)) {
            let moves = (0..).zip(sources).map(|(to, index)| Move {
                from: TypedRegister { index, ty: Type::I32 },
                to,
                is_last_use: true,
            });
            let mut registers = [0, 1, 2, 3, 99];
            for step in in_safe_order(moves.collect(), 4) {
                let (from, to) = (step.from.index as usize, step.to as usize);
                if step.is_last_use { registers.swap(from, to) } else { registers[to] = registers[from] }
            }
            assert_eq!(registers[..4], sources);
        }
    }
}
