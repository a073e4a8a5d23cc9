//! WeftCL, an OpenCL driver for CPUs. `docs/architecture.md` explains the layers.
//!
//! Programs use it through OpenCL's C functions. The few Rust exports serve this project alone, and change freely.

mod api;
mod compiler;
mod config;
mod cpu;
mod device;
mod diagnose;
mod error;
mod ir;
mod os;
mod ranges;
mod runtime;
mod spirv;
mod sys;
mod toolchain;
mod trail;

/// Building and running a kernel without OpenCL's objects.
pub mod kernels {
    pub use crate::compiler::{Binary, BinaryKind, Options, Stage, Unit, compile};
    pub use crate::config::Native;
    pub use crate::cpu::Isa;
    pub use crate::device::{
        Argument, Assumes, Executable, Fault, FaultKind, Footprint, Image, Kernel, Launch, MAX_GROUP_SIZE,
        NdRange, Outcome, Reach, Region, Sampler, Settings, Target,
    };
    pub use crate::ir::{AddressSpace, ImageShape, Module, ParameterKind};
    pub use crate::spirv::listing;
}

/// What the `weftcl` command needs to know of the machine.
pub mod host {
    pub use crate::config::{CacheFolder, Checks, Ignored, SETTINGS, settings};
    pub use crate::toolchain::cache::user_cache;
    pub use crate::toolchain::{NO_CLANG, clang};

    pub mod os {
        pub use crate::os::{Relay, exit_code, vendors};
    }
}

/// The inner parts that tests, benchmarks and fuzzers try by themselves.
#[doc(hidden)]
pub mod testing {
    pub use crate::compiler::{TranslationError, llvm_text, translate_llvm};
    pub use crate::device::builtins::{PixelFormat, ServiceCall, Surroundings, math_routine, run_service};

    pub mod ir {
        pub use crate::ir::{
            Arith, Block, Builder, Cfg, Edge, Function, Global, GlobalId, Lane, Math, Op, Rounding, Service,
            Terminator, Type, verify,
        };
    }

    pub mod os {
        pub use crate::os::prefer_huge_pages;
    }

    pub mod spirv {
        pub use crate::spirv::{Error, LinkOptions, Module, Unit, link};
    }

    pub mod trail {
        pub use crate::trail::{Obstacle, Trail};
    }
}
