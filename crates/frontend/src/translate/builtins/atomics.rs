//! Atomics, in all the ways that a source can ask for one. Only the checks heed their orders and scopes.

use spirv::Op::{self, *};
use spirv::{MemorySemantics, Scope};

use super::BuiltinCall;
use crate::llvm::{Error, Opcode, Result, Type};
use crate::translate::function::ill_formed;
use crate::translate::{Id, Translated, Writer};

/// Values of OpenCL C's `memory_order`.
const RELAXED: u64 = 0;
pub const ACQUIRE: u64 = 2;
pub const RELEASE: u64 = 3;

/// What an atomic works on, and how.
#[derive(Clone, Copy)]
struct Cell {
    pointer: Translated,
    scope: Id,
    semantics: Id,
}

impl Writer<'_> {
    /// The operand for fence flags and an order. What is missing or not constant is the strongest.
    pub(super) fn semantics(&self, flags: Option<&Translated>, order: Option<u64>) -> Id {
        let order = match order {
            Some(RELAXED) => MemorySemantics::empty(),
            Some(ACQUIRE) => MemorySemantics::ACQUIRE,
            Some(RELEASE) => MemorySemantics::RELEASE,
            _ => MemorySemantics::SEQUENTIALLY_CONSISTENT,
        };
        // SPIR-V's bits for local and global memory are OpenCL C's, eight places up. That for images is nine up.
        let flags = flags.and_then(|flags| flags.known).unwrap_or(u64::MAX) as u32;
        self.int(order.bits() | (flags & 3) << 8 | (flags & 4) << 9).id
    }

    fn strongest(&self, pointer: Translated) -> Cell {
        Cell { pointer, scope: self.scope(None, Scope::CrossDevice), semantics: self.semantics(None, None) }
    }

    /// The atomics of OpenCL 1 get no semantics at all, which tells them from relaxed ones.
    fn cell_of(&self, call: BuiltinCall<'_>) -> Option<Cell> {
        let argument = |name: &str| call.types.iter().position(|ty| ty == name).map(|at| &call.arguments[at]);
        let semantics = match call.types.first()?.starts_with("atomic_") {
            true => self.semantics(None, argument("memory_order").and_then(|order| order.known)),
            false => self.int(0).id,
        };
        let scope = self.scope(argument("memory_scope"), Scope::Device);
        Some(Cell { pointer: call.arguments[0], scope, semantics })
    }

    fn atomic(&self, op: Op, cell: Cell, ty: Type, rest: &[Id]) -> Result<Translated> {
        if !matches!(ty.bits(), 32 | 64) || ty.lanes.is_some() {
            return Err(Error::unsupported("an atomic operation on other than 32 or 64 bits"));
        }
        let first = [self.place_at(cell.pointer, ty).id, cell.scope, cell.semantics];
        Ok(self.emit(op, ty, &[&first, rest].concat()))
    }

    /// `name` is LLVM's for the operation.
    fn update(&self, name: &str, cell: Cell, value: Translated) -> Result<Translated> {
        let op = match name {
            "xchg" => AtomicExchange,
            "add" => AtomicIAdd,
            "sub" => AtomicISub,
            "and" => AtomicAnd,
            "or" => AtomicOr,
            "xor" => AtomicXor,
            "min" => AtomicSMin,
            "max" => AtomicSMax,
            "umin" => AtomicUMin,
            "umax" => AtomicUMax,
            "fadd" => AtomicFAddEXT,
            "fsub" => return self.update("fadd", cell, self.op(FNegate, &[value])),
            "nand" => return self.nand(cell, value),
            "fmin" => AtomicFMinEXT,
            "fmax" => AtomicFMaxEXT,
            _ => return Err(Error::unsupported(format_args!("the atomic operation {name}"))),
        };
        self.atomic(op, cell, value.ty, &[value.id])
    }

    /// SPIR-V has no instruction for it, so it is tried until no other update comes between.
    fn nand(&self, cell: Cell, value: Translated) -> Result<Translated> {
        let [retry, end] = [(); 2].map(|()| self.new_id());
        self.perform(Branch, &[retry]);
        self.perform(Label, &[retry]);
        let old = self.atomic(AtomicLoad, cell, value.ty, &[])?;
        let new = self.op(Not, &[self.op(BitwiseAnd, &[old, value])]);
        let [_, has_matched] = self.compare_exchange(cell, old, new)?;
        self.perform(BranchConditional, &[has_matched.id, end, retry]);
        self.perform(Label, &[end]);
        Ok(old)
    }

    /// Gives the old value, and whether its bits were the expected ones.
    fn compare_exchange(&self, cell: Cell, expected: Translated, new: Translated) -> Result<[Translated; 2]> {
        let ty = Type { lanes: new.ty.lanes, ..Type::int(new.ty.bits()) };
        let (expected, bits) = (self.reinterpret(expected, ty)?, self.reinterpret(new, ty)?);
        let old = self.atomic(AtomicCompareExchange, cell, ty, &[self.int(0).id, bits.id, expected.id])?;
        Ok([self.reinterpret(old, new.ty)?, self.test(IEqual, &[old, expected])])
    }

    /// As in C11, where the expected value is in memory and is replaced by the old one.
    fn compare_exchange_in_place(
        &self,
        cell: Cell,
        expected: Translated,
        new: Translated,
        ty: Type,
    ) -> Result<Translated> {
        let place = self.place_at(expected, new.ty);
        let [old, has_matched] = self.compare_exchange(cell, self.load(place, false), new)?;
        let [failed, end] = [(); 2].map(|()| self.new_id());
        self.perform(BranchConditional, &[has_matched.id, end, failed]);
        self.perform(Label, &[failed]);
        self.store(place, old, false);
        self.perform(Branch, &[end]);
        self.perform(Label, &[end]);
        Ok(self.resize(has_matched, ty, false))
    }

    pub(super) fn atomic_function(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let name = call.name.split_once('_')?.1.trim_start_matches("fetch_").trim_end_matches("_explicit");
        let (ty, cell) = (call.result, self.cell_of(call)?);
        let value = match (name, call.arguments) {
            ("load", _) => self.atomic(AtomicLoad, cell, ty, &[]),
            ("inc", _) => self.atomic(AtomicIIncrement, cell, ty, &[]),
            ("dec", _) => self.atomic(AtomicIDecrement, cell, ty, &[]),
            ("init", &[pointer, value]) => Ok(self.store(self.place_at(pointer, value.ty), value, false)),
            ("store" | "exchange", &[_, value, ..]) => self.update("xchg", cell, value),
            ("flag_clear", _) => self.update("xchg", cell, self.int(0)),
            ("flag_test_and_set", _) => {
                self.update("xchg", cell, self.int(1)).map(|old| self.is_nonzero(old))
            }
            ("cmpxchg", &[_, expected, new]) => self.compare_exchange(cell, expected, new).map(|it| it[0]),
            ("compare_exchange_strong" | "compare_exchange_weak", &[_, expected, new, ..]) => {
                self.compare_exchange_in_place(cell, expected, new, ty)
            }
            ("add" | "sub" | "min" | "max", &[_, value, ..]) if ty.is_float() => {
                self.update(&format!("f{name}"), cell, value)
            }
            ("min" | "max", &[_, value, ..]) if !call.is_signed(0) => {
                self.update(&format!("u{name}"), cell, value)
            }
            (_, &[_, value, ..]) => self.update(name, cell, value),
            _ => return None,
        };
        value.ok()
    }

    /// What clang's `__sync_` and `__atomic_` functions give.
    pub fn atomic_instruction(&self, opcode: Opcode<'_>, operands: &[Translated]) -> Result<Translated> {
        match (opcode, operands) {
            (Opcode::Load(ty), &[pointer]) => self.atomic(AtomicLoad, self.strongest(pointer), ty, &[]),
            (Opcode::Store, &[value, pointer]) => self.update("xchg", self.strongest(pointer), value),
            (Opcode::Update(name), &[pointer, value]) => self.update(name, self.strongest(pointer), value),
            (Opcode::CompareExchange(pair), &[pointer, expected, new]) => {
                Ok(self.construct(pair, &self.compare_exchange(self.strongest(pointer), expected, new)?))
            }
            (Opcode::Fence, []) => Ok(self.perform(
                MemoryBarrier,
                &[self.int(Scope::CrossDevice as u32).id, self.semantics(None, None)],
            )),
            _ => Err(ill_formed()),
        }
    }

    /// Older clangs turn `__atomic_` functions into calls such as `__atomic_fetch_add_4`. `name` lacks the prefix.
    pub fn atomic_library_call(&self, name: &str, ty: Type, arguments: &[Translated]) -> Result<Translated> {
        let sized =
            name.strip_suffix("_4").or(name.strip_suffix("_8")).map(|it| it.trim_start_matches("fetch_"));
        match (sized, arguments) {
            (Some("load"), &[pointer, ..]) => self.atomic(AtomicLoad, self.strongest(pointer), ty, &[]),
            (Some("store" | "exchange"), &[pointer, value, ..]) => {
                self.update("xchg", self.strongest(pointer), value)
            }
            (Some("compare_exchange"), &[pointer, expected, new, ..]) => {
                self.compare_exchange_in_place(self.strongest(pointer), expected, new, ty)
            }
            (Some(name), &[pointer, value, ..]) => self.update(name, self.strongest(pointer), value),
            _ => Err(Error::unsupported("an atomic operation on other than 32 or 64 bits")),
        }
    }
}
