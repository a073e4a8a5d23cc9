//! The CPU that kernels run on, as the interpreter and the native tier see it.

use once_cell::sync::Lazy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// What every CPU of the architecture has: SSE2, or NEON.
    Baseline,
    Avx2,
    Avx512,
}

impl Isa {
    pub fn best() -> Isa {
        static BEST: Lazy<Isa> = Lazy::new(Isa::detect);
        *BEST
    }

    #[cfg(target_arch = "x86_64")]
    fn detect() -> Isa {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        match (
            has!("avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt" "f16c" "movbe"),
            has!("avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512cd"),
        ) {
            (true, true) => Isa::Avx512,
            (true, false) => Isa::Avx2,
            (false, _) => Isa::Baseline,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn detect() -> Isa {
        Isa::Baseline
    }
}

/// What native code is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The instructions that clang may use.
    pub isa: Isa,
    pub vector_bytes: u64,
    pub registers: u64,
    /// Conditions are bits in registers of their own. Without those, a condition fills its lane.
    pub has_masks: bool,
}

impl Target {
    pub fn of(isa: Isa) -> Target {
        let (vector_bytes, registers) = match isa {
            Isa::Baseline => (16, 16),
            Isa::Avx2 => (32, 16),
            Isa::Avx512 => (64, 32),
        };
        Target { isa, vector_bytes, registers, has_masks: isa == Isa::Avx512 }
    }

    /// Clang's name for the instruction set, if native code can be made for it.
    pub fn architecture(&self) -> Option<&'static str> {
        match self.isa {
            Isa::Baseline => None,
            Isa::Avx2 => Some("x86-64-v3"),
            Isa::Avx512 => Some("x86-64-v4"),
        }
    }
}

/// Compiles an unsafe function once for each [`Isa`]. The name then gives the version for this CPU.
macro_rules! per_isa {
    ($(#[$doc:meta])* $visibility:vis unsafe fn $name:ident<$($generic:ident: $bound:path),*>($($arg:ident: $ty:ty),* $(,)?)
        $(-> $output:ty)? $body:block) => {
        $(#[$doc])*
        $visibility fn $name<$($generic: $bound),*>() -> unsafe fn($($ty),*) $(-> $output)? {
            unsafe fn baseline<$($generic: $bound),*>($($arg: $ty),*) $(-> $output)? $body

            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
                unsafe fn avx2<$($generic: $bound),*>($($arg: $ty),*) $(-> $output)? $body

                #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512cd,fma,bmi1,bmi2,lzcnt,popcnt")]
                unsafe fn avx512<$($generic: $bound),*>($($arg: $ty),*) $(-> $output)? $body

                match $crate::device::Isa::best() {
                    $crate::device::Isa::Avx512 => return avx512::<$($generic),*>,
                    $crate::device::Isa::Avx2 => return avx2::<$($generic),*>,
                    $crate::device::Isa::Baseline => {}
                }
            }
            baseline::<$($generic),*>
        }
    };
}
pub(crate) use per_isa;
