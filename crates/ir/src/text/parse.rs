//! Reads the scalar IR from the text that `print` writes. It leaves checking the result to the verifier.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::{FromText, ParseError, Tokens};
use crate::{
    AddressSpace, Block, Edge, Function, Global, GlobalId, Module, Op, Slot, SlotData, SourceLine,
    Terminator, Type, Value,
};

type Result<T> = std::result::Result<T, ParseError>;

impl FromStr for Module {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Module> {
        let (mut module, mut lines) = (Module::default(), Tokens::of_lines(text));
        while let Some(mut line) = lines.next() {
            if line.accept("function") {
                let body = Vec::from_iter(lines.by_ref().take_while(|line| line.peek() != "}"));
                module.functions.push(function(line, &body)?);
            } else if GlobalId::from_text(&mut line)? == module.globals.next_key() {
                module.globals.push(global(line)?);
            } else {
                return Err(line.error("variables must be numbered in order"));
            }
        }
        Ok(module)
    }
}

fn global(mut line: Tokens) -> Result<Global> {
    line.expect("=")?;
    let (space, name) = (AddressSpace::from_text(&mut line)?, line.take().to_owned());
    line.expect(":")?;
    let size = u64::from_text(&mut line)?;
    line.expect("bytes")?;
    Ok(Global { name, space, size, align: 1, contents: Vec::new(), relocations: Vec::new() })
}

fn function(mut head: Tokens, body: &[Tokens]) -> Result<Function> {
    let name = head.take();
    let returns = if head.accept("->") {
        head.list("{", parse_type)?
    } else {
        head.expect("{").map(|()| Vec::new())?
    };
    let mut parser = FunctionParser {
        function: Function::new(name, &[], &returns),
        blocks: FxHashMap::default(),
        values: FxHashMap::default(),
    };
    // Edges may lead forward, so all labels come first.
    for line in body.iter().filter(|line| is_label(line)) {
        let block =
            if parser.blocks.is_empty() { parser.function.entry() } else { parser.function.add_block(&[]) };
        if parser.blocks.insert(line.peek(), block).is_some() {
            return Err(line.error(format!("{} is defined twice", line.peek())));
        }
    }
    let mut block = parser.function.entry();
    for mut line in body.iter().copied() {
        if is_label(&line) {
            block = parser.label(&mut line)?;
        } else if let Some(slot) = line.attempt() {
            parser.slot(slot, &mut line)?;
        } else if let Some(terminator) = parser.terminator(&mut line)? {
            parser.function.blocks[block].terminator = terminator;
        } else {
            parser.inst(block, &mut line)?;
        }
        line.expect("")?;
    }
    Ok(parser.function)
}

fn is_label(line: &Tokens) -> bool {
    line.peek().strip_prefix('b').is_some_and(|number| number.parse::<u32>().is_ok())
}

fn type_named(name: &str) -> Option<Type> {
    use Type::*;
    [Bool, I8, I16, I32, I64, F32, F64].into_iter().find(|ty| ty.to_string() == name)
}

fn parse_type(line: &mut Tokens) -> Result<Type> {
    let name = line.take();
    type_named(name).ok_or_else(|| line.error(format!("`{name}` is no type")))
}

fn definition<'t>(line: &mut Tokens<'t>) -> Result<(&'t str, Type)> {
    let name = line.take();
    line.expect(":")?;
    Ok((name, parse_type(line)?))
}

fn constant(token: &str) -> Option<(Type, u64)> {
    if let Ok(truth) = token.parse::<bool>() {
        return Some((Type::Bool, truth.into()));
    }
    let (number, ty) = match token.split_once('_') {
        Some((number, suffix)) => (number, type_named(suffix)?),
        None => (token, if token.parse::<i64>().is_ok() { Type::I32 } else { Type::F32 }),
    };
    let bits = match (ty, number.strip_prefix("nan")) {
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok()?,
        (Type::F32, None) => number.parse::<f32>().ok()?.to_bits().into(),
        (Type::F64, None) => number.parse::<f64>().ok()?.to_bits(),
        (_, None) => number.parse::<i64>().ok()? as u64,
    };
    Some((ty, bits))
}

/// The opposite of [`crate::Dialect::mnemonic`].
fn operation(line: &mut Tokens) -> Result<Op> {
    let accesses =
        [false, true].into_iter().flat_map(|volatile| [Op::Load { volatile }, Op::Store { volatile }]);
    (accesses.into_iter().find(|&op| line.accept(&crate::Dialect::mnemonic(op))))
        .or_else(|| line.attempt().map(Op::Arith))
        .or_else(|| line.attempt().map(Op::Math))
        .or_else(|| line.attempt().map(Op::Service))
        .or_else(|| line.attempt().map(Op::Probe))
        .or_else(|| line.attempt().map(Op::WorkItem))
        .map_or_else(|| Op::from_text(line), Ok)
}

struct FunctionParser<'t> {
    function: Function,
    blocks: FxHashMap<&'t str, Block>,
    values: FxHashMap<&'t str, Value>,
}

impl<'t> FunctionParser<'t> {
    fn label(&mut self, line: &mut Tokens<'t>) -> Result<Block> {
        let block = self.blocks[line.take()];
        line.expect("(")?;
        for (name, ty) in line.list(")", definition)? {
            self.values.insert(name, self.function.add_param(block, ty));
        }
        line.expect(":").map(|()| block)
    }

    fn slot(&mut self, slot: Slot, line: &mut Tokens) -> Result<()> {
        line.expect("=")?;
        let size = u64::from_text(line)?;
        ["bytes", ",", "align"].into_iter().try_for_each(|token| line.expect(token))?;
        // Slots that no instruction uses are not printed.
        while !self.function.slots.is_valid(slot) {
            self.function.add_slot(0, 1);
        }
        self.function.slots[slot] = SlotData { size, align: u64::from_text(line)? };
        Ok(())
    }

    fn inst(&mut self, block: Block, line: &mut Tokens<'t>) -> Result<()> {
        let results = if line.peek().starts_with('v') { line.list("=", definition)? } else { Vec::new() };
        let (op, args) = (operation(line)?, line.list("", |line| self.value(line))?);
        let types = Vec::from_iter(results.iter().map(|&(_, ty)| ty));
        let inst = self.function.add_inst(op, &args, &types, SourceLine::default());
        self.function.blocks[block].insts.push(inst);
        let names = results.into_iter().map(|(name, _)| name);
        self.values.extend(names.zip(self.function.insts[inst].results.iter().copied()));
        Ok(())
    }

    fn terminator(&mut self, line: &mut Tokens) -> Result<Option<Terminator>> {
        Ok(Some(if line.accept("jump") {
            Terminator::Jump(self.edge(line)?)
        } else if line.accept("branch") {
            let condition = self.value(line)?;
            let mut edge = || line.expect(",").and_then(|()| self.edge(line));
            Terminator::Branch(condition, [edge()?, edge()?])
        } else if line.accept("return") {
            Terminator::Return(line.list("", |line| self.value(line))?.into())
        } else {
            return Ok(None);
        }))
    }

    fn edge(&mut self, line: &mut Tokens) -> Result<Edge> {
        let label = line.take();
        let target =
            *self.blocks.get(label).ok_or_else(|| line.error(format!("there is no block {label}")))?;
        line.expect("(")?;
        Ok(Edge::new(target, &line.list(")", |line| self.value(line))?))
    }

    fn value(&mut self, line: &mut Tokens) -> Result<Value> {
        let token = line.take();
        let known = self.values.get(token).copied();
        (known.or_else(|| constant(token).map(|(ty, bits)| self.function.constant(ty, bits)))).ok_or_else(
            || line.error(format!("`{token}` is neither a constant nor a value that is defined above")),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_printed_as_it_was_read() {
        let text = "\
global0 = Constant table: 64 bytes
function f -> f64, i8 {
    slot1 = 12 bytes, align 4
b0(v0: i64, v1: f32):
    v2: i64 = SlotAddress(slot1)
    v3: i32, v4: i32 = VolatileLoad v2
    Store v0, -7_i16, 3_i16
    v5: f32 = Fma 1e-10, -inf, nan7fc00001
    v6: i16 = ToHalf(NearestEven) v5
    v7: i32 = Atomic(Update(Add)) v0, 1
    v8: i32 = SubGroup(Reduce { op: SMax, cluster: 4 }) v7
    v9: i64 = GlobalId(2)
    Fence
    Fence(Fence { ordering: Ordering { order: Both, is_wide: true }, local: false, global: true })
    branch true, b1(), b2(0.5_f64)
b1():
    Call(fn0) v9
    jump b2(-0.0_f64)
b2(v10: f64):
    return v10, -1_i8
}
";
        assert_eq!(text.parse::<Module>().unwrap().to_string(), text);
    }

    #[test]
    fn an_error_names_its_line() {
        for (line, problem) in [
            ("v1: i32 = Add v7, 1", "`v7`"),
            ("jump b9()", "b9"),
            ("v1: int = Load 0", "`int`"),
            ("Leap", "Leap"),
        ] {
            let error = format!("function f {{\nb0():\n{line}\n}}").parse::<Module>().unwrap_err();
            assert!(error.line == 3 && error.problem.contains(problem), "{error}");
        }
    }
}
