//! Built-in functions and instructions as formulas over scalars, where a few operations will do.
//!
//! Nothing here checks types: the caller refuses what the IR does not accept. A rule that gives `None`
//! does not know the instruction with that many operands.

mod conversion;
mod emit;
mod float;
mod geometric;
mod instruction;
mod integer;
pub mod loose;
pub mod relaxed;
pub mod wide;

use weftcl_ir::{Builder, Type, Value};

pub use conversion::{convert, convert_bfloat, regroup};
pub use emit::{Emit, counted_loop};
pub use float::two_results;
pub use geometric::{cross, dot, length, normalize};
pub use instruction::{core, with_high_half};
pub use integer::{add_saturating, low_24_bits};

#[derive(Clone, Copy)]
pub struct ExpandOptions {
    pub result: Type,
    pub is_half: bool,
    pub is_vector: bool,
    pub fast_math: bool,
    pub has_fma: bool,
    /// `mul24` drops all but the low 24 bits of its operands.
    pub narrows_mul24: bool,
}

/// One lane of an OpenCL.std instruction.
pub fn standard(
    b: &mut Builder<'_>,
    op: spirv::OpenclStd100Op,
    args: &[Value],
    context: ExpandOptions,
) -> Option<Value> {
    integer::standard(b, op, args, context).or_else(|| float::standard(b, op, args, context))
}

/// Emits a nest of arithmetic, such as `formula!(b, Add(x, Mul(y, [3])))`. A number in brackets is a
/// constant with the type of the operand before it.
macro_rules! formula {
    ($b:ident, $op:ident($($first:ident $(($($inner:tt)*))?),+ , [$number:expr])) => {{
        let args = [$($crate::expand::formula!($b, $first $(($($inner)*))?)),+];
        $crate::expand::Emit::with_number($b, weftcl_ir::Arith::$op, &args, $number)
    }};
    ($b:ident, $op:ident($($first:ident $(($($inner:tt)*))?),+)) => {{
        let args = [$($crate::expand::formula!($b, $first $(($($inner)*))?)),+];
        $b.arith(weftcl_ir::Arith::$op, &args)
    }};
    ($b:ident, $value:ident) => {
        $value
    };
}
use formula;
