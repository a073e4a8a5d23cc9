//! Unroll and jam: one work-item does the work of several rows, side by side. What does not depend on the row is done once
//! for all of them, so a matrix product keeps a tile of sums in registers.

use cranelift_entity::{EntitySet, SecondaryMap};
use serde::{Deserialize, Serialize};
use weftcl_ir::{Arith, Builder, Function, InstData, Op, SourceLine, Terminator, Value, Values, WorkItem};

/// The most instructions that a kernel may have for all its rows.
const MAX_SIZE: usize = 8_000;

/// How the rows of a tile lie among the positions.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RowSpacing {
    pub rows: usize,
    pub dimension: u8,
    pub stride: u64,
}

/// No source has so many files, so the higher bits of a file's number can tell the driver which row has called it.
const ROW_SHIFT: u32 = 28;

fn line_in_row(line: SourceLine, row: usize) -> SourceLine {
    SourceLine { file: line.file | (row as u32) << ROW_SHIFT, ..line }
}

/// The true line of an instruction, and its row of the tile.
pub fn line_and_row(line: SourceLine) -> (SourceLine, u64) {
    (SourceLine { file: line.file % (1 << ROW_SHIFT), ..line }, (line.file >> ROW_SHIFT).into())
}

/// Gives nothing if rows may take different paths, or if they would share no load in a loop.
pub fn jammed(kernel: &Function, spacing: RowSpacing) -> Option<Function> {
    let (own, schedule) = (row_values(kernel, spacing), kernel.schedule());
    let is_plain = |inst: &InstData| {
        matches!(
            inst.op,
            Op::Arith(_) | Op::Math(_) | Op::WorkItem(_) | Op::GlobalAddress(_) | Op::Barrier | Op::Rare
        ) || matches!(inst.op, Op::Load { volatile: false } | Op::Store { volatile: false })
    };
    let is_shared_load = |inst: &InstData| matches!(inst.op, Op::Load { .. }) && !own.contains(inst.args[0]);
    let in_loops = || schedule.order.iter().filter(|&&block| schedule.loops.depth(block) > 0);
    let is_possible = kernel.size() * spacing.rows <= MAX_SIZE
        && kernel.all_insts().all(is_plain)
        && kernel.blocks.values().flat_map(|block| block.terminator.operands()).all(|&it| !own.contains(it))
        && in_loops().flat_map(|&block| kernel.insts_of(block)).any(is_shared_load);
    is_possible.then(|| copy_rows(kernel.clone(), &own, spacing))
}

fn is_position(op: Op, spacing: RowSpacing) -> bool {
    op == Op::WorkItem(WorkItem::Position(spacing.dimension))
}

/// The values that differ from row to row.
fn row_values(kernel: &Function, spacing: RowSpacing) -> EntitySet<Value> {
    // Where a group's rows follow each other in one dimension, a remainder of the position is the column.
    let is_column = |inst: &InstData| {
        let (Op::Arith(op @ (Arith::And | Arith::URem)), &[mut position, constant]) =
            (inst.op, &inst.args[..])
        else {
            return false;
        };
        while let Some((Arith::Truncate | Arith::SExtend | Arith::UExtend, &[inner])) =
            kernel.as_arith(position)
            && kernel.type_of(position).bits() >= 32
        {
            position = inner;
        }
        let period = kernel.as_constant(constant).and_then(|bits| match op {
            Arith::And => bits.checked_add(1)?.checked_next_power_of_two(),
            _ => Some(bits),
        });
        period.is_some_and(|period| period > 0 && spacing.stride.is_multiple_of(period))
            && kernel.producer(position).is_some_and(|it| is_position(it.op, spacing))
    };
    let (mut own, mut has_grown, order) = (EntitySet::new(), true, &kernel.cfg().order);
    while std::mem::take(&mut has_grown) {
        for &block in order {
            for inst in kernel.insts_of(block) {
                if is_position(inst.op, spacing)
                    || inst.args.iter().any(|&it| own.contains(it)) && !is_column(inst)
                {
                    own.extend(inst.results.iter().copied());
                }
            }
            for edge in kernel.blocks[block].terminator.edges() {
                for (&param, &arg) in kernel.blocks[edge.target].params.iter().zip(&edge.args) {
                    has_grown |= own.contains(arg) && own.insert(param);
                }
            }
        }
    }
    own
}

fn copy_rows(mut kernel: Function, own: &EntitySet<Value>, spacing: RowSpacing) -> Function {
    // For each such value, its copies for the rows after the first.
    let (mut copies, order) = (SecondaryMap::<Value, Values>::new(), &kernel.cfg().order);
    let in_row = |copies: &SecondaryMap<Value, Values>, value: Value, row: usize| {
        copies[value].get(row - 1).copied().unwrap_or(value)
    };
    let params = Vec::from_iter(kernel.blocks.values().map(|block| block.params.clone()));
    for (block, params) in kernel.blocks.keys().zip(&params) {
        for &param in params.iter().filter(|&&param| own.contains(param)) {
            copies[param] =
                (1..spacing.rows).map(|_| kernel.add_param(block, kernel.type_of(param))).collect();
        }
    }
    for &block in order {
        let mut b = Builder::new(&mut kernel, block);
        for inst in std::mem::take(&mut b.function.blocks[block].insts) {
            b.function.blocks[block].insts.push(inst);
            let data = b.function.insts[inst].clone();
            let telling = if data.results.is_empty() { &data.args } else { &data.results };
            for row in (1..spacing.rows).filter(|_| telling.iter().any(|&value| own.contains(value))) {
                b.line = line_in_row(data.line, row);
                let args = Values::from_iter(data.args.iter().map(|&arg| in_row(&copies, arg, row)));
                let results = match is_position(data.op, spacing) {
                    true => Values::from_elem(
                        b.with_constant(Arith::Add, data.results[0], row as u64 * spacing.stride),
                        1,
                    ),
                    false => b.emit(data.op, &args, &b.function.types_of(&data.results)),
                };
                data.results.iter().zip(results).for_each(|(&first, copy)| copies[first].push(copy));
            }
        }
        let terminator: &mut Terminator = &mut kernel.blocks[block].terminator;
        for edge in terminator.edges_mut() {
            let passed = params[edge.target.as_u32() as usize].iter().zip(edge.args.clone());
            for (_, arg) in passed.filter(|&(&param, _)| own.contains(param)) {
                edge.args.extend((1..spacing.rows).map(|row| in_row(&copies, arg, row)));
            }
        }
    }
    kernel
}
