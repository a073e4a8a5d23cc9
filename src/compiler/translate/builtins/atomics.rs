//! Atomics, in all the ways that a source can ask for one. Each is given the strongest order and scope.

use spirv::Op::{self, *};
use spirv::{MemorySemantics, Scope};

use super::Call;
use crate::compiler::llvm::{Error, Opcode, Result, Type};
use crate::compiler::translate::function::ill_formed;
use crate::compiler::translate::{Id, Value, Writer};

impl Writer<'_> {
    /// The operand that orders accesses to all memory.
    pub(super) fn semantics(&self) -> Id {
        let memory = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        self.int((MemorySemantics::SEQUENTIALLY_CONSISTENT | memory).bits()).id
    }

    fn atomic(&self, op: Op, pointer: Value, ty: Type, rest: &[Id]) -> Result<Value> {
        if !matches!(ty.bits(), 32 | 64) || ty.lanes.is_some() {
            return Err(Error::unsupported("an atomic operation on other than 32 or 64 bits"));
        }
        let first = [self.place_at(pointer, ty).id, self.int(Scope::CrossDevice as u32).id, self.semantics()];
        Ok(self.emit(op, ty, &[&first, rest].concat()))
    }

    /// `name` is LLVM's for the operation.
    fn update(&self, name: &str, pointer: Value, value: Value) -> Result<Value> {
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
            "fsub" => return self.update("fadd", pointer, self.op(FNegate, &[value])),
            "nand" => return self.nand(pointer, value),
            "fmin" => AtomicFMinEXT,
            "fmax" => AtomicFMaxEXT,
            _ => return Err(Error::unsupported(format_args!("the atomic operation {name}"))),
        };
        self.atomic(op, pointer, value.ty, &[value.id])
    }

    /// SPIR-V has no instruction for it, so it is tried until no other update comes between.
    fn nand(&self, pointer: Value, value: Value) -> Result<Value> {
        let [retry, end] = [(); 2].map(|()| self.new_id());
        self.perform(Branch, &[retry]);
        self.perform(Label, &[retry]);
        let old = self.atomic(AtomicLoad, pointer, value.ty, &[])?;
        let new = self.op(Not, &[self.op(BitwiseAnd, &[old, value])]);
        let [_, has_matched] = self.compare_exchange(pointer, old, new)?;
        self.perform(BranchConditional, &[has_matched.id, end, retry]);
        self.perform(Label, &[end]);
        Ok(old)
    }

    /// Gives the old value, and whether its bits were the expected ones.
    fn compare_exchange(&self, pointer: Value, expected: Value, new: Value) -> Result<[Value; 2]> {
        let ty = Type { lanes: new.ty.lanes, ..Type::int(new.ty.bits()) };
        let (expected, bits) = (self.reinterpret(expected, ty)?, self.reinterpret(new, ty)?);
        let old =
            self.atomic(AtomicCompareExchange, pointer, ty, &[self.semantics(), bits.id, expected.id])?;
        Ok([self.reinterpret(old, new.ty)?, self.test(IEqual, &[old, expected])])
    }

    /// As in C11, where the expected value is in memory and is replaced by the old one.
    fn compare_exchange_in_place(
        &self,
        pointer: Value,
        expected: Value,
        new: Value,
        ty: Type,
    ) -> Result<Value> {
        let place = self.place_at(expected, new.ty);
        let [old, has_matched] = self.compare_exchange(pointer, self.load(place, false), new)?;
        let [failed, end] = [(); 2].map(|()| self.new_id());
        self.perform(BranchConditional, &[has_matched.id, end, failed]);
        self.perform(Label, &[failed]);
        self.store(place, old, false);
        self.perform(Branch, &[end]);
        self.perform(Label, &[end]);
        Ok(self.resize(has_matched, ty, false))
    }

    pub(super) fn atomic_function(&self, call: Call<'_>) -> Option<Value> {
        let name = call.name.split_once('_')?.1.trim_start_matches("fetch_").trim_end_matches("_explicit");
        let ty = call.result;
        let value = match (name, call.arguments) {
            ("load", &[pointer, ..]) => self.atomic(AtomicLoad, pointer, ty, &[]),
            ("inc", &[pointer]) => self.atomic(AtomicIIncrement, pointer, ty, &[]),
            ("dec", &[pointer]) => self.atomic(AtomicIDecrement, pointer, ty, &[]),
            ("init", &[pointer, value]) => Ok(self.store(self.place_at(pointer, value.ty), value, false)),
            ("store" | "exchange", &[pointer, value, ..]) => self.update("xchg", pointer, value),
            ("flag_clear", &[pointer, ..]) => self.update("xchg", pointer, self.int(0)),
            ("flag_test_and_set", &[pointer, ..]) => {
                self.update("xchg", pointer, self.int(1)).map(|old| self.is_nonzero(old))
            }
            ("cmpxchg", &[pointer, expected, new]) => {
                self.compare_exchange(pointer, expected, new).map(|it| it[0])
            }
            ("compare_exchange_strong" | "compare_exchange_weak", &[pointer, expected, new, ..]) => {
                self.compare_exchange_in_place(pointer, expected, new, ty)
            }
            ("add" | "sub" | "min" | "max", &[pointer, value, ..]) if ty.is_float() => {
                self.update(&format!("f{name}"), pointer, value)
            }
            ("min" | "max", &[pointer, value, ..]) if !call.is_signed(0) => {
                self.update(&format!("u{name}"), pointer, value)
            }
            (_, &[pointer, value, ..]) => self.update(name, pointer, value),
            _ => return None,
        };
        value.ok()
    }

    /// What clang's `__sync_` and `__atomic_` functions give.
    pub fn atomic_instruction(&self, opcode: Opcode<'_>, operands: &[Value]) -> Result<Value> {
        match (opcode, operands) {
            (Opcode::Load(ty), &[pointer]) => self.atomic(AtomicLoad, pointer, ty, &[]),
            (Opcode::Store, &[value, pointer]) => self.update("xchg", pointer, value),
            (Opcode::Update(name), &[pointer, value]) => self.update(name, pointer, value),
            (Opcode::CompareExchange(pair), &[pointer, expected, new]) => {
                Ok(self.construct(pair, &self.compare_exchange(pointer, expected, new)?))
            }
            (Opcode::Fence, []) => {
                Ok(self.perform(MemoryBarrier, &[self.int(Scope::CrossDevice as u32).id, self.semantics()]))
            }
            _ => Err(ill_formed()),
        }
    }

    /// Older clangs make calls of the latter, such as `__atomic_fetch_add_4`. `name` lacks the prefix.
    pub fn atomic_library_call(&self, name: &str, ty: Type, arguments: &[Value]) -> Result<Value> {
        let sized =
            name.strip_suffix("_4").or(name.strip_suffix("_8")).map(|it| it.trim_start_matches("fetch_"));
        match (sized, arguments) {
            (Some("load"), &[pointer, ..]) => self.atomic(AtomicLoad, pointer, ty, &[]),
            (Some("store" | "exchange"), &[pointer, value, ..]) => self.update("xchg", pointer, value),
            (Some("compare_exchange"), &[pointer, expected, new, ..]) => {
                self.compare_exchange_in_place(pointer, expected, new, ty)
            }
            (Some(name), &[pointer, value, ..]) => self.update(name, pointer, value),
            _ => Err(Error::unsupported("an atomic operation on other than 32 or 64 bits")),
        }
    }
}
