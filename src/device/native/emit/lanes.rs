//! How values and masks are held, and the conversions between those forms.

use super::Emitter;
use crate::device::Isa;
use crate::device::native::llvm::{Code, Ty, Val, int32};
use crate::device::native::shape::Shape;
use crate::ir::{Op, Type, Value};

#[derive(Clone, Copy, Debug)]
pub enum Rep {
    /// The lanes are `first + lane * stride`, provided that `holds` is true. A uniform value has no stride.
    Formula {
        first: Val,
        stride: i64,
        holds: Val,
    },
    Vector(Val),
}

pub fn truth() -> Val {
    Ty::scalar(Type::Bool).constant(1)
}

impl Rep {
    pub fn affine(first: Val, stride: i64) -> Rep {
        Rep::Formula { first, stride, holds: truth() }
    }

    /// A parameter or cell of this shape, which is held as this value.
    pub fn of_shape(shape: Shape, held: Val) -> Rep {
        match shape {
            Shape::Uniform => Rep::affine(held, 0),
            Shape::Affine { stride, .. } => Rep::affine(held, stride),
            Shape::Varying => Rep::Vector(held),
        }
    }

    pub fn as_uniform(self) -> Option<Val> {
        self.as_sure_formula().filter(|&(_, stride)| stride == 0).map(|(first, _)| first)
    }

    pub fn as_sure_formula(self) -> Option<(Val, i64)> {
        match self {
            Rep::Formula { first, stride, holds } if holds.is_all_ones() => Some((first, stride)),
            _ => None,
        }
    }
}

/// Without mask registers, LLVM would pack and unpack a vector of bits in every block. So there a varying
/// `Bool` is a vector of `i32` with all bits alike.
pub fn vector_type(ty: Type, lanes: usize) -> Ty {
    Ty { element: if ty == Type::Bool && Isa::best() != Isa::Avx512 { Type::I32 } else { ty }, lanes }
}

impl Emitter<'_, '_> {
    pub fn vector_type(&self, ty: Type) -> Ty {
        vector_type(ty, self.width)
    }

    pub fn held_type(&self, ty: Type, shape: Shape) -> Ty {
        if shape == Shape::Varying { self.vector_type(ty) } else { Ty::scalar(ty) }
    }

    pub fn rep(&self, value: Value) -> Rep {
        let function = &self.body.function;
        match function.as_constant(value) {
            Some(bits) => Rep::affine(Ty::scalar(function.type_of(value)).constant(bits), 0),
            None => self.values[value].expect("the schedule puts definitions before uses"),
        }
    }

    /// The value as a parameter or cell of this shape holds it.
    pub fn held(&mut self, value: Value, shape: Shape) -> Val {
        match (self.rep(value), shape) {
            (Rep::Formula { first, .. }, Shape::Uniform | Shape::Affine { .. }) => first,
            _ => self.vector(value),
        }
    }

    pub fn vector(&mut self, value: Value) -> Val {
        match (self.rep(value), self.body.function.producer(value)) {
            (Rep::Formula { holds, .. }, Some(inst)) if !holds.is_all_ones() => {
                let Op::Arith(op) = inst.op else { unreachable!("only arithmetic has an unsure shape") };
                self.vector_arith(op, inst)
            }
            (rep, _) => self.spread(rep),
        }
    }

    /// The lanes of a value whose formula, if it has one, holds.
    pub fn spread(&mut self, rep: Rep) -> Val {
        match rep {
            Rep::Vector(vector) => vector,
            Rep::Formula { first, stride, .. } => {
                let ty = self.vector_type(first.ty.element);
                let first = match first.as_constant() {
                    Some(bits) => Ty::scalar(ty.element).constant(first.ty.element.sign_extend(bits) as u64),
                    None => self.code.convert("sext", first, ty.element),
                };
                let all = self.code.splat(first, self.width);
                self.code.binary("add", all, ty.ramp(0, stride as u64))
            }
        }
    }

    /// A `Bool` as the bits that LLVM's selects take.
    pub fn predicate(&mut self, mask: Val) -> Val {
        match mask.ty.element {
            Type::Bool => mask,
            _ if mask.is_all_ones() => mask.ty.with(Type::Bool).constant(1),
            _ => self.code.compare("icmp slt", mask, mask.ty.constant(0)),
        }
    }

    /// The opposite of [`Emitter::predicate`].
    pub fn flag(&mut self, predicate: Val) -> Val {
        if predicate.ty.lanes == 0 {
            predicate
        } else {
            self.code.cast("sext", predicate, self.vector_type(Type::Bool))
        }
    }

    pub fn test(&mut self, test: &str, a: Val, b: Val) -> Val {
        let predicate = self.code.compare(test, a, b);
        self.flag(predicate)
    }

    pub fn not(&mut self, mask: Val) -> Val {
        self.code.with_constant("xor", mask, u64::MAX)
    }

    pub fn blend(&mut self, mask: Val, chosen: Val, other: Val) -> Val {
        let predicate = self.predicate(mask);
        self.code.select(predicate, chosen, other)
    }

    /// An `i32` with a bit for each lane of the mask.
    pub fn bits(&mut self, mask: Val) -> Val {
        if mask.is_all_ones() {
            return int32(u32::MAX >> (32 - mask.ty.lanes));
        }
        let (predicate, packed) = (self.predicate(mask), Type::integer(mask.ty.lanes as u64 / 8));
        let packed = self.code.cast("bitcast", predicate, Ty::scalar(packed.unwrap_or(Type::Bool)));
        self.code.convert("zext", packed, Type::I32)
    }

    /// Combines a mask's registers into one, and gives that one's bits and their number.
    fn fold_to_bits(&mut self, op: &str, mut mask: Val) -> (Val, usize) {
        while mask.ty.element != Type::Bool && mask.ty.lanes > 8 {
            let half = mask.ty.lanes / 2;
            let [low, high] = [0, half].map(|start| self.code.shuffle(mask, mask, start..start + half));
            mask = self.code.binary(op, low, high);
        }
        (self.bits(mask), mask.ty.lanes)
    }

    pub fn any(&mut self, mask: Val) -> Val {
        let (bits, _) = self.fold_to_bits("or", mask);
        self.code.compare("icmp ne", bits, int32(0))
    }

    pub fn all(&mut self, mask: Val) -> Val {
        if mask.is_all_ones() {
            return truth();
        }
        let (bits, lanes) = self.fold_to_bits("and", mask);
        self.code.compare("icmp eq", bits, int32(u32::MAX >> (32 - lanes)))
    }

    /// Whether the flag is true in every active lane.
    pub fn all_active(&mut self, flag: Val) -> Val {
        let idle = if self.mask.is_all_ones() { self.mask.ty.constant(0) } else { self.not(self.mask) };
        let excused = self.code.binary("or", flag, idle);
        self.all(excused)
    }

    /// The numbers of the first and the last active lane, as `i64`s.
    pub fn active_ends(&mut self) -> [Val; 2] {
        let bits = self.bits(self.mask);
        let [first, above] =
            ["cttz", "ctlz"].map(|name| self.code.intrinsic(name, bits.ty, &[bits, truth()]));
        let last = self.code.with_constant("xor", above, 31);
        [first, last].map(|lane| self.code.convert("zext", lane, Type::I64))
    }

    /// A loop over the active lanes. `visit` gets the lane's number as an `i64`.
    pub fn for_each_active(&mut self, visit: impl Fn(&mut Code, Val)) {
        let (bits, width) = (self.bits(self.mask), self.width as u64);
        let code = &mut self.code;
        let (before, top, after) = (code.current, code.label(), code.label());
        code.jump(top);
        code.current = top;
        let is_full = self.mask.is_all_ones();
        let progress = code.phi(&[(if is_full { int32(0) } else { bits }, before)]);
        let lane = if is_full { progress } else { code.intrinsic("cttz", bits.ty, &[progress, truth()]) };
        let lane = code.convert("zext", lane, Type::I64);
        let lanes_per_trip = if is_full { width.min(8) } else { 1 };
        for offset in 0..lanes_per_trip {
            let lane = code.with_constant("add", lane, offset);
            visit(code, lane);
        }
        let (next, end) = match is_full {
            true => (code.with_constant("add", progress, lanes_per_trip), width),
            false => {
                let below = code.with_constant("sub", progress, 1);
                (code.binary("and", progress, below), 0)
            }
        };
        code.extend_phi(top, progress, next);
        let goes_on = code.compare("icmp ne", next, next.ty.constant(end));
        code.branch(goes_on, top, after);
        code.current = after;
    }
}

/// The address of a lane of a vector that is in memory.
pub fn lane_address(code: &mut Code, start: Val, lane: Val, element: Type) -> Val {
    let offset = code.with_constant("mul", lane, element.bytes());
    code.binary("add", start, offset)
}

pub fn load_lane(code: &mut Code, start: Val, lane: Val, element: Type) -> Val {
    let address = lane_address(code, start, lane, element);
    code.load(Ty::scalar(element), address)
}
