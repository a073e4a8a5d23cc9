//! Runs a kernel on the device directly, once in each way that it can be run.

#![allow(dead_code, reason = "each test program uses a part")]

use std::sync::Arc;

use weftcl::compiler::{self, Options, Stage};
use weftcl::config::Native;
use weftcl::device::{Argument, Executable, Launch, NdRange, Outcome, Region, Settings};
use weftcl::{ir, spirv};

pub const TIERS: [(&str, Settings); 3] = [
    ("unoptimised", Settings { optimize: false, native: Native::Off }),
    ("interpreted", Settings { optimize: true, native: Native::Off }),
    ("native", Settings { optimize: true, native: Native::Always }),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Buffer(Vec<u8>),
    Value(Vec<u8>),
    Local(usize),
}

pub struct Run {
    /// The inputs, with what the kernel left in the buffers.
    pub outputs: Vec<Input>,
    pub printed: String,
    pub fault: Option<String>,
    pub ir: String,
    pub is_native: bool,
}

/// The usual cache is the user's, and tests should leave it alone.
pub fn use_own_cache() {
    static PRIVATE_CACHE: std::sync::Once = std::sync::Once::new();
    // SAFETY: every test comes here first, and no C code in this process reads the environment.
    PRIVATE_CACHE.call_once(|| unsafe { std::env::set_var("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")) });
}

pub fn translate(source: &str, options: &str) -> Vec<u8> {
    use_own_cache();
    let options = Options::parse(options.as_bytes(), Stage::Build).unwrap();
    compiler::compile(source.as_bytes(), &[], &options).unwrap_or_else(|log| panic!("{log}")).bytes
}

pub fn compile(source: &str, options: &str) -> ir::Module {
    let module = spirv::Module::decode(&translate(source, options)).unwrap();
    let fast_math = Options::parse(options.as_bytes(), Stage::Build).unwrap().fast_math;
    let link_options = spirv::LinkOptions { fast_math };
    spirv::link(&[spirv::Unit { module: &module, specializations: &[] }], &link_options).unwrap()
}

/// Whether the native tier runs here. Where it does, tests insist that it is used.
pub fn has_native_tier() -> bool {
    weftcl::device::Isa::best() != weftcl::device::Isa::Baseline
}

/// Runs the kernel named `k`. Two threads take turns at its units.
pub fn run(module: &ir::Module, settings: Settings, range: NdRange, inputs: &[Input]) -> Run {
    let executable = Executable::with_settings(module.clone(), settings).unwrap();
    let kernel = executable.kernels().iter().find(|kernel| kernel.info().name == "k").unwrap();
    // The margins keep a stray access from landing in another buffer.
    const MARGIN: usize = 1 << 20;
    let mut memory = Vec::new();
    let arguments = inputs.iter().map(|input| match input {
        Input::Buffer(bytes) => {
            let mut block = vec![0; bytes.len() + 2 * MARGIN];
            block[MARGIN..][..bytes.len()].copy_from_slice(bytes);
            // SAFETY: the block is left alone until the launch has run.
            let region = unsafe { Region::new(block[MARGIN..].as_mut_ptr(), bytes.len(), true) };
            memory.push(block);
            Argument::Pointer { address: region.start(), region }
        }
        Input::Value(bytes) => Argument::Bytes(bytes[..].into()),
        Input::Local(size) => Argument::Local(*size),
    });
    let launch = Launch::new(kernel.clone(), arguments.collect::<Arc<[_]>>(), None, range).unwrap();
    let (mut outcome, units) = (Outcome::default(), std::sync::Mutex::new(0..launch.unit_count()));
    let work = || {
        for unit in std::iter::from_fn(|| units.lock().unwrap().next()) {
            launch.run(unit..unit + 1, &outcome).unwrap();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    let (mut outputs, mut memory) = (inputs.to_vec(), memory.into_iter());
    for output in &mut outputs {
        if let Input::Buffer(bytes) = output {
            let mut block = memory.next().unwrap();
            *bytes = block.drain(MARGIN..MARGIN + bytes.len()).collect();
            assert!(block == vec![0; 2 * MARGIN], "the kernel wrote outside a buffer");
        }
    }
    Run {
        outputs,
        printed: String::from_utf8(outcome.take_printed()).unwrap(),
        fault: outcome.take_fault().map(|fault| fault.0),
        ir: kernel.dump_ir().unwrap(),
        is_native: launch.is_native(),
    }
}
