//! Finds the object that each address was derived from, which is what its accesses are checked against.

use cranelift_entity::SecondaryMap;

use crate::{Arith, Builder, Cfg, Function, GlobalId, InstData, Op, Slot, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// An index into the function's parameters.
    Parameter(usize),
    Global(GlobalId),
    Slot(Slot),
    /// The pixels of the image that is this parameter of the kernel.
    Pixels(u32),
    Unknown,
}

impl Origin {
    /// Emits the address that it names, unless it is unknown.
    pub fn address(self, builder: &mut Builder) -> Option<Value> {
        let op = match self {
            Origin::Parameter(index) => return Some(builder.function.params()[index]),
            Origin::Global(global) => Op::GlobalAddress(global),
            Origin::Slot(slot) => Op::SlotAddress(slot),
            Origin::Pixels(parameter) => Op::Pixels(parameter),
            Origin::Unknown => return None,
        };
        Some(builder.emit_one(op, &[], Type::I64))
    }
}

/// `None` is a null pointer, or a value not reached yet: it agrees with any origin.
pub struct Origins(SecondaryMap<Value, Option<Origin>>);

impl Origins {
    pub fn new(function: &Function, cfg: &Cfg) -> Origins {
        let mut origins = Origins(SecondaryMap::with_capacity(function.values.len()));
        for value in
            function.values.keys().filter(|&value| function.as_constant(value).is_some_and(|c| c != 0))
        {
            origins.0[value] = Some(Origin::Unknown);
        }
        for (index, &param) in function.params().iter().enumerate() {
            origins.0[param] = Some(Origin::Parameter(index));
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                for inst in function.insts_of(block) {
                    let origin = origins.of_results(inst);
                    inst.results.iter().for_each(|&result| origins.0[result] = origin);
                }
                for edge in function.blocks[block].terminator.edges() {
                    for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                        let merged = merge(origins.0[param], origins.0[arg]);
                        let is_new = std::mem::replace(&mut origins.0[param], merged) != merged;
                        changed |= is_new && cfg.position(edge.target) <= cfg.position(block);
                    }
                }
            }
        }
        origins
    }

    fn of_results(&self, inst: &InstData) -> Option<Origin> {
        match inst.op {
            Op::SlotAddress(slot) => Some(Origin::Slot(slot)),
            Op::GlobalAddress(global) => Some(Origin::Global(global)),
            Op::Pixels(parameter) => Some(Origin::Pixels(parameter)),
            Op::Arith(Arith::Offset) => self.0[inst.args[0]],
            Op::Arith(Arith::Select) => merge(self.0[inst.args[1]], self.0[inst.args[2]]),
            _ => Some(Origin::Unknown),
        }
    }

    pub fn of(&self, address: Value) -> Origin {
        self.0[address].unwrap_or(Origin::Unknown)
    }
}

fn merge(a: Option<Origin>, b: Option<Origin>) -> Option<Origin> {
    match (a, b) {
        (Some(a), Some(b)) if a != b => Some(Origin::Unknown),
        _ => a.or(b),
    }
}
