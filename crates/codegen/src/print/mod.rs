//! Prints the vector IR as LLVM IR text, operation by operation, without optimising.

mod arith;
mod inst;
mod lines;
mod text;

use std::fmt::Write;

use cranelift_entity::{EntityRef, SecondaryMap};
use weftcl_host::cpu::Isa;
use weftcl_ir::{Block, Edge, Terminator, Type, Value};

use self::text::{LlvmType, LlvmValue, Text, list};
use super::vector::{Ty, VectorCode, VectorModule, VectorOp};
use crate::Target;
use crate::layout::{CodeLayout, FrameEntry};

pub fn phase_name(number: usize) -> String {
    format!("phase{number}")
}

struct Printer<'a> {
    code: &'a VectorCode,
    target: &'a Target,
    layout: &'a mut CodeLayout,
    text: &'a mut Text,
    block: Block,
    /// The function's metadata node, if its instructions have lines.
    scope: Option<usize>,
    values: SecondaryMap<Value, Option<LlvmValue>>,
    /// The `i1` vector that each mask was extended from, and the block where that happened.
    bits: SecondaryMap<Value, Option<(Block, LlvmValue)>>,
    /// For each block, the arguments and source label of each incoming edge.
    incoming: SecondaryMap<Block, Vec<(Vec<LlvmValue>, String)>>,
}

/// The attribute group that every function refers to. The caller defines it, to name the CPU to tune for.
pub const ATTRIBUTE_GROUP: &str = "#0";

/// Prints the module, and adds the frame entries that it uses to the layout's table.
pub fn module(module: &mut VectorModule, target: &Target, has_lines: bool) -> String {
    let (mut out, mut text, layout) = (String::new(), Text::default(), &mut module.layout);
    let called = module.functions.len() - layout.waits.len() - 1;
    for (index, function) in module.functions.iter().enumerate() {
        let (code, (values, bits, incoming)) = (&function.code, Default::default());
        let scope = has_lines.then(|| lines::scope_of(index));
        let printer = Printer {
            code,
            target,
            layout,
            text: &mut text,
            block: code.entry(),
            scope,
            values,
            bits,
            incoming,
        };
        printer.function(index < called, &mut out);
    }
    let helper = layout.index_of(FrameEntry::Helper);
    // On x86-64 `@driver` preserves every register, so that a rare call costs the code around it nothing. It emits
    // `vzeroupper` itself, since LLVM would clear the vectors' upper halves after it has restored them.
    let (mut features, mut clearing) = ("", "");
    if matches!(target.isa, Isa::Avx2 | Isa::Avx512) {
        (features, clearing) = (r#""target-features"="-vzeroupper""#, "call void @llvm.x86.avx.vzeroupper()");
        text.declarations.insert("declare void @llvm.x86.avx.vzeroupper()".into());
    }
    let _ = write!(
        out,
        "define internal void @driver(ptr %frame, i32 %site, i64 %scratch) nounwind noinline \
         \"no_caller_saved_registers\" {features} {ATTRIBUTE_GROUP} {{
  %place = getelementptr i64, ptr %frame, i64 {helper}
  %helper = load ptr, ptr %place
  {clearing}
  call void %helper(ptr %frame, i32 %site, i64 %scratch)
  ret void
}}
!0 = !{{!\"branch_weights\", i32 4000, i32 1}}
!1 = !{{!\"branch_weights\", i32 1, i32 4000}}
!2 = !{{}}
"
    );
    out.extend(has_lines.then(|| lines::metadata(module.functions.len())));
    text.declarations.iter().fold(out, |out, declaration| out + declaration + "\n")
}

impl Printer<'_> {
    /// Without mask registers, LLVM would pack and unpack a vector of bits in every block. So there a mask is a
    /// vector of `i32` with all bits alike.
    fn held_type(&self, ty: Ty) -> Ty {
        if ty.element == Type::Bool && ty.lanes > 1 && !self.target.has_masks {
            Ty::new(Type::I32, ty.lanes)
        } else {
            ty
        }
    }

    fn operand(&self, value: Value) -> LlvmValue {
        let ty = self.code.type_of(value);
        match self.code.as_constant(value) {
            Some(bits) => LlvmValue::constant(
                self.held_type(ty),
                if ty.element == Type::Bool { bits.wrapping_neg() } else { bits },
            ),
            None => self.values[value].clone().expect("definitions come before their uses"),
        }
    }

    fn result_struct(&self, types: impl IntoIterator<Item = Ty>) -> String {
        format!("{{{}}}", list(types.into_iter().map(|ty| LlvmType(self.held_type(ty)))))
    }

    fn locate(&mut self, line: weftcl_ir::SourceLine) {
        self.scope.inspect(|&scope| self.text.location = lines::location(line, scope));
    }

    fn function(mut self, is_called: bool, out: &mut String) {
        let (code, order) = (self.code, &self.code.cfg().order);
        for &param in order.iter().flat_map(|&block| &code.blocks[block].params) {
            self.values[param] = Some(self.text.register(self.held_type(code.type_of(param))));
        }
        let results = is_called.then(|| self.result_struct(code.returns.iter().copied()));
        let bodies = order.iter().map(|&block| {
            self.block = block;
            // What the vectoriser adds counts for the block's nearest line.
            let mut line =
                code.insts_of(block).map(|inst| inst.line).find(|it| it.line != 0).unwrap_or_default();
            self.locate(line);
            for inst in code.insts_of(block) {
                line = if inst.line.line == 0 { line } else { inst.line };
                self.locate(line);
                self.inst(inst);
            }
            self.terminator(results.as_deref());
            std::mem::take(&mut self.text.body)
        });
        let bodies: Vec<String> = bodies.collect();

        let scratch = code
            .all_insts()
            .filter_map(|inst| if let VectorOp::Scratch(bytes) = inst.op { Some(bytes) } else { None })
            .max();
        let params = code.params().iter().map(|&param| format!(", {}", self.operand(param)));
        let head = results.map_or("void".into(), |results| format!("internal fastcc {results}"));
        let frame = format!(
            "ptr align 8 dereferenceable({}) %frame",
            8 * (FrameEntry::FIXED + self.layout.table.len())
        );
        let _ = writeln!(
            out,
            "define {head} @{}({frame}{}) nounwind noinline \"no-builtins\" {ATTRIBUTE_GROUP}{} {{",
            code.name,
            params.collect::<String>(),
            self.scope.map(|scope| format!(" !dbg !{scope}")).unwrap_or_default()
        );
        for (&block, body) in order.iter().zip(bodies) {
            let _ = writeln!(out, "b{}:", block.index());
            if block == code.entry() {
                let _ = writeln!(out, "  %scratch = alloca [{} x i8], align 64", scratch.unwrap_or(0));
            }
            for (place, &param) in
                code.blocks[block].params.iter().enumerate().filter(|_| block != code.entry())
            {
                let (phi, incoming) = (self.operand(param), self.incoming[block].iter());
                let incoming = list(incoming.map(|(args, from)| format!("[{:#}, %{from}]", args[place])));
                let _ = writeln!(out, "  {phi:#} = phi {} {incoming}", LlvmType(phi.ty));
            }
            out.push_str(&body);
        }
        out.push_str("}\n");
    }

    fn terminator(&mut self, results: Option<&str>) {
        let own = format!("b{}", self.block.index());
        match &self.code.blocks[self.block].terminator {
            Terminator::Jump(edge) => self.jump(edge, own),
            Terminator::Branch(condition, edges) => {
                let rare = edges.iter().position(|edge| self.code.is_rare(edge.target));
                let (condition, weights) =
                    (self.operand(*condition), rare.map_or("", |side| [", !prof !1", ", !prof !0"][side]));
                // A phi tells edges apart by their blocks, so one of two with the same target needs its own.
                let is_twin = edges[0].target == edges[1].target;
                let second =
                    if is_twin { format!("{own}.twin") } else { format!("b{}", edges[1].target.index()) };
                self.text.statement(format_args!(
                    "br {condition}, label %b{}, label %{second}{weights}",
                    edges[0].target.index()
                ));
                self.pass_along(&edges[0], own.clone());
                if is_twin {
                    let _ = writeln!(self.text.body, "{second}:");
                    self.jump(&edges[1], second);
                } else {
                    self.pass_along(&edges[1], own);
                }
            }
            Terminator::Return(values) => {
                let Some(results) = results else { return self.text.statement(format_args!("ret void")) };
                let packed = values.iter().enumerate().fold("undef".to_owned(), |packed, (field, &value)| {
                    let value = self.operand(value);
                    self.text.assign_untyped(format_args!("insertvalue {results} {packed}, {value}, {field}"))
                });
                self.text.statement(format_args!("ret {results} {packed}"));
            }
        }
    }

    fn jump(&mut self, edge: &Edge, from: String) {
        self.text.statement(format_args!("br label %b{}", edge.target.index()));
        self.pass_along(edge, from);
    }

    fn pass_along(&mut self, edge: &Edge, from: String) {
        let args = edge.args.iter().map(|&arg| self.operand(arg)).collect();
        self.incoming[edge.target].push((args, from));
    }
}
