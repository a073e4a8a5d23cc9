//! Values, constants, and the few instructions that all formulas are made of.

use smallvec::SmallVec;
use spirv::{Op, OpenclStd100Op as Std};

use super::writer::STANDARD_SET;
use super::{Id, Section, Writer};
use crate::llvm::{LlvmKind, Type};

#[derive(Clone, Copy)]
pub struct Translated {
    pub id: Id,
    pub ty: Type,
    /// The bits of a constant scalar.
    pub known: Option<u64>,
    /// What a pointer was made to point to, which tells how best to copy or fill it.
    pub pointee: Option<Type>,
}

impl Translated {
    pub fn new(id: Id, ty: Type) -> Translated {
        Translated { id, ty, known: None, pointee: None }
    }
}

pub fn ids_of(values: &[Translated]) -> SmallVec<[Id; 4]> {
    values.iter().map(|value| value.id).collect()
}

impl Writer<'_> {
    pub fn zero(&self, ty: Type) -> Translated {
        match (ty.kind, ty.lanes) {
            (LlvmKind::Int(..=64) | LlvmKind::Float(_), None) => self.constant(ty, 0),
            (LlvmKind::Void, _) => Translated::new(0, ty),
            _ => Translated::new(self.declare(Op::ConstantNull, &[self.ty(ty)]), ty),
        }
    }

    /// A number, or a vector of it.
    pub fn constant(&self, ty: Type, bits: u64) -> Translated {
        if let Some(lanes) = ty.lanes {
            return self.composite_constant(ty, &vec![self.constant(ty.element(), bits); lanes as usize]);
        }
        let bits = bits & u64::MAX >> (64 - ty.bits().clamp(1, 64));
        let id = match ty.bits() {
            1 => self.declare(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, &[self.ty(ty)]),
            ..=32 => self.declare(Op::Constant, &[self.ty(ty), bits as u32]),
            65.. if !ty.is_float() => return self.wide_constant(ty, [bits, 0, 0]),
            _ => self.declare(Op::Constant, &[self.ty(ty), bits as u32, (bits >> 32) as u32]),
        };
        Translated { known: Some(bits), ..Translated::new(id, ty) }
    }

    /// An integer of over 64 bits. Further words repeat the last.
    pub fn wide_constant(&self, ty: Type, bits: [u64; 3]) -> Translated {
        let word = |index: u32| (bits[(index as usize / 2).min(2)] >> (index % 2 * 32)) as u32;
        let operands = [self.ty(ty)].into_iter().chain((0..ty.bits().div_ceil(32)).map(word));
        Translated::new(self.declare(Op::Constant, &Vec::from_iter(operands)), ty)
    }

    pub fn composite_constant(&self, ty: Type, parts: &[Translated]) -> Translated {
        Translated::new(
            self.declare(Op::ConstantComposite, &[&[self.ty(ty)], &ids_of(parts)[..]].concat()),
            ty,
        )
    }

    pub fn int(&self, bits: u32) -> Translated {
        self.constant(Type::INT, bits.into())
    }

    pub fn long(&self, bits: u64) -> Translated {
        self.constant(Type::LONG, bits)
    }

    /// A constant with the type of `model`.
    pub fn like(&self, model: Translated, bits: u64) -> Translated {
        self.constant(model.ty, bits)
    }

    pub fn emit(&self, op: Op, ty: Type, operands: &[u32]) -> Translated {
        Translated::new(self.put_result(Section::Body, op, self.ty(ty), operands), ty)
    }

    /// An instruction without a result.
    pub fn perform(&self, op: Op, operands: &[u32]) -> Translated {
        self.put(Section::Body, op, operands);
        self.zero(Type::VOID)
    }

    /// An instruction whose result has the type of its first operand.
    pub fn op(&self, op: Op, operands: &[Translated]) -> Translated {
        self.emit(op, operands[0].ty, &ids_of(operands))
    }

    /// An instruction that gives a bool for each component.
    pub fn test(&self, op: Op, operands: &[Translated]) -> Translated {
        self.emit(op, operands[0].ty.of(Type::BOOL), &ids_of(operands))
    }

    pub fn standard(&self, op: Std, ty: Type, operands: &[u32]) -> Translated {
        self.emit(Op::ExtInst, ty, &[&[STANDARD_SET, op as u32], operands].concat())
    }

    pub fn select(&self, condition: Translated, if_true: Translated, if_false: Translated) -> Translated {
        self.emit(Op::Select, if_true.ty, &[condition.id, if_true.id, if_false.id])
    }

    /// `bits` where the condition holds, and else zero.
    pub fn flag(&self, condition: Translated, ty: Type, bits: u64) -> Translated {
        self.select(condition, self.constant(ty, bits), self.zero(ty))
    }

    pub fn is_nonzero(&self, value: Translated) -> Translated {
        self.test(Op::INotEqual, &[value, self.zero(value.ty)])
    }

    pub fn extract(&self, composite: Translated, ty: Type, index: u32) -> Translated {
        self.emit(Op::CompositeExtract, ty, &[composite.id, index])
    }

    pub fn construct(&self, ty: Type, parts: &[Translated]) -> Translated {
        self.emit(Op::CompositeConstruct, ty, &ids_of(parts))
    }

    /// The components of a vector, or a scalar by itself.
    pub fn components(&self, value: Translated) -> Vec<Translated> {
        let Some(lanes) = value.ty.lanes else { return vec![value] };
        (0..lanes).map(|lane| self.extract(value, value.ty.element(), lane)).collect()
    }

    /// Repeats a scalar if the model is a vector.
    pub fn spread(&self, value: Translated, model: Type) -> Translated {
        match (value.ty.lanes, model.lanes) {
            (None, Some(lanes)) => self.construct(value.ty.times(lanes), &vec![value; lanes as usize]),
            _ => value,
        }
    }
}
