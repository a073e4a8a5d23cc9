//! Writes the IR as text, for snapshots and dumps. Values and blocks are numbered as they appear.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::{Cfg, Dialect, Edge, Module, Ssa, Terminator, Type, Value};

impl Display for Module {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (id, global) in &self.globals {
            writeln!(out, "{id} = {:?} {}: {} bytes", global.space, global.name, global.size)?;
        }
        self.functions.iter().try_for_each(|(id, function)| write!(out, "{id} = {function}"))
    }
}

impl<O: Dialect> Display for Ssa<O> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let cfg = Cfg::new(self);
        let mut names = Names { function: self, cfg: &cfg, numbers: FxHashMap::default() };
        writeln!(out, "function {} {{", self.name)?;
        for (position, &block) in cfg.order.iter().enumerate() {
            writeln!(out, "b{position}({}):", names.define(&self.blocks[block].params))?;
            for inst in self.insts_of(block) {
                let results = names.define(&inst.results) + if inst.results.is_empty() { "" } else { " = " };
                let text = format!("    {results}{} {}", mnemonic(inst.op, self), names.list(&inst.args));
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

fn mnemonic<O: Dialect>(mut op: O, function: &Ssa<O>) -> String {
    let text = op.mnemonic();
    match op.slot_mut() {
        Some(&mut slot) => text.replace(')', &format!(": {} bytes)", function.slots[slot].size)),
        None => text,
    }
}

struct Names<'f, O: Dialect> {
    function: &'f Ssa<O>,
    cfg: &'f Cfg,
    numbers: FxHashMap<Value, usize>,
}

impl<O: Dialect> Names<'_, O> {
    fn name(&mut self, value: Value) -> String {
        match (self.function.as_constant(value), O::element(self.function.type_of(value))) {
            (Some(bits), Type::Bool) => (bits != 0).to_string(),
            (Some(bits), Type::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Some(bits), Type::F64) => format!("{:?}", f64::from_bits(bits)),
            (Some(bits), ty) => ty.sign_extend(bits).to_string(),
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
