//! From a kernel's plan to loaded code, by way of clang or the cache.

use once_cell::sync::Lazy;

use super::blueprint::Blueprint;
use super::emit::{emit, region_name};
use super::frame::Layout;
use super::loader::LoadedCode;
use super::mapping::Mapping;
use super::runner::Runner;

use crate::config::settings;
use crate::device::Isa;
use crate::device::plan::Plan;
use crate::device::program::Program;
use crate::toolchain::cache::{Key, user_cache};
use crate::toolchain::{self, Tool};

/// A kernel as LLVM's text.
pub struct Source {
    pub text: String,
    layout: Layout,
}

impl Source {
    pub fn new(program: &Program, plan: &Plan, mapping: Mapping) -> Result<Source, String> {
        if Isa::best() == Isa::Baseline {
            return Err("native code needs an x86-64 CPU with AVX2".into());
        }
        let blueprint = Blueprint::new(plan, &mapping)?;
        let (text, layout) = emit(program, plan, &blueprint, mapping)?;
        Ok(Source { text, layout })
    }

    fn key(&self, clang: &Tool) -> Key {
        Key::new(["native", &clang.fingerprint, &CPU, &arguments().join(" "), &self.text].map(str::as_bytes))
    }

    pub fn cached_object(&self) -> Option<Vec<u8>> {
        user_cache()?.get(self.key(toolchain::clang()?))
    }

    pub fn compile(&self) -> Result<Vec<u8>, String> {
        let clang = toolchain::clang().ok_or("there is no clang")?;
        let output = clang.run(&arguments(), self.text.as_bytes(), settings().compile_time);
        let object =
            output.map_err(|failure| format!("clang failed: {}", failure.to_string().trim_end()))?.bytes;
        // If the host took clang's exit status, only loading tells whether the object is whole.
        LoadedCode::new(&object, (0..self.layout.region_count).map(region_name))?;
        user_cache().inspect(|cache| cache.put(self.key(clang), &object));
        Ok(object)
    }

    pub fn load(self, object: &[u8]) -> Result<Runner, String> {
        let code = LoadedCode::new(object, (0..self.layout.region_count).map(region_name))?;
        Ok(Runner::new(self.layout, code))
    }
}

fn arguments() -> Vec<&'static str> {
    let mut arguments = vec![
        "-x",
        "ir",
        "-c",
        "-O2",
        "-march=native",
        "-fPIC",
        "-ffp-contract=off",
        "-Wno-override-module",
        "-",
        "-o",
        "-",
    ];
    // The IR is optimised already, and LLVM's own passes would turn masks into slower vectors of bits.
    arguments.extend(["-Xclang", "-disable-llvm-passes"]);
    // An emulator may offer less than the CPU that clang sees.
    arguments.push(if Isa::best() == Isa::Avx512 { "-mprefer-vector-width=512" } else { "-mno-avx512f" });
    arguments
}

/// The CPU's model and features, which `-march=native` goes by.
static CPU: Lazy<String> = Lazy::new(|| {
    #[cfg(target_arch = "x86_64")]
    let words = {
        use std::arch::x86_64::__cpuid_count;
        let leaves = [(0, 0), (1, 0), (7, 0), (7, 1), (0x8000_0001, 0)]
            .map(|(leaf, part)| (leaf, __cpuid_count(leaf, part)));
        // One register tells which core is asking.
        leaves.map(|(leaf, answer)| {
            [answer.eax, if leaf == 1 { 0 } else { answer.ebx }, answer.ecx, answer.edx]
        })
    };
    #[cfg(not(target_arch = "x86_64"))]
    let words = std::env::consts::ARCH;
    format!("{words:x?}")
});
