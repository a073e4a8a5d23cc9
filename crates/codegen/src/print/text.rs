//! Formats types, values and single instructions as LLVM IR text.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};

use weftcl_ir::Type;

use crate::vector::Ty;

/// A type as LLVM spells it, or with `{:#}` as the name of an intrinsic does.
#[derive(Clone, Copy)]
pub struct LlvmType(pub Ty);

impl Display for LlvmType {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Ty { element, lanes } = self.0;
        match (out.alternate(), lanes, element) {
            (true, 1, _) => write!(out, "{}{}", if element.is_float() { 'f' } else { 'i' }, element.bits()),
            (true, ..) => write!(out, "v{lanes}{:#}", LlvmType(element.into())),
            (false, 1, Type::F32) => out.write_str("float"),
            (false, 1, Type::F64) => out.write_str("double"),
            (false, 1, _) => write!(out, "i{}", element.bits()),
            (false, ..) => write!(out, "<{lanes} x {}>", LlvmType(element.into())),
        }
    }
}

/// A value. It prints with its type, or without it as `{:#}`.
#[derive(Clone, Debug)]
pub struct LlvmValue {
    pub ty: Ty,
    name: Name,
}

#[derive(Clone, Debug)]
enum Name {
    Register(u32),
    Constant(u64),
    Lanes(std::rc::Rc<[u64]>),
}

impl LlvmValue {
    pub fn constant(ty: impl Into<Ty>, bits: u64) -> LlvmValue {
        let ty = ty.into();
        LlvmValue { ty, name: Name::Constant(bits & ty.element.all_ones()) }
    }

    pub fn lanes(ty: Ty, lanes: impl Iterator<Item = u64>) -> LlvmValue {
        LlvmValue { ty, name: Name::Lanes(lanes.collect()) }
    }

    /// Another constant of the same type.
    pub fn like(&self, bits: u64) -> LlvmValue {
        LlvmValue::constant(self.ty, bits)
    }

    /// The bits of every lane, if it is such a constant.
    pub fn as_constant(&self) -> Option<u64> {
        if let Name::Constant(bits) = self.name { Some(bits) } else { None }
    }
}

impl Display for LlvmValue {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if !out.alternate() {
            write!(out, "{} ", LlvmType(self.ty))?;
        }
        let Ty { element, lanes } = self.ty;
        let scalar = |&bits: &u64| LlvmValue::constant(element, bits);
        match &self.name {
            Name::Register(number) => write!(out, "%v{number}"),
            Name::Constant(0) => out.write_str("zeroinitializer"),
            Name::Lanes(all) => write!(out, "<{}>", list(all.iter().map(scalar))),
            Name::Constant(bits) if lanes > 1 => {
                write!(out, "<{}>", list(std::iter::repeat_n(scalar(bits).to_string(), lanes)))
            }
            Name::Constant(bits) if element.is_float() => {
                write!(
                    out,
                    "bitcast ({} to {})",
                    LlvmValue::constant(element.as_integer(), *bits),
                    LlvmType(self.ty)
                )
            }
            Name::Constant(bits) => write!(out, "{}", element.sign_extend(*bits)),
        }
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Collects the text of the current block, and the declarations of the whole module.
#[derive(Default)]
pub struct Text {
    pub body: String,
    /// It follows each instruction.
    pub location: String,
    registers: u32,
    pub declarations: BTreeSet<String>,
}

impl Text {
    pub fn register(&mut self, ty: Ty) -> LlvmValue {
        self.registers += 1;
        LlvmValue { ty, name: Name::Register(self.registers) }
    }

    pub fn statement(&mut self, text: fmt::Arguments) {
        let _ = writeln!(self.body, "  {text}{}", self.location);
    }

    pub fn assign(&mut self, ty: impl Into<Ty>, text: fmt::Arguments) -> LlvmValue {
        let result = self.register(ty.into());
        self.statement(format_args!("{result:#} = {text}"));
        result
    }

    /// Like `assign`, for a result that has no [`Ty`], such as a pointer. Returns its name.
    pub fn assign_untyped(&mut self, text: fmt::Arguments) -> String {
        format!("{:#}", self.assign(Type::I64, text))
    }

    pub fn binary(&mut self, op: &str, a: &LlvmValue, b: &LlvmValue) -> LlvmValue {
        self.assign(a.ty, format_args!("{op} {a}, {b:#}"))
    }

    /// `test` is an instruction and its predicate, such as `icmp ult`. Returns an `i1` for each lane.
    pub fn compare(&mut self, test: &str, a: &LlvmValue, b: &LlvmValue) -> LlvmValue {
        self.assign(Ty::new(Type::Bool, a.ty.lanes), format_args!("{test} {a}, {b:#}"))
    }

    pub fn select(&mut self, condition: &LlvmValue, a: &LlvmValue, b: &LlvmValue) -> LlvmValue {
        self.assign(a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    /// Changes the type of each lane, unless it is the same.
    pub fn convert(&mut self, op: &str, value: &LlvmValue, element: Type) -> LlvmValue {
        let to = Ty::new(element, value.ty.lanes);
        if to == value.ty {
            value.clone()
        } else {
            self.assign(to, format_args!("{op} {value} to {}", LlvmType(to)))
        }
    }

    pub fn shuffle(&mut self, a: &LlvmValue, b: &LlvmValue, picks: impl Iterator<Item = u64>) -> LlvmValue {
        let picks: Vec<u64> = picks.collect();
        let picks = LlvmValue::lanes(Ty::new(Type::I32, picks.len()), picks.into_iter());
        self.assign(Ty::new(a.ty.element, picks.ty.lanes), format_args!("shufflevector {a}, {b}, {picks}"))
    }

    /// Calls the intrinsic that is named after the type of its first argument, and returns that type.
    pub fn intrinsic(&mut self, name: &str, args: &[&LlvmValue]) -> LlvmValue {
        let (ty, types) = (LlvmType(args[0].ty), list(args.iter().map(|arg| LlvmType(arg.ty))));
        self.declarations.insert(format!("declare {ty} @llvm.{name}.{ty:#}({types})"));
        self.assign(ty.0, format_args!("call {ty} @llvm.{name}.{ty:#}({})", list(args)))
    }

    pub fn pointer(&mut self, address: &LlvmValue) -> String {
        format!("ptr {}", self.assign_untyped(format_args!("inttoptr {address} to ptr")))
    }
}
