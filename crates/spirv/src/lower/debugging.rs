//! Adds the debugger's probes, and keeps each variable of the source readable in memory.
//!
//! A variable that the optimiser can turn into values gets a *mirror*, to which each store also goes. The kernel never
//! reads that, so its pointers keep their origins, and are checked as in any other run.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use weftcl_ir::Type::I64;
use weftcl_ir::debug::PROGRAM_SCOPE;
use weftcl_ir::{Arith, Builder, Function, Op, Probe, Slot, SourceLine, SourceProbe, Terminator, Value};

use super::Lowerer;
use super::probes::Style;
use crate::binary::{Id, Instruction};
use crate::debug_info::{DebugInst, DebugOp, DebugReader};
use crate::decode::FunctionOutline;
use crate::error::Result;
use crate::expand::Emit;
use crate::names::plain_name;

const VARIABLE: Op = Op::Probe(Probe::Source(SourceProbe::Variable));

#[derive(Default)]
pub struct DebugState {
    scope: Option<u32>,
    /// Up to this position in the module, the function only stores its parameters.
    pub prologue_end: usize,
    own_id: Id,
    /// The slots of the variables whose values the module gives in place of their addresses.
    homes: FxHashMap<u32, Slot>,
}

impl<'m> Lowerer<'_, 'm> {
    fn probe_source(&mut self, probe: SourceProbe, operands: &[Value]) {
        self.b.emit(Op::Probe(Probe::Source(probe)), operands, &[]);
    }

    pub(super) fn begin_debugging(&mut self, outline: &FunctionOutline) {
        let (unit, Some(reader)) = (self.scope, &mut self.program.debug) else { return };
        self.debug.own_id = outline.id;
        let first_block = unit.module.instructions(outline.body.clone()).skip(1);
        for inst in first_block.take_while(|inst| inst.op != spirv::Op::Label) {
            if let Some(declare) = DebugInst::of(inst, unit).filter(|it| it.op == DebugOp::DECLARE)
                && let Some(variable) = declare.id(0).and_then(|id| reader.variable(unit, id))
                && reader.info.variables[variable as usize].is_parameter
            {
                self.debug.prologue_end = inst.end();
            }
        }
        let is_entry = unit.module.entry_points.iter().any(|entry| entry.0 == outline.id);
        if is_entry || self.program.is_block_kernel((unit.index, outline.id)) {
            self.probe_source(SourceProbe::Start, &[]);
        }
    }

    /// The operand that names the current scope, if the program is for the debugger.
    pub(super) fn scope_operand(&mut self) -> Option<Value> {
        let reader = self.program.debug.as_mut()?;
        let scope =
            *self.debug.scope.get_or_insert_with(|| reader.plain_function(plain_name(&self.b.function.name)));
        Some(self.b.constant(I64, scope.into()))
    }

    pub(super) fn declares_variable(&self, inst: Instruction<'m>) -> bool {
        self.program.debug.is_some()
            && DebugInst::of(inst, self.scope).is_some_and(|it| it.op == DebugOp::DECLARE)
    }

    pub(super) fn debug_instruction(&mut self, inst: Instruction<'m>) -> Result<()> {
        let unit = self.scope;
        if let Some((file, line)) = DebugInst::of(inst, unit).and_then(DebugInst::line) {
            self.b.line = SourceLine { file: self.program.file_number((unit.index, file)), line };
        }
        let Some((reader, inst)) = self.program.debug.as_mut().zip(DebugInst::of(inst, unit)) else {
            return Ok(());
        };
        if inst.op == DebugOp::SCOPE {
            let scope = Some(reader.scope(unit, inst.id(0))).filter(|&scope| scope != PROGRAM_SCOPE);
            self.debug.scope = scope.or(self.debug.scope);
        }
        if !matches!(inst.op, DebugOp::DECLARE | DebugOp::VALUE) {
            return Ok(());
        }
        let Some(variable) = inst.id(0).and_then(|id| reader.variable(unit, id)) else { return Ok(()) };
        let size = reader.info.size_of(&reader.info.variables[variable as usize].ty);
        let known = inst.id(1).filter(|_| DebugReader::is_identity(unit, inst.id(2)));
        let address = match (inst.op, known.and_then(|id| self.operand(id).ok())) {
            (DebugOp::DECLARE, Some(pointer)) if unit.pointee(&pointer.ty).is_ok() => pointer.parts[0],
            (DebugOp::VALUE, Some(value)) if value.ty.size == size && !value.ty.is_aggregate() => {
                let new = || self.b.function.add_slot(size.max(1), size.next_power_of_two());
                let slot = *self.debug.homes.entry(variable).or_insert_with(new);
                let address = self.b.emit_one(Op::SlotAddress(slot), &[], I64);
                self.store_runs(address, &value.ty.runs()?, &value.parts, Style::INTERNAL);
                address
            }
            _ => self.b.constant(I64, 0),
        };
        let variable = self.b.constant(I64, variable.into());
        self.b.emit(VARIABLE, &[variable, address], &[]);
        Ok(())
    }

    /// A call of the function itself becomes a jump.
    pub(super) fn probe_call(&mut self, callee: Id) {
        if let Some(scope) = self.scope_operand().filter(|_| callee != self.debug.own_id) {
            self.probe_source(SourceProbe::Call, &[scope]);
        }
    }

    pub(super) fn finish_debugging(&mut self) {
        if self.program.debug.is_some() {
            probe_control(self.b.function);
            mirror_variables(self.b.function);
        }
    }
}

fn probe_control(function: &mut Function) {
    let cfg = function.cfg();
    for &block in &cfg.order {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut b = Builder::new(function, block);
        let probe = |b: &mut Builder, probe, operands: &[Value]| {
            b.emit(Op::Probe(Probe::Source(probe)), operands, &[])
        };
        if cfg.predecessors(block).iter().any(|&from| cfg.position(from) >= cfg.position(block)) {
            probe(&mut b, SourceProbe::Iteration, &[]);
        }
        for inst in insts {
            if b.function.insts[inst].op == Op::Barrier {
                probe(&mut b, SourceProbe::Wait, &[]);
            }
            b.function.blocks[block].insts.push(inst);
        }
        if let Terminator::Return(values) = b.function.blocks[block].terminator.clone() {
            probe(&mut b, SourceProbe::Return, &values[..values.len().min(16)]);
        }
    }
}

fn mirror_variables(function: &mut Function) {
    let order = &function.cfg().order;
    let (mut places, mut declared, mut escaped) =
        (FxHashMap::default(), EntitySet::new(), EntitySet::<Slot>::new());
    for &block in order {
        for inst in function.insts_of(block) {
            let place: Option<(Slot, u64)> = inst.args.first().and_then(|arg| places.get(arg).copied());
            let step = inst.args.get(1).and_then(|&arg| function.as_constant(arg));
            let other_uses = match (inst.op, step) {
                (Op::SlotAddress(slot), _) => {
                    places.insert(inst.results[0], (slot, 0));
                    &[][..]
                }
                (Op::Arith(Arith::Offset), Some(step)) => {
                    places.extend(
                        place.map(|(slot, offset)| (inst.results[0], (slot, offset.wrapping_add(step)))),
                    );
                    &[]
                }
                (VARIABLE, _) => {
                    declared.extend(places.get(&inst.args[1]).map(|place| place.0));
                    &[]
                }
                (Op::Load { .. } | Op::Store { .. } | Op::Probe(_), _) => {
                    inst.args.get(1..).unwrap_or_default()
                }
                _ => &inst.args,
            };
            escaped.extend(other_uses.iter().filter_map(|value| Some(places.get(value)?.0)));
        }
        escaped
            .extend(function.blocks[block].terminator.uses().filter_map(|value| Some(places.get(&value)?.0)));
    }
    let mirrored =
        Vec::from_iter(declared.keys().filter(|&slot| declared.contains(slot) && !escaped.contains(slot)));
    let mirrors = FxHashMap::from_iter(
        mirrored.into_iter().map(|slot| (slot, function.slots.push(function.slots[slot]))),
    );
    for &block in order {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut b = Builder::new(function, block);
        for inst in insts {
            let mut data = b.function.insts[inst].clone();
            let operand = usize::from(data.op == VARIABLE);
            let place = data.args.get(operand).and_then(|address| places.get(address));
            let mirror = place.and_then(|(slot, offset)| Some((*mirrors.get(slot)?, *offset)));
            let mirror = mirror.filter(|_| matches!(data.op, VARIABLE | Op::Store { .. }));
            if data.op != VARIABLE || mirror.is_none() {
                b.function.blocks[block].insts.push(inst);
            }
            if let Some((mirror, offset)) = mirror {
                b.line = data.line;
                let start = b.emit_one(Op::SlotAddress(mirror), &[], I64);
                data.args[operand] = b.offset_by(start, offset);
                b.emit(data.op, &data.args, &[]);
            }
        }
    }
}
