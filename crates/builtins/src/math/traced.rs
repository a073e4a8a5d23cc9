//! Implements `Real` for IR values. Running a formula on them emits that formula as an IR function.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use weftcl_ir::{Arith, Builder, Function, Terminator, Type, Value};

use super::real::{FloatBits, Quick, Real};

thread_local! {
    /// The function that is being written. Operators have no other way to reach it.
    static TRACE: RefCell<Function> = RefCell::new(Function::new("", &[], &[]));
}

fn write(step: impl FnOnce(&mut Builder) -> Value) -> Value {
    TRACE.with_borrow_mut(|function| step(&mut Builder::new(function, function.entry())))
}

fn arith(op: Arith, args: &[Value]) -> Value {
    write(|builder| builder.arith(op, args))
}

fn trace<const IS_DOUBLE: bool>(
    params: &[Type],
    formula: impl FnOnce(&[Value]) -> Quick<Traced<IS_DOUBLE>>,
) -> Function {
    let function = Function::new("formula", params, &[params[0], Type::Bool]);
    let params = function.params().to_vec();
    let idle = TRACE.replace(function);
    let (result, holds) = formula(&params);
    let mut function = TRACE.replace(idle);
    let entry = function.entry();
    function.blocks[entry].terminator = Terminator::Return([result.0, holds.0][..].into());
    function
}

pub fn unary<const D: bool>(formula: fn(Traced<D>) -> Quick<Traced<D>>) -> Function {
    trace(&[Traced::<D>::TYPE], |params| formula(Traced(params[0])))
}

pub fn binary<const D: bool>(formula: fn(Traced<D>, Traced<D>) -> Quick<Traced<D>>) -> Function {
    trace(&[Traced::<D>::TYPE; 2], |params| formula(Traced(params[0]), Traced(params[1])))
}

pub fn with_integer<const D: bool>(formula: fn(Traced<D>, Integer) -> Quick<Traced<D>>) -> Function {
    let ty = Traced::<D>::TYPE;
    trace(&[ty, Type::I32], |params| {
        formula(Traced(params[0]), Integer(write(|builder| builder.resize(params[1], ty.as_integer(), true))))
    })
}

#[derive(Clone, Copy)]
pub struct Traced<const IS_DOUBLE: bool>(Value);

#[derive(Clone, Copy)]
pub struct Integer(Value);

#[derive(Clone, Copy)]
pub struct TracedFlag(Value);

impl<const IS_DOUBLE: bool> Traced<IS_DOUBLE> {
    const TYPE: Type = if IS_DOUBLE { Type::F64 } else { Type::F32 };
}

macro_rules! operators {
    ($([$($generics:tt)*] $name:ident for $ty:ty: $method:ident = $op:ident;)*) => {$(
        impl<$($generics)*> $name for $ty {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(arith(Arith::$op, &[self.0, other.0]))
            }
        }
    )*};
}

operators! {
    [const D: bool] Add for Traced<D>: add = FAdd;
    [const D: bool] Sub for Traced<D>: sub = FSub;
    [const D: bool] Mul for Traced<D>: mul = FMul;
    [const D: bool] Div for Traced<D>: div = FDiv;
    [] Add for Integer: add = Add;
    [] Sub for Integer: sub = Sub;
    [] BitAnd for Integer: bitand = And;
    [] BitOr for Integer: bitor = Or;
    [] BitXor for Integer: bitxor = Xor;
    [] BitAnd for TracedFlag: bitand = And;
    [] BitOr for TracedFlag: bitor = Or;
}

impl<const D: bool> Neg for Traced<D> {
    type Output = Self;

    fn neg(self) -> Self {
        Traced(arith(Arith::FNeg, &[self.0]))
    }
}

impl Shl<usize> for Integer {
    type Output = Integer;

    fn shl(self, count: usize) -> Integer {
        Integer(write(|builder| builder.with_constant(Arith::Shl, self.0, count as u64)))
    }
}

impl Shr<usize> for Integer {
    type Output = Integer;

    fn shr(self, count: usize) -> Integer {
        Integer(write(|builder| builder.with_constant(Arith::SShr, self.0, count as u64)))
    }
}

impl FloatBits for Integer {}

impl Not for TracedFlag {
    type Output = TracedFlag;

    fn not(self) -> TracedFlag {
        TracedFlag(write(|builder| builder.not(self.0)))
    }
}

impl From<bool> for TracedFlag {
    fn from(truth: bool) -> TracedFlag {
        TracedFlag(write(|builder| builder.constant(Type::Bool, truth.into())))
    }
}

macro_rules! methods {
    ($(fn $name:ident($($arg:ident),*) -> $wrap:ident = $op:ident;)*) => {$(
        fn $name(self, $($arg: Self),*) -> $wrap {
            $wrap(arith(Arith::$op, &[self.0, $($arg.0),*]))
        }
    )*};
}

impl<const D: bool> Real for Traced<D> {
    type Bits = Integer;
    type Flag = TracedFlag;
    const IS_DOUBLE: bool = D;

    fn of(value: f64) -> Self {
        Traced(write(|builder| builder.float(Self::TYPE, value)))
    }

    fn int(value: i32) -> Integer {
        Integer(write(|builder| builder.constant(Self::TYPE.as_integer(), value as u64)))
    }

    fn bits(self) -> Integer {
        Integer(write(|builder| builder.reinterpret(self.0, Self::TYPE.as_integer())))
    }

    fn from_bits(bits: Integer) -> Self {
        Traced(write(|builder| builder.reinterpret(bits.0, Self::TYPE)))
    }

    fn are_ascending(low: Integer, high: Integer) -> TracedFlag {
        TracedFlag(arith(Arith::SLt, &[low.0, high.0]))
    }

    fn pick(flag: TracedFlag, chosen: Self, other: Self) -> Self {
        Traced(arith(Arith::Select, &[flag.0, chosen.0, other.0]))
    }

    methods! {
        fn abs() -> Self = FAbs;
        fn sqrt() -> Self = Sqrt;
        fn trunc() -> Self = RoundToZero;
        fn copysign(sign) -> Self = CopySign;
        fn fma(factor, term) -> Self = Fma;
        fn is_below(other) -> TracedFlag = FLt;
        fn is_up_to(other) -> TracedFlag = FLe;
        fn equals(other) -> TracedFlag = FEq;
    }
}
