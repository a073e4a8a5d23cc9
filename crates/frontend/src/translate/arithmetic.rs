//! LLVM's arithmetic, comparisons and casts, on any of its types.

use spirv::{Decoration, Op};
use weftcl_host::config::settings;

use super::{Translated, Writer};
use crate::llvm::{Error, LlvmKind, Result, Space, Type};

impl Writer<'_> {
    pub fn binary(&self, op: Op, x: Translated, y: Translated) -> Translated {
        match (op, x.ty.kind) {
            (Op::BitwiseAnd | Op::IMul, LlvmKind::Int(1)) => self.op(Op::LogicalAnd, &[x, y]),
            (Op::BitwiseOr, LlvmKind::Int(1)) => self.op(Op::LogicalOr, &[x, y]),
            (Op::BitwiseXor | Op::IAdd | Op::ISub, LlvmKind::Int(1)) => self.op(Op::LogicalNotEqual, &[x, y]),
            (_, LlvmKind::Int(1)) => {
                let signed = matches!(op, Op::SDiv | Op::SRem | Op::ShiftRightArithmetic);
                self.resize(self.op(op, &self.as_bytes([x, y], signed)), x.ty, false)
            }
            _ => self.op(op, &[x, y]),
        }
    }

    /// Only the `numbers` check has a use for the promise that an operation does not overflow.
    pub fn signed_binary(&self, op: Op, x: Translated, y: Translated) -> Translated {
        let result = self.binary(op, x, y);
        let is_one_instruction = !x.ty.is_wide() && x.ty.kind != LlvmKind::Int(1);
        if settings().checks.numbers && is_one_instruction && matches!(op, Op::IAdd | Op::ISub | Op::IMul) {
            self.decorate(result.id, Decoration::NoSignedWrap, &[]);
        }
        result
    }

    pub fn compare(&self, op: Op, x: Translated, y: Translated) -> Translated {
        match (op, x.ty.kind) {
            (Op::IEqual, LlvmKind::Int(1)) => self.test(Op::LogicalEqual, &[x, y]),
            (Op::INotEqual, LlvmKind::Int(1)) => self.test(Op::LogicalNotEqual, &[x, y]),
            (_, LlvmKind::Pointer(_)) => self.test(op, &[x, y].map(|pointer| self.address_of(pointer))),
            (_, LlvmKind::Int(1)) => {
                let signed = matches!(
                    op,
                    Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan | Op::SGreaterThanEqual
                );
                self.test(op, &self.as_bytes([x, y], signed))
            }
            _ => self.test(op, &[x, y]),
        }
    }

    fn as_bytes(&self, bools: [Translated; 2], signed: bool) -> [Translated; 2] {
        bools.map(|it| self.resize(it, it.ty.of(Type::BYTE), signed))
    }

    pub fn address_of(&self, pointer: Translated) -> Translated {
        self.emit(Op::ConvertPtrToU, pointer.ty.of(Type::LONG), &[pointer.id])
    }

    /// Extends or cuts an integer.
    pub fn resize(&self, x: Translated, to: Type, signed: bool) -> Translated {
        match (x.ty.bits(), to.bits(), x.known) {
            (from, to, _) if from == to => x,
            (from @ 1..=64, ..=64, Some(bits)) => {
                self.constant(to, if signed { sign_extend(bits, from) } else { bits })
            }
            (1, 65.., _) => self.resize(self.resize(x, Type::LONG, signed), to, signed),
            (1, ..) => self.flag(x, to, if signed { u64::MAX } else { 1 }),
            (_, 1, _) => self.is_nonzero(self.op(Op::BitwiseAnd, &[x, self.like(x, 1)])),
            _ => self.emit(if signed { Op::SConvert } else { Op::UConvert }, to, &[x.id]),
        }
    }

    pub fn cast(&self, op: Op, x: Translated, to: Type) -> Result<Translated> {
        let is_bool = |ty: Type| ty.kind == LlvmKind::Int(1);
        let signed = matches!(op, Op::SConvert | Op::ConvertSToF | Op::ConvertFToS);
        Ok(match op {
            Op::UConvert | Op::SConvert => self.resize(x, to, signed),
            Op::Bitcast => self.reinterpret(x, to)?,
            Op::ConvertPtrToU => self.resize(self.address_of(x), to, false),
            Op::ConvertUToPtr => self.emit(op, to, &[self.resize(x, to.of(Type::LONG), false).id]),
            Op::FConvert if x.ty.bits().min(64) == to.bits().min(64) => Translated { ty: to, ..x },
            Op::ConvertSToF | Op::ConvertUToF if is_bool(x.ty) => {
                self.emit(op, to, &[self.resize(x, to.of(Type::LONG), signed).id])
            }
            Op::ConvertFToS | Op::ConvertFToU if is_bool(to) => {
                self.resize(self.emit(op, to.of(Type::LONG), &[x.id]), to, signed)
            }
            _ => self.emit(op, to, &[x.id]),
        })
    }

    /// The same bits under another type.
    pub fn reinterpret(&self, x: Translated, to: Type) -> Result<Translated> {
        let cast = |op| Translated { pointee: x.pointee, ..self.emit(op, to, &[x.id]) };
        Ok(match (x.ty.kind, to.kind) {
            _ if x.ty == to => x,
            (LlvmKind::Pointer(_), LlvmKind::Pointer(Space::Generic)) => cast(Op::PtrCastToGeneric),
            (LlvmKind::Pointer(Space::Generic), LlvmKind::Pointer(_)) => cast(Op::GenericCastToPtr),
            (LlvmKind::Int(1), LlvmKind::Int(_)) if to.lanes.is_none() => {
                let bits = self.components(x).into_iter().zip(0..).map(|(bit, place)| {
                    self.binary(Op::ShiftLeftLogical, self.resize(bit, to, false), self.constant(to, place))
                });
                bits.fold(self.zero(to), |all, bit| self.binary(Op::BitwiseOr, all, bit))
            }
            (LlvmKind::Int(bits), LlvmKind::Int(1)) if x.ty.lanes.is_none() => {
                let moved = |place| self.binary(Op::ShiftRightLogical, x, self.like(x, u64::from(place)));
                self.construct(
                    to,
                    &Vec::from_iter((0..bits).map(|place| self.resize(moved(place), Type::BOOL, false))),
                )
            }
            _ if [x.ty, to].iter().all(|&ty| ty.is_wide() || self.layouts.is_portable(ty)) => {
                cast(Op::Bitcast)
            }
            _ => return Err(Error::unsupported("reinterpreting the bits of this type")),
        })
    }
}

pub fn sign_extend(bits: u64, width: u32) -> u64 {
    let unused = 64 - width.clamp(1, 64);
    ((bits << unused) as i64 >> unused) as u64
}
