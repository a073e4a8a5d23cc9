//! Implements the routines behind built-in functions. Both tiers call the same ones, so they give the same bits.

mod abort;
mod enqueue;
mod image;
mod math;
mod memory;
mod pipe;
mod printf;

use weftcl_host::cpu::native_abi;
use weftcl_ir::{AddressSpace, Lane, Service, Type};

pub use self::enqueue::{ChildCommand, ChildKernel, ChildRange, DeviceQueues, EnqueueError};
pub use self::image::{ByteRecorder, Image, InlineImage, PixelAccess, PixelFormat, Sampler, note_pixels};
pub use self::math::half::{from_half, to_half};
pub use self::math::{math_formula, math_routine};
pub use self::memory::{Intent, Region, pointer};

/// The lanes of each operand and result of a service.
pub const LANES: usize = 32;

/// Computes `lanes` results from arrays of as many operands. The arrays of missing operands are not read,
/// and `results` overlaps no operand. `lanes` is 1, 8, 16, 32 or 64, and a lane's result does not depend on it.
pub type MathRoutine =
    native_abi!(fn(results: *mut u8, a: *const u8, b: *const u8, c: *const u8, lanes: usize));

/// What a service may ask of the launch that calls it.
pub trait ServiceContext {
    /// The image that is argument number `index`.
    fn image(&self, index: u64) -> Option<&Image>;
    /// The memory that holds an address, if the kernel may touch it.
    fn region_at(&self, address: u64) -> Option<(Region, AddressSpace)>;
    /// Keeps the text of a lane's `printf`, if there is room for it.
    fn print(&self, lane: usize, text: &[u8]) -> bool;
    /// Notes that a lane of the call went outside the image that is argument `index`.
    fn report_out_of_bounds_pixel(&self, index: u64, lane: usize, is_write: bool);
    /// Makes the launch fail, because of what a lane has done.
    fn abort(&self, lane: usize, describe: &dyn Fn() -> String);
    fn device_queues(&self) -> Option<&dyn DeviceQueues>;
}

/// One call of a service for up to 32 lanes.
pub struct ServiceCall<'a> {
    pub context: &'a dyn ServiceContext,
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
pub unsafe fn run_service(service: Service, call: &ServiceCall<'_>) {
    let call = ValidCall(call);
    match service {
        Service::SubGroup(_) => unreachable!("each tier exchanges lanes by itself"),
        Service::Clock => call.set_result(0, [weftcl_host::os::now(); LANES]),
        Service::Printf => printf::run(call),
        Service::Pipe(operation) => pipe::run(operation, call),
        Service::Queue(operation) => enqueue::run(operation, call),
        Service::Abort(cause) => abort::run(cause, call),
        Service::ReadImage => image::read(call),
        Service::WriteImage => image::write(call),
        Service::ReadImageBytes => image::bytes::read(call),
        Service::WriteImageBytes => image::bytes::write(call),
        Service::ImageQuery(query) => image::query(query, call),
        Service::PointsInto(space) => {
            // A pointer may be one past the end of its object.
            let region = |address: u64| {
                [address, address.wrapping_sub(1)].into_iter().find_map(|at| call.0.context.region_at(at))
            };
            let is_inside = |address| region(address).is_some_and(|it| it.1 == space);
            call.set_result(0, call.operand::<u64>(0).map(|address| u8::from(is_inside(address))));
        }
    }
}

/// A call whose pointers are known to be good.
#[derive(Clone, Copy)]
struct ValidCall<'a>(&'a ServiceCall<'a>);

impl ValidCall<'_> {
    /// `N` lanes of an operand, from lane `first` on.
    #[inline(always)]
    fn block<T: Lane, const N: usize>(self, index: usize, first: usize) -> [T; N] {
        assert!(self.0.operand_types[index].bytes() == size_of::<T>() as u64 && first + N <= LANES);
        // SAFETY: the operand has these initialised lanes of this size, and any bits are a `T`.
        unsafe { self.0.operands[index].cast::<T>().add(first).cast::<[T; N]>().read_unaligned() }
    }

    #[inline(always)]
    fn operand<T: Lane>(self, index: usize) -> [T; LANES] {
        self.block(index, 0)
    }

    /// Sets `N` lanes of a result, from lane `first` on.
    #[inline(always)]
    fn set_block<T: Lane, const N: usize>(self, index: usize, first: usize, lanes: [T; N]) {
        assert!(self.0.result_types[index].bytes() == size_of::<T>() as u64 && first + N <= LANES);
        // SAFETY: the result has room for these lanes of this size.
        unsafe { self.0.results[index].cast::<T>().add(first).cast::<[T; N]>().write_unaligned(lanes) }
    }

    #[inline(always)]
    fn set_result<T: Lane>(self, index: usize, lanes: [T; LANES]) {
        self.set_block(index, 0, lanes);
    }

    /// Sets a result of any type to the low bits of words.
    fn set_words(self, index: usize, words: &[u64; LANES]) {
        match self.0.result_types[index].bytes() {
            1 => self.set_result(index, words.map(u8::from_word)),
            2 => self.set_result(index, words.map(u16::from_word)),
            4 => self.set_result(index, words.map(u32::from_word)),
            _ => self.set_result(index, *words),
        }
    }

    /// The zero-extended bits of one lane of an operand of any type.
    #[inline(always)]
    fn word(self, index: usize, lane: usize) -> u64 {
        match self.0.operand_types[index].bytes() {
            1 => self.block::<u8, 1>(index, lane)[0].to_word(),
            2 => self.block::<u16, 1>(index, lane)[0].to_word(),
            4 => self.block::<u32, 1>(index, lane)[0].to_word(),
            _ => self.block::<u64, 1>(index, lane)[0],
        }
    }

    /// The same for all lanes.
    fn words(self, index: usize) -> [u64; LANES] {
        match self.0.operand_types[index].bytes() {
            1 => self.operand::<u8>(index).map(Lane::to_word),
            2 => self.operand::<u16>(index).map(Lane::to_word),
            4 => self.operand::<u32>(index).map(Lane::to_word),
            _ => self.operand(index),
        }
    }
}

/// Like `array::from_fn`, but sure to be inlined, and so compiled for its caller's CPU.
#[inline(always)]
fn each<T: Copy + Default, const N: usize>(lane_value: impl Fn(usize) -> T) -> [T; N] {
    let mut values = [T::default(); N];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = lane_value(lane);
    }
    values
}

/// The positions of a mask's ones, from the lowest.
fn lanes_of(mask: u32) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// A bit for each lane where the test holds.
#[inline(always)]
fn mask_where<T: Copy, const N: usize>(lanes: &[T; N], test: impl Fn(T) -> bool) -> u32 {
    (0..N).fold(0, |mask, lane| mask | u32::from(test(lanes[lane])) << lane)
}
