//! OpenCL C's library: the types and macros that every source sees, and the table of built-in functions.

mod mangling;
mod table;

use std::fmt::Write;

use weftcl_profile::profile;

use super::llvm::{LlvmKind, Type};
use table::Overload;

const SCALARS: [(&str, LlvmKind); 11] = [
    ("char", LlvmKind::Int(8)),
    ("uchar", LlvmKind::Int(8)),
    ("short", LlvmKind::Int(16)),
    ("ushort", LlvmKind::Int(16)),
    ("int", LlvmKind::Int(32)),
    ("uint", LlvmKind::Int(32)),
    ("long", LlvmKind::Int(64)),
    ("ulong", LlvmKind::Int(64)),
    ("half", LlvmKind::Float(16)),
    ("float", LlvmKind::Float(32)),
    ("double", LlvmKind::Float(64)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Those that `OpenCL.std` has under the same name.
    Standard,
    Bits,
    Relation,
    Conversion,
    VectorData,
    WorkItem,
    Synchronization,
    Collective,
    /// The shuffles and blocks of cl_intel_subgroups.
    Block,
    Clock,
    Atomic,
    Image,
}

pub struct BuiltIn {
    pub name: String,
    pub family: Family,
    /// The parameters' types, without qualifiers or address spaces: `uint4*`.
    pub types: Vec<String>,
}

impl BuiltIn {
    /// The built-in with this name and these parameters. Any other overload is the program's own.
    pub fn find(mangled: &str) -> Option<BuiltIn> {
        let (name, types) = mangling::demangle(mangled)?;
        let family = table::family(name, &types)?;
        Some(BuiltIn { name: name.into(), family, types })
    }
}

pub fn has_function(name: &str) -> bool {
    table::has(name)
}

/// A built-in's name, with those that a source which uses it is likely to lack too. Clang knows none of Intel's
/// functions, and its log names only the first few that are missing.
pub fn with_relatives(name: &str) -> Vec<String> {
    const INTEL: &str = "intel_sub_group_";
    if name.starts_with(INTEL) { table::names_from(INTEL) } else { vec![name.into()] }
}

/// The prototypes of all built-ins with this name.
pub fn declarations(name: &str, language: (u32, u32)) -> Vec<String> {
    const SINCE_2_0: [&str; 4] = ["generic", "memory_", "atomic_", "read_write"];
    let is_known = |it: &Overload| {
        (language >= (2, 0) || !SINCE_2_0.iter().any(|word| it.parameters.contains(word)))
            && is_offered(&it.parameters)
            && is_offered(&it.result)
    };
    let declare = |Overload { result, parameters }| {
        let parameters = if parameters.is_empty() { "void" } else { &parameters };
        format!("__attribute__((overloadable)) {result} {name}({parameters});")
    };
    table::overloads(name).into_iter().filter(is_known).map(declare).collect()
}

/// Whether the profile has the optional types and qualifiers in a text. A half in memory needs nothing.
fn is_offered(types: &str) -> bool {
    const OPTIONAL: [(&str, &str); 4] = [
        ("double", "cl_khr_fp64"),
        ("half", "cl_khr_fp16"),
        ("generic", "__opencl_c_generic_address_space"),
        ("read_write", "__opencl_c_read_write_images"),
    ];
    let types = types.replace("half*", "");
    OPTIONAL.iter().all(|(word, need)| !types.contains(word) || profile().offers(need))
}

/// The type that OpenCL C spells as, for example, `uint4`.
pub fn number_type(spelling: &str) -> Option<Type> {
    let scalar = spelling.trim_end_matches(|it: char| it.is_ascii_digit());
    let kind = SCALARS.iter().find(|it| it.0 == scalar)?.1;
    Some(Type { kind, lanes: spelling[scalar.len()..].parse().ok() })
}

/// The types and macros. Clang knows the functions, and declares each when a source first names it.
pub fn prelude() -> String {
    let mut text = include_str!("prelude.h").to_owned();
    for (scalar, _) in SCALARS.into_iter().filter(|(scalar, _)| is_offered(scalar)) {
        _ = writeln!(text, "#define as_{scalar}(x) __builtin_astype((x), {scalar})");
        for length in [2, 3, 4, 8, 16] {
            _ = writeln!(
                text,
                "typedef {scalar} {scalar}{length} __attribute__((ext_vector_type({length})));"
            );
            _ = writeln!(text, "#define as_{scalar}{length}(x) __builtin_astype((x), {scalar}{length})");
        }
    }
    text
}
