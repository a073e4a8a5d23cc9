//! Describes the CPU that native code is generated for.

use weftcl_host::cpu::Isa;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The instructions that clang may use.
    pub isa: Isa,
    pub vector_bytes: u64,
    pub registers: u64,
    /// The CPU has mask registers. Without them, a condition fills a whole vector lane.
    pub has_masks: bool,
}

impl Target {
    pub fn of(isa: Isa) -> Target {
        let (vector_bytes, registers) = match isa {
            Isa::Sse2 | Isa::Sse4 => (16, 16),
            Isa::Avx2 => (32, 16),
            Isa::Avx512 => (64, 32),
            Isa::Neon | Isa::Lse => (16, 32),
        };
        Target { isa, vector_bytes, registers, has_masks: isa == Isa::Avx512 }
    }

    /// Whether code is tuned for the CPU's [model](weftcl_host::cpu::model).
    pub fn is_tuned(&self) -> bool {
        !matches!(self.isa, Isa::Neon | Isa::Lse)
    }

    /// LLVM turns the selects in a loop into branches where it guesses that those are faster.
    pub fn flags_to_keep_selects(&self) -> &'static [&'static str] {
        if matches!(self.isa, Isa::Neon | Isa::Lse) { &[] } else { &["-mllvm", "-x86-cmov-converter=false"] }
    }

    /// The code uses nothing of the OS, so every OS gets the same object file. It avoids the red zone and x18, because
    /// not every OS leaves them alone.
    pub fn clang_flags(&self) -> String {
        let x86 = |level: &str| {
            let bits = self.vector_bytes * 8;
            format!(
                "--target=x86_64-unknown-linux-gnu -march={level} -mprefer-vector-width={bits} -mno-red-zone"
            )
        };
        let arm = |level: &str| {
            format!("--target=aarch64-unknown-linux-gnu -march={level} -mno-outline-atomics -ffixed-x18")
        };
        match self.isa {
            Isa::Sse2 => x86("x86-64"),
            Isa::Sse4 => x86("x86-64-v2"),
            Isa::Avx2 => x86("x86-64-v3"),
            Isa::Avx512 => x86("x86-64-v4 -mprfchw"),
            Isa::Neon => arm("armv8-a"),
            Isa::Lse => arm("armv8-a+lse"),
        }
    }
}
