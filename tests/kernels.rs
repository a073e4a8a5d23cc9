//! Runs each file under `tests/kernels/` in every tier. Its `//!` lines describe the launch of kernel `k`:
//!
//! | Line | Meaning |
//! |---|---|
//! | `global 8 2`, `local 4 1`, `offset 3 0` | the range; one work-item by default |
//! | `options -cl-std=CL3.0` | build options |
//! | `buffer int 0..8 => 0 1 4 9 0*4` | a buffer argument, and what it must hold afterwards |
//! | `value float 2.5`, `scratch 64` | an argument by value; bytes of local memory |
//! | `fault TEXT` | the launch must report a fault with this text; without such lines it must report none |
//! | `prints TEXT` | the next line of its output |
//! | `after STEP: TEXT`, `gone STEP: TEXT` | what a step of the native tier brings into its code, and takes out of it |
//! | `never STEP: TEXT` | what is in the code neither before that step nor after it |
//! | `assume structure`, `width 8` | for those steps: no sizes or arguments are known; a batch has so many lanes |
//! | `ir TEXT`, `no-ir TEXT` | what the optimised IR must and must not hold |
//!
//! In a list, `a..b` counts, `v*n` repeats, and a final `...` repeats the list to the buffer's length.

mod tiers;

use std::path::{Path, PathBuf};

use weftcl_codegen::{Assumes, Target};
use weftcl_device::DeviceSettings;
use weftcl_exec::NdRange;
use weftcl_host::config::Native;
use weftcl_host::cpu::Isa;
use weftcl_ir::VerifiedModule;

use tiers::Input;

#[derive(Default)]
struct Case {
    sizes: [Vec<usize>; 3],
    options: String,
    inputs: Vec<Input>,
    /// For each checked argument: its index, type and contents.
    expected: Vec<(usize, String, Vec<u8>)>,
    faults: Vec<String>,
    printed: String,
    /// The step, the text, and whether it is there before and after.
    steps: Vec<(String, String, [bool; 2])>,
    assumes_structure: bool,
    width: Option<usize>,
    ir: Vec<(String, bool)>,
}

fn size_of(ty: &str) -> usize {
    match ty.trim_start_matches('u') {
        "char" => 1,
        "short" => 2,
        "int" | "float" => 4,
        "long" | "double" => 8,
        _ => panic!("unknown type {ty}"),
    }
}

fn encode(ty: &str, number: &str) -> Vec<u8> {
    let bits = match (number.strip_prefix("0x"), ty) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).unwrap(),
        (None, "float") => number.parse::<f32>().unwrap().to_bits().into(),
        (None, "double") => number.parse::<f64>().unwrap().to_bits(),
        (None, _) => number.parse::<i128>().unwrap() as u64,
    };
    bits.to_le_bytes()[..size_of(ty)].to_vec()
}

fn show(ty: &str, bytes: &[u8]) -> String {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let unused = 64 - 8 * bytes.len();
    match ty {
        "float" => format!("{:?}", f32::from_bits(bits as u32)),
        "double" => format!("{:?}", f64::from_bits(bits)),
        _ if ty.starts_with('u') => bits.to_string(),
        _ => ((bits << unused) as i64 >> unused).to_string(),
    }
}

fn parse_list(ty: &str, text: &str) -> Vec<u8> {
    let parse_word = |word: &str| match (word.split_once('*'), word.split_once("..")) {
        (Some((number, count)), _) => encode(ty, number).repeat(count.parse().unwrap()),
        (_, Some((from, to))) => (from.parse::<i64>().unwrap()..to.parse().unwrap())
            .flat_map(|n| encode(ty, &n.to_string()))
            .collect(),
        _ => encode(ty, word),
    };
    text.split_whitespace().filter(|&word| word != "...").flat_map(parse_word).collect()
}

impl Case {
    fn parse(source: &str) -> Case {
        let mut case = Case::default();
        for line in source.lines().filter_map(|line| line.strip_prefix("//! ")) {
            let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
            let (ty, values) = rest.split_once(' ').unwrap_or_default();
            let sizes = || rest.split_whitespace().map(|size| size.parse().unwrap()).collect();
            match keyword {
                "global" => case.sizes[0] = sizes(),
                "local" => case.sizes[1] = sizes(),
                "offset" => case.sizes[2] = sizes(),
                "options" => case.options = rest.into(),
                "buffer" => case.add_buffer(ty, values),
                "value" => case.inputs.push(Input::Value(parse_list(ty, values))),
                "scratch" => case.inputs.push(Input::Local(rest.parse().unwrap())),
                "fault" => case.faults.push(rest.into()),
                "prints" => case.printed += &format!("{rest}\n"),
                "after" | "gone" | "never" => {
                    let wanted = [keyword == "gone", keyword == "after"];
                    case.steps.push((ty.trim_end_matches(':').into(), values.into(), wanted))
                }
                "assume" => case.assumes_structure = true,
                "width" => case.width = rest.parse().ok(),
                "ir" | "no-ir" => case.ir.push((rest.into(), keyword == "ir")),
                _ => panic!("unknown line: {line}"),
            }
        }
        assert!(!case.expected.is_empty() || !case.printed.is_empty(), "the file expects nothing");
        case
    }

    fn add_buffer(&mut self, ty: &str, text: &str) {
        let (before, after) =
            text.split_once("=>").map_or((text, None), |(before, after)| (before, Some(after)));
        let before = parse_list(ty, before);
        if let Some(text) = after {
            let mut after = parse_list(ty, text);
            if text.ends_with(" ...") {
                after = after.into_iter().cycle().take(before.len()).collect();
            }
            assert_eq!(after.len(), before.len(), "the two lists of a buffer differ in length");
            self.expected.push((self.inputs.len(), ty.into(), after));
        }
        self.inputs.push(Input::Buffer(before));
    }

    fn range(&self) -> NdRange {
        let padded = |list: usize, fill| [0, 1, 2].map(|d| self.sizes[list].get(d).copied().unwrap_or(fill));
        let global = padded(0, 1);
        let local = if self.sizes[1].is_empty() { global } else { padded(1, 1) };
        NdRange { dimensions: self.sizes[0].len().max(1) as u32, offset: padded(2, 0), global, local }
    }
}

/// The code is made for AVX2 whatever the CPU, since it is only read.
fn check_steps(case: &Case, module: &VerifiedModule) {
    let assumes = if case.assumes_structure { Assumes::Structure } else { Assumes::Values };
    let settings = DeviceSettings {
        assumes,
        width: case.width,
        target: Target::of(Isa::Avx2),
        ..DeviceSettings::with_native(Native::Off)
    };
    let stages =
        tiers::BoundInputs::new(&case.inputs).launch(module, settings, case.range()).dump_native().unwrap();
    for (step, text, wanted) in &case.steps {
        let place = stages.iter().position(|stage| stage.step == step).unwrap();
        let (before, after) = (&stages[place - 1], &stages[place]);
        let holds = [before, after].map(|stage| stage.text.contains(text));
        assert_eq!(holds, *wanted, "{text} before and after {step}:\n{}\n{}", before.text, after.text);
    }
}

fn check(file: &Path, pick: usize) {
    let source = std::fs::read_to_string(file).unwrap();
    let case = Case::parse(&source);
    let module = tiers::compile(&source, &case.options);
    check_steps(&case, &module);
    for (tier, settings) in tiers::all(pick) {
        let run = tiers::run(&module, settings, case.range(), &case.inputs);
        for (index, ty, expected) in &case.expected {
            let Input::Buffer(actual) = &run.outputs[*index] else { unreachable!() };
            for (element, (got, want)) in
                actual.chunks(size_of(ty)).zip(expected.chunks(size_of(ty))).enumerate()
            {
                assert_eq!(show(ty, got), show(ty, want), "{tier}: element {element} of argument {index}");
            }
        }
        assert_eq!(run.is_native, settings.native == Native::Always, "{tier}");
        assert_eq!(run.printed, case.printed, "{tier}");
        assert_eq!(run.faults.is_empty(), case.faults.is_empty(), "{tier}: {:?}", run.faults);
        // What is known of a stray access may differ without the optimiser.
        for text in case.faults.iter().filter(|_| settings.optimize) {
            assert!(
                run.faults.iter().any(|fault| fault.to_string().contains(text)),
                "{tier}: {:?}",
                run.faults
            );
        }
        for (text, is_wanted) in case.ir.iter().filter(|_| settings.optimize) {
            assert_eq!(run.ir.contains(text), *is_wanted, "{text} in\n{}", run.ir);
        }
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// `KERNELS=text` picks the files whose path holds the text, and `FORMS=30` tries more forms of native code.
#[test]
fn every_kernel_gives_what_it_expects() {
    let filter = std::env::var("KERNELS").unwrap_or_default();
    let mut files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels"));
    files.retain(|file| {
        file.extension().is_some_and(|end| end == "cl") && file.to_string_lossy().contains(&filter)
    });
    assert!(!files.is_empty());
    let forms = std::env::var("FORMS").map_or(1, |count| count.parse().unwrap());
    files.retain(|file| {
        let first = file.file_name().unwrap().len();
        let check_all = || (first..first + forms).for_each(|pick| check(file, pick));
        std::panic::catch_unwind(check_all).inspect_err(|_| println!("in {}", file.display())).is_err()
    });
    assert!(files.is_empty(), "failed: {files:#?}");
}
