//! The routines behind built-in functions. Both tiers call the same ones, so they give the same bits.

mod math;

pub use math::math_routine;

use super::{Argument, Outcome, Region};
use crate::ir::{AddressSpace, Service, Type};

/// Computes `lanes` results from arrays of as many operands. The arrays of missing operands are not read,
/// and `results` overlaps no operand. `lanes` is 1, 8, 16 or 32, and a lane's result does not depend on it.
pub type MathRoutine =
    unsafe extern "C" fn(results: *mut u8, a: *const u8, b: *const u8, c: *const u8, lanes: usize);

/// What a service may ask of the launch that calls it.
pub trait Surroundings {
    fn argument(&self, index: u64) -> Option<&Argument>;
    /// The memory that holds an address, if the kernel may touch it.
    fn region_at(&self, address: u64) -> Option<(Region, AddressSpace)>;
    fn outcome(&self) -> &Outcome;
    /// Notes that a lane of the call went outside the image that is argument `index`.
    fn note_stray_pixel(&self, index: u64, lane: usize, is_write: bool);
}

/// One call of a service for up to 32 lanes, which start at a sub-group's first lane.
pub struct ServiceCall<'a> {
    pub surroundings: &'a dyn Surroundings,
    /// A bit for each lane that makes the call. The results of other lanes may be set to anything.
    pub active: u32,
    /// Each points to 32 initialised lanes of its type.
    pub operands: &'a [*const u8],
    pub operand_types: &'a [Type],
    /// Each points to 32 lanes of its type, which overlap no operand.
    pub results: &'a [*mut u8],
    pub result_types: &'a [Type],
}

/// # Safety
/// The call's pointers must be as [`ServiceCall`] describes, with types that [`Service::accepts`].
pub unsafe fn run_service(_service: Service, _call: &ServiceCall<'_>) {
    unimplemented!()
}
