//! The `//!` lines of a `.cl` test, which describe a launch of its kernel `k` and what must come of it.
//!
//! | Line | Meaning |
//! |---|---|
//! | `options -cl-std=CL3.0` | build options |
//! | `unit` | what follows is compiled by itself, and linked with the rest |
//! | `global 8 2`, `local 4 1`, `offset 3 0` | the range; by default one work-item, and one group |
//! | `buffer int 0..8 => 0 1 4 9 0*4` | a buffer argument, and what it must hold afterwards |
//! | `buffer read-only int 0*8` | a buffer that is `read-only`, `write-only` or `unwritten` |
//! | `value float 2.5`, `scratch 64` | an argument by value; bytes of local memory |
//! | `image 10 0 0 0`, `sampler` | a row of RGBA floats, which may be `unwritten`; a sampler that clamps and takes the nearest pixel |
//! | `error TEXT` | the build must fail with one error, and this text in its log |
//! | `fault TEXT` | the launch must report a fault with this text; without such lines it must report none |
//! | `says TEXT` | the report of a check must have this text |
//! | `prints TEXT` | the next line of the kernel's output |
//! | `ir TEXT`, `no-ir TEXT` | what the optimised IR must and must not hold |
//! | `after STEP: TEXT`, `gone STEP: TEXT` | what a step of the native tier brings into its code, and takes out of it |
//! | `never STEP: TEXT` | what is in the code neither before that step nor after it |
//! | `assume structure`, `width 8` | for those steps: no sizes or arguments are known; a batch has so many lanes |
//!
//! In a list, `a..b` counts and `v*n` repeats. A final `...` repeats the list to the buffer's length, and a final `?`
//! leaves the rest of the buffer unchecked.

use opencl_sys::{CL_FLOAT, CL_RGBA};
use weftcl_exec::NdRange;
use weftcl_ir::ImageShape;

use crate::support::tiers::Input;

const CLAMP_NEAREST: u32 = 0x14;

#[derive(Default)]
pub struct Case {
    pub source: String,
    sizes: [Vec<usize>; 3],
    pub options: String,
    pub inputs: Vec<Input>,
    /// The buffers that have a word before their type, by their index.
    pub qualifiers: Vec<(usize, String)>,
    /// For each checked argument: its index, type and first bytes.
    expected: Vec<(usize, String, Vec<u8>)>,
    pub error: Option<String>,
    pub faults: Vec<String>,
    pub says: Vec<String>,
    pub printed: String,
    /// The step, the text, and whether it is there before and after.
    pub steps: Vec<(String, String, [bool; 2])>,
    pub assumes_structure: bool,
    pub width: Option<usize>,
    pub ir: Vec<(String, bool)>,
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
    text.split_whitespace().filter(|&word| word != "..." && word != "?").flat_map(parse_word).collect()
}

impl Case {
    pub fn parse(source: &str) -> Case {
        let mut case = Case { source: source.into(), ..Case::default() };
        for line in source.lines().filter_map(|line| line.strip_prefix("//! ")) {
            let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
            let (ty, values) = rest.split_once(' ').unwrap_or_default();
            let sizes = || rest.split_whitespace().map(|size| size.parse().unwrap()).collect();
            match keyword {
                "global" => case.sizes[0] = sizes(),
                "local" => case.sizes[1] = sizes(),
                "offset" => case.sizes[2] = sizes(),
                "options" => case.options = rest.into(),
                "unit" => {}
                "buffer" => case.add_buffer(rest),
                "image" => {
                    let is_unwritten = ty == "unwritten";
                    case.qualifiers.extend(is_unwritten.then(|| (case.inputs.len(), ty.into())));
                    let pixels = parse_list("float", if is_unwritten { values } else { rest });
                    let extent = [pixels.len() / 16, 1, 1];
                    case.inputs.push(Input::Image(pixels, ImageShape::Plane, extent, [CL_RGBA, CL_FLOAT]));
                }
                "sampler" => case.inputs.push(Input::Sampler(CLAMP_NEAREST)),
                "error" => case.error = Some(rest.into()),
                "says" => case.says.push(rest.into()),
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
        case
    }

    fn add_buffer(&mut self, line: &str) {
        let (ty, text) = line.split_once(' ').unwrap();
        if matches!(ty, "read-only" | "write-only" | "unwritten") {
            self.qualifiers.push((self.inputs.len(), ty.into()));
            return self.add_buffer(text);
        }
        let (before, after) =
            text.split_once("=>").map_or((text, None), |(before, after)| (before, Some(after)));
        let before = parse_list(ty, before);
        if let Some(text) = after {
            let mut after = parse_list(ty, text);
            if text.ends_with(" ...") {
                after = after.into_iter().cycle().take(before.len()).collect();
            }
            assert!(
                after.len() == before.len() || text.ends_with(" ?"),
                "the two lists of a buffer differ in length"
            );
            self.expected.push((self.inputs.len(), ty.into(), after));
        }
        self.inputs.push(Input::Buffer(before));
    }

    /// Checks what a launch, which ran in the way that is named, has left in the arguments.
    pub fn check_outputs(&self, outputs: &[Input], way: &str) {
        assert!(!self.expected.is_empty() || !self.printed.is_empty(), "the file expects nothing");
        for (index, ty, expected) in &self.expected {
            let Input::Buffer(actual) = &outputs[*index] else { unreachable!() };
            assert!(actual.len() >= expected.len());
            for (element, (got, want)) in
                actual.chunks(size_of(ty)).zip(expected.chunks(size_of(ty))).enumerate()
            {
                assert_eq!(show(ty, got), show(ty, want), "{way}: element {element} of argument {index}");
            }
        }
    }

    pub fn range(&self) -> NdRange {
        let padded = |list: usize, fill| [0, 1, 2].map(|d| self.sizes[list].get(d).copied().unwrap_or(fill));
        let global = padded(0, 1);
        let local = if self.sizes[1].is_empty() { global } else { padded(1, 1) };
        NdRange { dimensions: self.sizes[0].len().max(1) as u32, offset: padded(2, 0), global, local }
    }
}
