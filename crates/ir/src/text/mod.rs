//! The IR as text. Both IRs can be printed, and the scalar one can be parsed.
//!
//! ```text
//! global0 = Constant table: 64 bytes
//! function scale -> f32 {
//!     slot0 = 12 bytes, align 4
//! b0(v0: i64, v1: f32):
//!     v2: i64 = Offset v0, 8_i64
//!     v3: f32 = Load v2
//!     v4: bool = FLt v3, 0.5
//!     branch v4, b1(v1), b1(v3)
//! b1(v5: f32):
//!     return v5
//! }
//! ```
//!
//! A constant without a suffix is an `i32`, or an `f32` if it looks like a float. `fn0` names a module's first
//! function. A comment runs from `;` to the end of its line.

mod parse;
mod print;
mod tokens;

pub use self::tokens::{FromText, ParseError, Tokens};
