//! AArch64.

use std::arch::asm;

use super::Isa;

pub const LEVELS: &[Isa] = &[Isa::Neon, Isa::Lse];
pub const IS_WEAKLY_ORDERED: bool = true;

pub fn detect() -> Isa {
    if std::arch::is_aarch64_feature_detected!("lse") { Isa::Lse } else { Isa::Neon }
}

/// Code is tuned for no model in particular.
pub fn model() -> u64 {
    0
}

/// Makes code that was written as data visible to the instruction caches of all cores.
pub fn publish_code(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let bytes = code.as_ptr_range();
    // SAFETY: the compiler's runtime has this function, which changes no contents.
    unsafe { __clear_cache(bytes.start, bytes.end) };
}

/// Drops what this core may have fetched from an address before another core put code there.
#[inline(always)]
pub fn before_new_code() {
    // SAFETY: it only empties the pipeline.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
}

/// Gives a function, or the type of one, the calling convention of native code.
#[macro_export]
macro_rules! native_abi {
    (fn($($parameters:tt)*)) => { unsafe extern "C" fn($($parameters)*) };
    ($(#[$attribute:meta])* $visibility:vis unsafe fn $($rest:tt)*) => {
        $(#[$attribute])* $visibility unsafe extern "C" fn $($rest)*
    };
}

/// Each operation has an instruction, so LLVM calls no function.
pub fn library_function(_name: &str) -> Option<usize> {
    None
}

/// The name gives an unsafe function. Every CPU has NEON, so one version of it will do.
#[macro_export]
macro_rules! per_isa {
    ($(#[$doc:meta])* $visibility:vis unsafe fn $name:ident<$($generic:ident: $bound:path),*>($($arg:ident: $ty:ty),* $(,)?)
        $(-> $output:ty)? $body:block) => {
        $(#[$doc])*
        $visibility fn $name<$($generic: $bound),*>() -> unsafe fn($($ty),*) $(-> $output)? {
            unsafe fn neon<$($generic: $bound),*>($($arg: $ty),*) $(-> $output)? $body
            neon::<$($generic),*>
        }
    };
}

/// Defines a function that runs another, which is always inlined.
#[macro_export]
macro_rules! vectorised {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($($arg:ident: $ty:ty),* $(,)?) = $inner:ident) => {
        $(#[$doc])*
        #[inline(never)]
        $visibility fn $name($($arg: $ty),*) {
            $inner($($arg),*)
        }
    };
}

/// Gathers the lowest bit of each byte.
#[inline(always)]
pub fn low_bits(bytes: [u8; 16]) -> u32 {
    // The product has them in its top byte.
    let gather =
        |half: u64| ((half & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32;
    let bytes = u128::from_le_bytes(bytes);
    gather(bytes as u64) | gather((bytes >> 64) as u64) << 8
}

#[derive(Clone, Copy, PartialEq)]
pub struct FloatState {
    control: u64,
    status: u64,
}

impl FloatState {
    pub const DEFAULT: FloatState = FloatState { control: 0, status: 0 };
    pub const FLUSHING: FloatState = FloatState { control: 1 << 24, status: 0 };

    pub fn is_default(self) -> bool {
        self.control == 0
    }

    pub fn read() -> FloatState {
        let (control, status);
        // SAFETY: it only reads two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
        FloatState { control, status }
    }

    pub fn write(self) {
        // SAFETY: the values are those of a constant, or ones that this thread had before.
        unsafe {
            asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status, options(nostack))
        };
    }
}
