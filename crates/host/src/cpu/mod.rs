//! All that differs between CPUs: their instruction sets, floating-point state and caches.

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
mod architecture;
mod float_mode;

pub use self::architecture::{
    IS_WEAKLY_ORDERED, LEVELS, before_new_code, library_function, low_bits, model, publish_code,
};
pub use self::float_mode::DefaultFloatMode;
pub use crate::{native_abi, per_isa, vectorised};

/// Within an architecture, each has all that the ones before it have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// The four levels of x86-64.
    Sse2,
    Sse4,
    Avx2,
    Avx512,
    /// AArch64, and the same with the atomics of version 8.1.
    Neon,
    Lse,
}

impl Isa {
    /// The best that this process sees. Under an emulator, its children may see more.
    pub fn detect() -> Isa {
        architecture::detect()
    }

    pub fn name(self) -> &'static str {
        ["sse2", "sse4", "avx2", "avx512", "neon", "lse"][self as usize]
    }

    /// Whether it has instructions for fused multiply-add, and to convert halves.
    pub fn has_fma_and_halves(self) -> bool {
        self >= Isa::Avx2
    }
}
