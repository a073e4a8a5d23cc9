//! x86-64.

use std::arch::asm;
use std::arch::x86_64::{__cpuid, _mm_loadu_si128, _mm_movemask_epi8, _mm_slli_epi16};

use super::Isa;

pub const LEVELS: &[Isa] = &[Isa::Sse2, Isa::Sse4, Isa::Avx2, Isa::Avx512];
pub const IS_WEAKLY_ORDERED: bool = false;

pub fn detect() -> Isa {
    macro_rules! has {
        ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let steps = [
        has!("sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "cmpxchg16b"),
        has!("avx2" "fma" "bmi1" "bmi2" "lzcnt" "f16c" "movbe"),
        has!("avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512cd"),
    ];
    LEVELS[steps.into_iter().take_while(|&has| has).count()]
}

/// Tells apart the CPUs that clang tunes for differently.
pub fn model() -> u64 {
    #[allow(unused_unsafe, reason = "older compilers ask for it")]
    // SAFETY: every x86-64 has the instruction.
    let (maker, model) = unsafe { (__cpuid(0).ebx, __cpuid(1).eax) };
    u64::from(maker) << 32 | u64::from(model)
}

/// Instruction caches follow all writes by themselves.
pub fn publish_code(_code: &[u8]) {}

#[inline(always)]
pub fn before_new_code() {}

/// Gives a function, or the type of one, the calling convention of native code. That is the same on all systems.
#[macro_export]
macro_rules! native_abi {
    (fn($($parameters:tt)*)) => { unsafe extern "sysv64" fn($($parameters)*) };
    ($(#[$attribute:meta])* $visibility:vis unsafe fn $($rest:tt)*) => {
        $(#[$attribute])* $visibility unsafe extern "sysv64" fn $($rest)*
    };
}

/// The address of a function that LLVM calls where the lower levels lack an instruction.
pub fn library_function(name: &str) -> Option<usize> {
    macro_rules! functions {
        ($($double:literal $single:literal => $method:ident($($operand:ident),*),)*) => {
            match name {
                $($double => Some(functions!(f64, $method, $($operand)*)),
                $single => Some(functions!(f32, $method, $($operand)*)),)*
                _ => None,
            }
        };
        ($type:ident, $method:ident, $($operand:ident)*) => {{
            extern "sysv64" fn function($($operand: $type),*) -> $type {
                $type::$method($($operand),*)
            }
            (function as *const ()).expose_provenance()
        }};
    }
    functions! {
        "fma" "fmaf" => mul_add(a, b, c),
        "floor" "floorf" => floor(x),
        "ceil" "ceilf" => ceil(x),
        "trunc" "truncf" => trunc(x),
        "nearbyint" "nearbyintf" => round_ties_even(x),
    }
}

/// Compiles an unsafe function for the baseline, AVX2 and AVX-512. The name then gives the version for this CPU.
#[macro_export]
macro_rules! per_isa {
    ($(#[$doc:meta])* $visibility:vis unsafe fn $name:ident<$($generic:ident: $bound:path),*>($($arg:ident: $ty:ty),* $(,)?)
        $(-> $output:ty)? $body:block) => {
        $(#[$doc])*
        $visibility fn $name<$($generic: $bound),*>() -> unsafe fn($($ty),*) $(-> $output)? {
            unsafe fn baseline<$($generic: $bound),*>($($arg: $ty),*) $(-> $output)? $body

            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
            unsafe fn avx2<$($generic: $bound),*>($($arg: $ty),*) $(-> $output)? $body

            #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512cd,fma,bmi1,bmi2,lzcnt,popcnt")]
            unsafe fn avx512<$($generic: $bound),*>($($arg: $ty),*) $(-> $output)? $body

            match $crate::config::isa() {
                $crate::cpu::Isa::Avx512 => avx512::<$($generic),*>,
                $crate::cpu::Isa::Avx2 => avx2::<$($generic),*>,
                _ => baseline::<$($generic),*>,
            }
        }
    };
}

/// Defines a function that runs another, which is always inlined, with AVX2 where that is allowed.
#[macro_export]
macro_rules! vectorised {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($($arg:ident: $ty:ty),* $(,)?) = $inner:ident) => {
        $(#[$doc])*
        #[inline]
        $visibility fn $name($($arg: $ty),*) {
            #[inline(never)]
            fn baseline($($arg: $ty),*) {
                $inner($($arg),*)
            }

            #[inline(never)]
            #[target_feature(enable = "avx2,fma")]
            fn avx2($($arg: $ty),*) {
                $inner($($arg),*)
            }

            match $crate::config::isa() {
                // SAFETY: the CPU has these instructions.
                $crate::cpu::Isa::Avx2 | $crate::cpu::Isa::Avx512 => unsafe { avx2($($arg),*) },
                _ => baseline($($arg),*),
            }
        }
    };
}

/// Gathers the lowest bit of each byte.
#[inline(always)]
pub fn low_bits(bytes: [u8; 16]) -> u32 {
    // SAFETY: every x86-64 has SSE2, and the load reads the sixteen bytes.
    unsafe { _mm_movemask_epi8(_mm_slli_epi16(_mm_loadu_si128(bytes.as_ptr().cast()), 7)) as u32 }
}

#[derive(Clone, Copy, PartialEq)]
pub struct FloatState(u32);

impl FloatState {
    pub const DEFAULT: FloatState = FloatState(0x1f80);
    pub const FLUSHING: FloatState = FloatState(0x9fc0);
    const EXCEPTION_FLAGS: u32 = 0x3f;

    pub fn is_default(self) -> bool {
        self.0 & !FloatState::EXCEPTION_FLAGS == FloatState::DEFAULT.0
    }

    pub fn read() -> FloatState {
        let mut bits = 0u32;
        // SAFETY: it stores MXCSR into a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        FloatState(bits)
    }

    pub fn write(self) {
        // SAFETY: the value is one of the constants, or one that this thread had before.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack)) };
    }
}
