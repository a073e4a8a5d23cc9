//! Runs each file under `tests/kernels/` in every tier. Its `//!` lines describe the launch of kernel `k`:
//!
//! | Line | Meaning |
//! |---|---|
//! | `global 8 2`, `local 4 1`, `offset 3 0` | the range; one work-item by default |
//! | `options -cl-std=CL3.0` | build options |
//! | `buffer int 0..8 => 0 1 4 9 0*4` | a buffer argument, and what it must hold afterwards |
//! | `value float 2.5`, `scratch 64` | an argument by value; bytes of local memory |
//! | `fault TEXT` | the launch must report a fault with this text; otherwise it must report none |
//! | `prints TEXT` | the next line of its output |
//! | `interpreted` | the native tier declines this kernel |
//! | `ir TEXT`, `no-ir TEXT` | what the optimised IR must and must not hold |
//!
//! In a list, `a..b` counts, `v*n` repeats, and a final `...` repeats the list to the buffer's length.

mod tiers;

use std::path::{Path, PathBuf};

use tiers::{Input, TIERS};
use weftcl::device::NdRange;

#[derive(Default)]
struct Case {
    sizes: [Vec<usize>; 3],
    options: String,
    inputs: Vec<Input>,
    /// For each checked argument: its index, type and contents.
    expected: Vec<(usize, String, Vec<u8>)>,
    fault: Option<String>,
    printed: String,
    stays_interpreted: bool,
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
                "fault" => case.fault = Some(rest.into()),
                "prints" => case.printed += &format!("{rest}\n"),
                "interpreted" => case.stays_interpreted = true,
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

fn check(file: &Path) {
    let source = std::fs::read_to_string(file).unwrap();
    let case = Case::parse(&source);
    let module = tiers::compile(&source, &case.options);
    for (tier, settings) in TIERS {
        let run = tiers::run(&module, settings, case.range(), &case.inputs);
        for (index, ty, expected) in &case.expected {
            let Input::Buffer(actual) = &run.outputs[*index] else { unreachable!() };
            for (element, (got, want)) in
                actual.chunks(size_of(ty)).zip(expected.chunks(size_of(ty))).enumerate()
            {
                assert_eq!(show(ty, got), show(ty, want), "{tier}: element {element} of argument {index}");
            }
        }
        assert_eq!(
            run.is_native,
            tier == "native" && tiers::has_native_tier() && !case.stays_interpreted,
            "{tier}"
        );
        assert_eq!(run.printed, case.printed, "{tier}");
        match (&run.fault, &case.fault) {
            // Which stray access comes first, and what is known of it, may differ without the optimiser.
            (Some(fault), Some(text)) => {
                assert!(fault.contains(text) || !settings.optimize, "{tier}: {fault}")
            }
            (fault, expected) => assert_eq!(fault, expected, "{tier}"),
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

/// `KERNELS=text` picks the files whose path holds the text.
#[test]
fn every_file_gives_what_it_expects() {
    let filter = std::env::var("KERNELS").unwrap_or_default();
    let mut files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels"));
    files.retain(|file| {
        file.extension().is_some_and(|end| end == "cl") && file.to_string_lossy().contains(&filter)
    });
    assert!(!files.is_empty());
    files.retain(|file| {
        std::panic::catch_unwind(|| check(file)).inspect_err(|_| println!("in {}", file.display())).is_err()
    });
    assert!(files.is_empty(), "failed: {files:#?}");
}
