//! Writes the IR as text, for tests and dumps. Values and blocks are numbered as they appear.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use crate::{Cfg, Dialect, Edge, Module, Ssa, Terminator, Type, Value};

impl Display for Module {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (id, global) in &self.globals {
            writeln!(out, "{id} = {:?} {}: {} bytes", global.space, global.name, global.size)?;
        }
        self.functions.values().try_for_each(|function| write!(out, "{function}"))
    }
}

/// The alternate form leaves out the name.
impl<O: Dialect> Display for Ssa<O> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let cfg = self.cfg();
        let mut names = Names { function: self, cfg: &cfg, numbers: FxHashMap::default() };
        let returns = Vec::from_iter(self.returns.iter().map(ToString::to_string)).join(", ");
        let (name, arrow) =
            (if out.alternate() { "" } else { &self.name }, if returns.is_empty() { "" } else { " -> " });
        writeln!(out, "function {name}{arrow}{returns} {{")?;
        let insts = cfg.order.iter().flat_map(|&block| self.insts_of(block));
        for slot in BTreeSet::from_iter(insts.filter_map(|inst| { inst.op }.slot_mut().copied())) {
            writeln!(out, "    {slot} = {} bytes, align {}", self.slots[slot].size, self.slots[slot].align)?;
        }
        for (position, &block) in cfg.order.iter().enumerate() {
            writeln!(out, "b{position}({}):", names.define(&self.blocks[block].params))?;
            for inst in self.insts_of(block) {
                let results = names.define(&inst.results) + if inst.results.is_empty() { "" } else { " = " };
                let text = format!("    {results}{} {}", inst.op.mnemonic(), names.list(&inst.args));
                writeln!(out, "{}", text.trim_end())?;
            }
            let text = match &self.blocks[block].terminator {
                Terminator::Jump(edge) => format!("jump {}", names.edge(edge)),
                Terminator::Branch(condition, [taken, other]) => {
                    format!("branch {}, {}, {}", names.name(*condition), names.edge(taken), names.edge(other))
                }
                Terminator::Return(values) => format!("return {}", names.list(values)),
            };
            writeln!(out, "    {}", text.trim_end())?;
        }
        writeln!(out, "}}")
    }
}

fn constant(bits: u64, ty: Type) -> String {
    let number = match ty {
        Type::Bool => return (bits != 0).to_string(),
        Type::F32 if !f32::from_bits(bits as u32).is_nan() => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 if !f64::from_bits(bits).is_nan() => format!("{:?}", f64::from_bits(bits)),
        Type::F32 | Type::F64 => format!("nan{bits:x}"),
        _ => ty.sign_extend(bits).to_string(),
    };
    if matches!(ty, Type::I32 | Type::F32) { number } else { format!("{number}_{ty}") }
}

struct Names<'f, O: Dialect> {
    function: &'f Ssa<O>,
    cfg: &'f Cfg,
    numbers: FxHashMap<Value, usize>,
}

impl<O: Dialect> Names<'_, O> {
    fn name(&mut self, value: Value) -> String {
        match (self.function.as_constant(value), O::element(self.function.type_of(value))) {
            (Some(bits), ty) => constant(bits, ty),
            (None, _) => {
                let next = self.numbers.len();
                format!("v{}", self.numbers.entry(value).or_insert(next))
            }
        }
    }

    fn list(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn define(&mut self, values: &[Value]) -> String {
        let typed = |&value: &Value| format!("{}: {}", self.name(value), self.function.type_of(value));
        values.iter().map(typed).collect::<Vec<_>>().join(", ")
    }

    fn edge(&mut self, edge: &Edge) -> String {
        format!("b{}({})", self.cfg.position(edge.target), self.list(&edge.args))
    }
}
