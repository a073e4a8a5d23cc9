//! What the fuzz targets do with an input. Each panics on a fault, and tells whether the input was accepted.
//! `tests/integration/fuzz.rs` gives them a quick seeded run.

mod bounded;

use std::sync::{Arc, LazyLock};

use weftcl_capture::{Capture, CapturedValue};
use weftcl_device::{DeviceKernel, Executable, Outcome};
use weftcl_exec::Argument;
use weftcl_frontend::{Binary, BinaryKind, BuildStage, Options, Unit};

use self::bounded::{GuardedMemory, interpreted, run_bounded, run_kernel};

fn executable(spirv: &[u8]) -> Binary {
    let unit = Unit {
        spirv: spirv.into(),
        specializations: Vec::new(),
        math: Default::default(),
        uniform_groups: false,
        detailed_errors: false,
    };
    Binary { kind: BinaryKind::Executable, units: vec![unit] }
}

/// Decodes, links, optimises and runs a module.
pub fn spirv(input: &[u8]) -> bool {
    executable(input).link().map(run_bounded).is_ok()
}

/// Reads the text of LLVM's IR, and links the module that comes of it.
pub fn llvm(input: &[u8]) -> bool {
    weftcl_frontend::translate_llvm(input).is_ok_and(|module| {
        weftcl_spirv::listing(&module).expect("the translator's module should have whole instructions");
        executable(&module).link().is_ok()
    })
}

/// The input gets a right checksum, or nearly none would be read further.
pub fn binary(input: &[u8]) -> bool {
    let _ = Binary::decode(input);
    let sealed = [input, blake3::hash(input).as_bytes()].concat();
    let Ok(binary) = Binary::decode(&sealed) else { return false };
    assert_eq!(Binary::decode(&binary.encode()).unwrap(), binary);
    binary.link().is_ok()
}

/// The input gets a right checksum too. What a replay takes from an accepted one must be there.
pub fn capture(input: &[u8]) -> bool {
    let _ = Capture::decode(input);
    let Ok(capture) = Capture::decode(&[input, blake3::hash(input).as_bytes()].concat()) else {
        return false;
    };
    for argument in &capture.arguments {
        let (memory, end) = match argument.value {
            CapturedValue::Pointer { memory, start, size, offset } => (memory, start + size.max(offset)),
            CapturedValue::Image(image) => (image.memory, image.start + image.span().unwrap()),
            _ => continue,
        };
        assert!(end <= capture.memories[memory].before.len().min(capture.memories[memory].result().len()));
    }
    let mut again = Vec::new();
    capture.write(&mut again).unwrap();
    assert_eq!(Capture::decode(&again).unwrap(), capture);
    let _ = Binary::decode(&capture.binary).map(|binary| binary.link());
    true
}

/// Reads a module's debug information, and plans its kernels for the debugger.
pub fn debug_info(input: &[u8]) -> bool {
    let linked = executable(input).link_with(Default::default(), weftcl_spirv::SourceProbes::Debugging);
    linked.is_ok_and(|module| {
        let info = module.debug.clone().unwrap();
        info.variables.iter().for_each(|variable| _ = info.size_of(&variable.ty));
        assert!(
            (0..info.scopes.len() as u32).all(|scope| info
                .scopes_around(scope)
                .last()
                .unwrap()
                .parent
                .is_none())
        );
        let executable = Executable::with_settings(module, interpreted());
        executable.iter().flat_map(Executable::kernels).for_each(|kernel| _ = kernel.dump_ir());
        true
    })
}

/// Whatever reaches clang must be one word that can only change constants or a warning.
pub fn options(input: &[u8]) -> bool {
    let accepted = [BuildStage::Build, BuildStage::Compile, BuildStage::Link]
        .map(|stage| Options::parse(input, stage).ok());
    for word in accepted.iter().flatten().flat_map(|options| &options.for_clang) {
        let is_harmless = match word.as_bytes() {
            b"-w" | b"-cl-single-precision-constant" | b"-cl-finite-math-only" => true,
            [b'-', b'W', name @ ..] => !name.contains(&b','),
            _ => false,
        };
        assert!(is_harmless, "{word:?} reaches clang");
    }
    let mut folders = accepted.iter().flatten().flat_map(|options| &options.include_folders);
    assert!(folders.all(|folder| !folder.as_os_str().is_empty()), "a bare -I would take the next word");
    accepted[0].is_some()
}

/// The input is the format of a kernel's `printf`, with no terminator.
pub fn printf(input: &[u8]) -> bool {
    const SOURCE: &str = r#"kernel void k(constant char *format, global int *status) {
        *status = printf(format, -1, 2.5f, "text", (char2)(1, -2), 1L << 62, -1e308, (half4)(0.1f), format, status,
                         (float16)(NAN), 0L);
    }"#;
    static KERNEL: LazyLock<Arc<DeviceKernel>> = LazyLock::new(|| {
        let options = Options::parse(b"-cl-std=CL3.0 -w", BuildStage::Build).unwrap();
        let module =
            executable(&weftcl_frontend::compile(SOURCE.as_bytes(), &[], &options).unwrap().bytes).link();
        Executable::with_settings(module.unwrap(), interpreted()).unwrap().kernels()[0].clone()
    });
    let (format, status) = (GuardedMemory::new(input), GuardedMemory::new(&[1; 4]));
    let arguments: Vec<Argument> = [&format, &status].map(GuardedMemory::as_argument).into();
    let mut outcome = Outcome::default();
    run_kernel(&KERNEL, arguments, 1, &outcome);
    let plain = input.split(|byte| b"%\0".contains(byte)).next().unwrap_or_default();
    assert!(outcome.take_printed().starts_with(plain));
    assert_eq!(format.into_bytes(), input);
    let status = status.into_bytes();
    assert!(status == [0; 4] || status == [0xff; 4]);
    status == [0; 4]
}
