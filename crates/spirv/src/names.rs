//! Names of functions: mangled ones, and those of `OpenCL.std`.

use once_cell::sync::Lazy;
use rustc_hash::FxHashMap;
use spirv::OpenclStd100Op as Std;

/// An import with this before its name stands for code that the compiler could not translate. The rest of the name
/// is a sentence for the log.
pub const UNSUPPORTED: &str = "unsupported: ";

/// Cuts `4fabsf` into `fabs` and `f`.
pub fn split_mangled_name(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|it: char| !it.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

/// The name that the source gave to a function, which may be overloaded and static.
pub fn plain_name(name: &str) -> &str {
    let mangled = name.strip_prefix("_ZL").or(name.strip_prefix("_Z"));
    mangled.and_then(split_mangled_name).map_or(name, |(plain, _)| plain)
}

pub fn standard_by_name(name: &str) -> Option<Std> {
    static BY_NAME: Lazy<FxHashMap<String, Std>> =
        Lazy::new(|| (0..256).filter_map(Std::from_u32).map(|op| (format!("{op:?}"), op)).collect());
    BY_NAME.get(name).copied()
}
