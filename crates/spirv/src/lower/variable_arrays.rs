//! Private arrays of run-time length. A function takes them from an arena of its own, as from a stack.

use smallvec::smallvec;
use weftcl_ir as ir;
use weftcl_ir::Type::I64;
use weftcl_ir::{AbortCause, Arith, Service, Slot, Value, Values};

use super::Lowerer;
use crate::binary::{Id, Words};
use crate::error::Result;
use crate::limits::VARIABLE_ARRAY_BYTES;
use crate::types::Type;

/// That of the largest type of OpenCL C.
const ALIGNMENT: u64 = 128;

#[derive(Clone, Copy)]
pub struct Arena {
    bytes: Slot,
    /// Holds the number of bytes that are taken.
    top: Slot,
}

impl<'m> Lowerer<'_, 'm> {
    /// The addresses of the arena's bytes, and of its top.
    fn arena(&mut self) -> [Value; 2] {
        let Arena { bytes, top } = *self.arena.get_or_insert_with(|| {
            let function = &mut *self.b.function;
            let (bytes, top) = (function.add_slot(VARIABLE_ARRAY_BYTES, ALIGNMENT), function.add_slot(8, 8));
            let entry = function.entry();
            let mut b = ir::Builder::new(function, entry);
            let (address, zero) = (b.emit_one(ir::Op::SlotAddress(top), &[], I64), b.constant(I64, 0));
            b.store(address, zero);
            Arena { bytes, top }
        });
        [bytes, top].map(|slot| self.b.emit_one(ir::Op::SlotAddress(slot), &[], I64))
    }

    pub(super) fn arena_top(&mut self) -> Value {
        let [_, top] = self.arena();
        self.b.load(top, I64)
    }

    pub(super) fn restore_arena(&mut self, words: Words<'m>) -> Result<()> {
        let ([_, top], saved) = (self.arena(), self.integer(words.get(0)?, I64, false)?);
        self.b.store(top, saved);
        Ok(())
    }

    pub(super) fn variable_array(&mut self, id: Id, pointer: &Type, words: Words<'m>) -> Result<Values> {
        let ((_, element), length) = (self.scope.pointee(pointer)?, self.integer(words.get(0)?, I64, false)?);
        let alignment = element.align.max(self.scope.module.decorations(id).alignment).min(ALIGNMENT);
        let ([bytes, top], taken, b) = (self.arena(), self.arena_top(), &mut self.b);
        let padded = b.with_constant(Arith::Add, taken, alignment - 1);
        let start = b.with_constant(Arith::And, padded, !(alignment - 1));
        let length = b.with_constant(Arith::UMin, length, VARIABLE_ARRAY_BYTES + 1);
        let size = b.with_constant(Arith::Mul, length, element.size);
        let end = b.arith(Arith::Add, &[start, size]);
        let fits = b.with_constant(Arith::ULe, end, VARIABLE_ARRAY_BYTES);
        b.either(fits, |b, fits| {
            match fits {
                true => b.store(top, end),
                false => drop(b.emit(ir::Op::Service(Service::Abort(AbortCause::ArrayTooLong)), &[], &[])),
            }
            Values::new()
        });
        Ok(smallvec![b.arith(Arith::Offset, &[bytes, start])])
    }
}
