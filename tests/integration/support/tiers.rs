//! Runs a kernel on the device directly, once in each way that it can be run.

use std::sync::Arc;

use weftcl_builtins::{Image, Region, Sampler};
use weftcl_codegen::{Assumes, Conditions, Form, Target};
use weftcl_device::{DeviceSettings, Executable, Launch, Outcome};
use weftcl_exec::{Argument, Fault, NdRange};
use weftcl_frontend::{BuildStage, Options};
use weftcl_host::config::Native;
use weftcl_ir::{ImageShape, VerifiedModule};
use weftcl_spirv as spirv;

/// The reference comes first. `pick` chooses a further form of native code: what it assumes, how wide it is, how it decides, and
/// whether its masks are bits as with AVX-512.
pub fn all(pick: usize) -> [(String, DeviceSettings); 4] {
    let (interpreted, native) =
        (DeviceSettings::with_native(Native::Off), DeviceSettings::with_native(Native::Always));
    let assumes =
        [Assumes::Structure, Assumes::Values, Assumes::Layout, Assumes::Structure, Assumes::Values][pick % 5];
    let (width, has_masks) = (1 << (pick % 6), native.target.has_masks != (pick % 7 == 6));
    let conditions =
        [Conditions::Usual, Conditions::Selects, Conditions::Branches, Conditions::Unswitched][pick / 6 % 4];
    let form = Form {
        width: Some(width),
        conditions,
        tile_rows: None,
        combines_atomics: pick % 4 < 3,
        prefetches_rows: pick % 11 < 5,
    };
    let target = Target { has_masks, ..native.target };
    [
        ("unoptimised".into(), DeviceSettings { optimize: false, ..interpreted }),
        ("interpreted".into(), interpreted),
        ("native".into(), native),
        (
            format!("native, {assumes:?}, {form}, {target:?}"),
            DeviceSettings { assumes, form, target, ..native },
        ),
    ]
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Buffer(Vec<u8>),
    Value(Vec<u8>),
    Local(usize),
    /// The buffer that is this earlier input.
    Same(usize),
    /// Its pixels, shape, extent, and channel order and type.
    Image(Vec<u8>, ImageShape, [usize; 3], [u32; 2]),
    Sampler(u32),
}

pub struct Run {
    /// The inputs, with what the kernel left in the buffers.
    pub outputs: Vec<Input>,
    pub printed: String,
    pub faults: Vec<Fault>,
    pub ir: String,
    pub is_native: bool,
    /// Why it is slow, or was not compiled.
    pub remarks: Vec<String>,
}

pub fn translate(source: &str, options: &str) -> Vec<u8> {
    super::isolate();
    let options = Options::parse(options.as_bytes(), BuildStage::Build).unwrap();
    weftcl_frontend::compile(source.as_bytes(), &[], &options).unwrap_or_else(|log| panic!("{log}")).bytes
}

pub fn compile(source: &str, options: &str) -> VerifiedModule {
    let module = spirv::Module::decode(&translate(source, options)).unwrap();
    let math = Options::parse(options.as_bytes(), BuildStage::Build).unwrap().math;
    let link_options = spirv::LinkOptions { math, ..weftcl_frontend::link_options() };
    spirv::link(&[spirv::LinkUnit { module: &module, specializations: &[] }], &link_options).unwrap()
}

/// The margins keep a stray access from landing in another buffer.
const MARGIN: usize = 1 << 20;

/// The arguments of a launch, and the memory behind them.
pub struct BoundInputs {
    arguments: Arc<[Argument]>,
    memory: Vec<Vec<u8>>,
}

impl BoundInputs {
    pub fn new(inputs: &[Input]) -> BoundInputs {
        let (mut arguments, mut memory) = (Vec::<Argument>::new(), Vec::new());
        let mut place = |bytes: &[u8]| {
            let mut block = vec![0; bytes.len() + 2 * MARGIN];
            block[MARGIN..][..bytes.len()].copy_from_slice(bytes);
            // SAFETY: the block is left alone until the launch has run.
            let region = unsafe { Region::new(block[MARGIN..].as_mut_ptr(), bytes.len(), true) };
            memory.push(block);
            region
        };
        for input in inputs {
            arguments.push(match *input {
                Input::Buffer(ref bytes) => Argument::pointer_to(place(bytes)),
                Input::Image(ref bytes, shape, extent, [channel_order, channel_type]) => {
                    let (pixels, slice_pitch) = (place(bytes), bytes.len() / extent[2]);
                    let row_pitch = slice_pitch / extent[1];
                    Argument::Image(Box::new(Image {
                        pixels,
                        shape,
                        extent,
                        row_pitch,
                        slice_pitch,
                        channel_order,
                        channel_type,
                    }))
                }
                Input::Value(ref bytes) => Argument::Bytes(bytes[..].into()),
                Input::Local(size) => Argument::Local(size),
                Input::Same(index) => arguments[index].clone(),
                Input::Sampler(bits) => Argument::Sampler(Sampler(bits)),
            });
        }
        BoundInputs { arguments: arguments.into(), memory }
    }

    /// Of the kernel named `k`.
    pub fn launch(&self, module: &VerifiedModule, settings: DeviceSettings, range: NdRange) -> Launch {
        let executable = Executable::with_settings(module.clone(), settings).unwrap();
        let kernel = executable.kernels().iter().find(|kernel| kernel.info().name == "k").unwrap();
        Launch::new(kernel.clone(), self.arguments.clone(), None, range).unwrap()
    }
}

pub fn run(module: &VerifiedModule, settings: DeviceSettings, range: NdRange, inputs: &[Input]) -> Run {
    run_in_turns(module, &[settings], range, inputs)
}

/// Two threads take a few units at a time, and run them with each of the settings in turn.
pub fn run_in_turns(
    module: &VerifiedModule,
    settings: &[DeviceSettings],
    range: NdRange,
    inputs: &[Input],
) -> Run {
    let bound = BoundInputs::new(inputs);
    let launches: Vec<Launch> =
        settings.iter().map(|&settings| bound.launch(module, settings, range)).collect();
    let starts = (0..launches[0].unit_count()).filter(|unit| unit % 4 < 2).zip(launches.iter().cycle());
    let (mut outcome, starts) = (Outcome::default(), std::sync::Mutex::new(starts));
    let work = || {
        for (start, launch) in std::iter::from_fn(|| starts.lock().unwrap().next()) {
            launch.run(start..start + 1 + start % 2 * 2, &outcome).unwrap();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    let (mut outputs, mut memory) = (inputs.to_vec(), bound.memory.into_iter());
    for output in &mut outputs {
        if let Input::Buffer(bytes) | Input::Image(bytes, ..) = output {
            let mut block = memory.next().unwrap();
            *bytes = block.drain(MARGIN..MARGIN + bytes.len()).collect();
            assert!(block == vec![0; 2 * MARGIN], "the kernel wrote outside a buffer");
        }
    }
    Run {
        outputs,
        printed: String::from_utf8(outcome.take_printed()).unwrap(),
        faults: outcome.take_faults(),
        ir: launches[0].kernel().dump_ir().unwrap(),
        is_native: launches.iter().any(Launch::is_native),
        remarks: launches[0].remarks(false),
    }
}
