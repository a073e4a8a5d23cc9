//! Writes functions as LLVM's text. Addresses are integers until the moment of an access.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};

use crate::ir::Type;

/// A scalar, or a vector of `lanes` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub element: Type,
    /// Zero for a scalar.
    pub lanes: usize,
}

impl Ty {
    pub const fn scalar(element: Type) -> Ty {
        Ty { element, lanes: 0 }
    }

    pub fn with(self, element: Type) -> Ty {
        Ty { element, ..self }
    }

    pub fn constant(self, bits: u64) -> Val {
        self.ramp(bits, 0)
    }

    /// The constant `first + lane * step`.
    pub fn ramp(self, first: u64, step: u64) -> Val {
        Val { ty: self, name: Name::Constant { first: first & self.element.all_ones(), step } }
    }

    /// The type as the name of an intrinsic spells it.
    pub fn suffix(self) -> String {
        let element = format!("{}{}", if self.element.is_float() { 'f' } else { 'i' }, self.element.bits());
        if self.lanes == 0 { element } else { format!("v{}{element}", self.lanes) }
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.element) {
            (0, Type::F32) => out.write_str("float"),
            (0, Type::F64) => out.write_str("double"),
            (0, element) => write!(out, "i{}", element.bits()),
            (lanes, element) => write!(out, "<{lanes} x {}>", Ty::scalar(element)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    Register(u32),
    Constant { first: u64, step: u64 },
}

/// A value. It prints with its type, or without it as `{:#}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Val {
    pub ty: Ty,
    name: Name,
}

pub fn int(bits: u64) -> Val {
    Ty::scalar(Type::I64).constant(bits)
}

pub fn int32(bits: u32) -> Val {
    Ty::scalar(Type::I32).constant(bits.into())
}

impl Val {
    /// The bits of every lane, if it is such a constant.
    pub fn as_constant(self) -> Option<u64> {
        if let Name::Constant { first, step: 0 } = self.name { Some(first) } else { None }
    }

    pub fn is_all_ones(self) -> bool {
        self.as_constant() == Some(self.ty.element.all_ones())
    }
}

impl Display for Val {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if !out.alternate() {
            write!(out, "{} ", self.ty)?;
        }
        let (element, scalar) = (self.ty.element, Ty::scalar(self.ty.element));
        match self.name {
            Name::Register(number) => write!(out, "%v{number}"),
            Name::Constant { first: 0, step: 0 } => out.write_str("zeroinitializer"),
            Name::Constant { first, step } if self.ty.lanes > 0 => {
                for lane in 0..self.ty.lanes as u64 {
                    write!(
                        out,
                        "{}{}",
                        if lane == 0 { "<" } else { ", " },
                        scalar.constant(first.wrapping_add(lane.wrapping_mul(step)))
                    )?;
                }
                out.write_str(">")
            }
            Name::Constant { first, .. } if element.is_float() => {
                write!(out, "bitcast ({} to {scalar})", scalar.with(element.as_integer()).constant(first))
            }
            Name::Constant { first, .. } => write!(out, "{}", element.sign_extend(first)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

impl Display for Label {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "%b{}", self.0)
    }
}

#[derive(Default)]
struct BasicBlock {
    phis: Vec<(Val, Vec<(Val, Label)>)>,
    body: String,
}

/// The metadata that [`Code::branch_likely`] refers to.
pub const METADATA: &str = "!0 = !{!\"branch_weights\", i32 4000, i32 1}\n";

/// One function. Its first block is a prologue that can be added to until the end.
pub struct Code {
    blocks: Vec<BasicBlock>,
    pub current: Label,
    registers: u32,
    pub declarations: BTreeSet<String>,
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Code {
    pub fn new() -> Code {
        Code {
            blocks: vec![BasicBlock::default(), BasicBlock::default()],
            current: Label(1),
            registers: 0,
            declarations: BTreeSet::new(),
        }
    }

    pub fn finish(mut self, signature: &str, out: &mut String) {
        self.in_prologue(|code| code.jump(Label(1)));
        let _ = writeln!(out, "define {signature} nounwind noinline \"no-builtins\" {{");
        for (number, block) in self.blocks.iter().enumerate() {
            let _ = writeln!(out, "b{number}:");
            for (phi, incoming) in &block.phis {
                let incoming = incoming.iter().map(|(value, from)| format!("[{value:#}, {from}]"));
                let _ = writeln!(out, "  {phi:#} = phi {} {}", phi.ty, list(incoming));
            }
            out.push_str(&block.body);
        }
        out.push_str("}\n");
    }

    pub fn in_prologue<T>(&mut self, write: impl FnOnce(&mut Code) -> T) -> T {
        let current = std::mem::replace(&mut self.current, Label(0));
        let result = write(self);
        self.current = current;
        result
    }

    pub fn register(&mut self, ty: Ty) -> Val {
        self.registers += 1;
        Val { ty, name: Name::Register(self.registers) }
    }

    pub fn statement(&mut self, text: fmt::Arguments) {
        let _ = writeln!(self.blocks[self.current.0].body, "  {text}");
    }

    pub fn assign(&mut self, ty: Ty, text: fmt::Arguments) -> Val {
        let result = self.register(ty);
        self.statement(format_args!("{result:#} = {text}"));
        result
    }

    /// For a result that has no [`Ty`], such as a pointer. Gives its name.
    pub fn assign_untyped(&mut self, text: fmt::Arguments) -> String {
        format!("{:#}", self.assign(Ty::scalar(Type::I64), text))
    }

    pub fn label(&mut self) -> Label {
        self.blocks.push(BasicBlock::default());
        Label(self.blocks.len() - 1)
    }

    pub fn jump(&mut self, target: Label) {
        self.statement(format_args!("br label {target}"));
    }

    pub fn branch(&mut self, condition: Val, if_true: Label, if_false: Label) {
        self.statement(format_args!("br {condition}, label {if_true}, label {if_false}"));
    }

    pub fn branch_likely(&mut self, condition: Val, likely: Label, rare: Label) {
        self.statement(format_args!("br {condition}, label {likely}, label {rare}, !prof !0"));
    }

    /// A phi at the start of the current block, to which [`Code::extend_phi`] can add.
    pub fn phi(&mut self, incoming: &[(Val, Label)]) -> Val {
        let phi = self.register(incoming[0].0.ty);
        self.blocks[self.current.0].phis.push((phi, incoming.to_vec()));
        phi
    }

    /// Gives the phi in `block` its value on the edge from the current block.
    pub fn extend_phi(&mut self, block: Label, phi: Val, value: Val) {
        let from = self.current;
        let entry = self.blocks[block.0].phis.iter_mut().find(|(known, _)| *known == phi);
        entry.expect("the phi is in that block").1.push((value, from));
    }

    /// The one value that arrives, or else a phi.
    pub fn merge(&mut self, incoming: &[(Val, Label)]) -> Val {
        if incoming.iter().all(|(value, _)| *value == incoming[0].0) {
            incoming[0].0
        } else {
            self.phi(incoming)
        }
    }

    /// Runs one of two arms, and merges what they give. Both get `state`, which holds this code.
    pub fn either<S: AsMut<Code>>(
        state: &mut S,
        condition: Val,
        is_likely: bool,
        mut arm: impl FnMut(&mut S, bool) -> Vec<Val>,
    ) -> Vec<Val> {
        if let Some(bits) = condition.as_constant() {
            return arm(state, bits != 0);
        }
        let [first, second, join] = [(); 3].map(|()| state.as_mut().label());
        (if is_likely { Code::branch_likely } else { Code::branch })(
            state.as_mut(),
            condition,
            first,
            second,
        );
        let [(firsts, first), (seconds, second)] = [(first, true), (second, false)].map(|(start, holds)| {
            state.as_mut().current = start;
            let results = arm(state, holds);
            state.as_mut().jump(join);
            (results, state.as_mut().current)
        });
        let code = state.as_mut();
        code.current = join;
        firsts.into_iter().zip(seconds).map(|(a, b)| code.merge(&[(a, first), (b, second)])).collect()
    }

    pub fn binary(&mut self, op: &str, a: Val, b: Val) -> Val {
        match (op, a.as_constant(), b.as_constant()) {
            ("add" | "sub" | "or", _, Some(0)) | ("mul" | "udiv", _, Some(1)) => a,
            ("add" | "or", Some(0), _) => b,
            ("mul", Some(x), Some(y)) => a.ty.constant(x.wrapping_mul(y)),
            ("and", ..) if a.is_all_ones() => b,
            ("and", ..) if b.is_all_ones() => a,
            _ => self.assign(a.ty, format_args!("{op} {a}, {b:#}")),
        }
    }

    pub fn with_constant(&mut self, op: &str, a: Val, bits: u64) -> Val {
        self.binary(op, a, a.ty.constant(bits))
    }

    /// `test` is an instruction and its predicate, such as `icmp ult`.
    pub fn compare(&mut self, test: &str, a: Val, b: Val) -> Val {
        self.assign(a.ty.with(Type::Bool), format_args!("{test} {a}, {b:#}"))
    }

    pub fn select(&mut self, condition: Val, a: Val, b: Val) -> Val {
        if condition.is_all_ones() {
            a
        } else {
            self.assign(a.ty, format_args!("select {condition}, {a}, {b}"))
        }
    }

    pub fn cast(&mut self, op: &str, value: Val, to: Ty) -> Val {
        if value.ty == to { value } else { self.assign(to, format_args!("{op} {value} to {to}")) }
    }

    /// Changes the type of each lane.
    pub fn convert(&mut self, op: &str, value: Val, element: Type) -> Val {
        self.cast(op, value, value.ty.with(element))
    }

    /// Picks lanes of `a` followed by `b`.
    pub fn shuffle(&mut self, a: Val, b: Val, picks: impl IntoIterator<Item = usize>) -> Val {
        let picks: Vec<String> = picks.into_iter().map(|lane| format!("i32 {lane}")).collect();
        let lanes = picks.len();
        self.assign(
            Ty { lanes, ..a.ty },
            format_args!("shufflevector {a}, {b}, <{lanes} x i32> <{}>", picks.join(", ")),
        )
    }

    pub fn splat(&mut self, scalar: Val, lanes: usize) -> Val {
        let ty = Ty { lanes, ..scalar.ty };
        if let Some(bits) = scalar.as_constant() {
            return ty.constant(bits);
        }
        let first = self.assign(ty, format_args!("insertelement {ty} undef, {scalar}, i32 0"));
        self.assign(ty, format_args!("shufflevector {first}, {ty} undef, <{lanes} x i32> zeroinitializer"))
    }

    pub fn extract(&mut self, vector: Val, lane: Val) -> Val {
        self.assign(Ty::scalar(vector.ty.element), format_args!("extractelement {vector}, {lane}"))
    }

    /// Calls the intrinsic that is named after the type of its first argument.
    pub fn intrinsic(&mut self, name: &str, result: Ty, args: &[Val]) -> Val {
        let name = format!("@llvm.{name}.{}", args[0].ty.suffix());
        self.declarations.insert(format!("declare {result} {name}({})", list(args.iter().map(|arg| arg.ty))));
        self.assign(result, format_args!("call {result} {name}({})", list(args)))
    }

    pub fn pointer(&mut self, address: Val) -> String {
        format!("ptr {}", self.assign_untyped(format_args!("inttoptr {address} to ptr")))
    }

    pub fn load(&mut self, ty: Ty, address: Val) -> Val {
        let pointer = self.pointer(address);
        self.assign(ty, format_args!("load {ty}, {pointer}, align 1"))
    }

    pub fn store(&mut self, value: Val, address: Val) {
        let pointer = self.pointer(address);
        self.statement(format_args!("store {value}, {pointer}, align 1"));
    }

    pub fn prefetch(&mut self, address: Val) {
        let pointer = self.pointer(address);
        self.declarations.insert("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)".into());
        self.statement(format_args!("call void @llvm.prefetch.p0({pointer}, i32 0, i32 3, i32 1)"));
    }

    /// Loads `base + index * scale` for each lane of `indices`, which are signed.
    pub fn gather(&mut self, element: Type, base: Val, indices: Val, scale: u64) -> Val {
        let (ty, lanes, base) = (indices.ty.with(element), indices.ty.lanes, self.pointer(base));
        let pointers = self.assign_untyped(format_args!("getelementptr [{scale} x i8], {base}, {indices}"));
        let (name, all) =
            (format!("@llvm.masked.gather.{}.v{lanes}p0", ty.suffix()), ty.with(Type::Bool).constant(1));
        self.declarations.insert(format!("declare {ty} {name}(<{lanes} x ptr>, i32, {}, {ty})", all.ty));
        self.assign(
            ty,
            format_args!("call {ty} {name}(<{lanes} x ptr> {pointers}, i32 1, {all}, {ty} undef)"),
        )
    }

    pub fn masked_load(&mut self, ty: Ty, address: Val, predicate: Val) -> Val {
        let (name, pointer) = (format!("@llvm.masked.load.{}.p0", ty.suffix()), self.pointer(address));
        self.declarations.insert(format!("declare {ty} {name}(ptr, i32, {}, {ty})", predicate.ty));
        self.assign(ty, format_args!("call {ty} {name}({pointer}, i32 1, {predicate}, {})", ty.constant(0)))
    }

    pub fn masked_store(&mut self, value: Val, address: Val, predicate: Val) {
        let (name, pointer) = (format!("@llvm.masked.store.{}.p0", value.ty.suffix()), self.pointer(address));
        self.declarations.insert(format!("declare void {name}({}, ptr, i32, {})", value.ty, predicate.ty));
        self.statement(format_args!("call void {name}({value}, {pointer}, i32 1, {predicate})"));
    }

    /// Calls the function at an address.
    pub fn call(&mut self, address: Val, args: &[Val]) {
        let pointer = self.assign_untyped(format_args!("inttoptr {address} to ptr"));
        self.statement(format_args!("call void {pointer}({})", list(args)));
    }
}
