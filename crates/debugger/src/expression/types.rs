//! The names of types.

use weftcl_ir::AddressSpace;
use weftcl_ir::debug::NumberKind::{Bool, Float, Signed, Unsigned};
use weftcl_ir::debug::{DebugInfo, NumberKind, NumberType, SourceType};

/// The first name of a type is the one that is shown.
const SCALARS: [(&str, NumberKind, u8); 16] = [
    ("bool", Bool, 1),
    ("char", Signed, 1),
    ("uchar", Unsigned, 1),
    ("short", Signed, 2),
    ("ushort", Unsigned, 2),
    ("int", Signed, 4),
    ("uint", Unsigned, 4),
    ("long", Signed, 8),
    ("ulong", Unsigned, 8),
    ("half", Float, 2),
    ("float", Float, 4),
    ("double", Float, 8),
    ("size_t", Unsigned, 8),
    ("ptrdiff_t", Signed, 8),
    ("intptr_t", Signed, 8),
    ("uintptr_t", Unsigned, 8),
];

pub const SPACES: [(&str, AddressSpace); 4] = [
    ("global", AddressSpace::Global),
    ("local", AddressSpace::Local),
    ("constant", AddressSpace::Constant),
    ("private", AddressSpace::Private),
];

/// The scalar and the number of components of a name such as `float4`.
pub fn number_type_named(name: &str) -> Option<(NumberType, u8)> {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let &(_, kind, bytes) = SCALARS.iter().find(|scalar| scalar.0 == stem)?;
    let count = match &name[stem.len()..] {
        "" => 1,
        digits => digits.parse().ok().filter(|count| [2, 3, 4, 8, 16].contains(count))?,
    };
    Some((NumberType { kind, bytes }, count))
}

pub fn type_named(name: &str, info: &DebugInfo) -> Option<SourceType> {
    let record =
        || info.records.iter().position(|it| it.name == name).map(|at| SourceType::Record(at as u32));
    match number_type_named(name) {
        Some((number, 1)) => Some(SourceType::Number(number)),
        Some((number, count)) => Some(SourceType::Vector(number, count)),
        None if name == "void" => Some(SourceType::Void),
        None => info.typedefs.iter().find(|it| it.0 == name).map(|it| it.1.clone()).or_else(record),
    }
}

pub fn type_name(ty: &SourceType, info: &DebugInfo) -> String {
    let scalar = |number: NumberType| {
        SCALARS.iter().find(|it| (it.1, it.2) == (number.kind, number.bytes)).map_or("bool", |it| it.0)
    };
    match ty {
        SourceType::Void => "void".into(),
        SourceType::Number(number) => scalar(*number).into(),
        SourceType::Vector(number, count) => format!("{}{count}", scalar(*number)),
        SourceType::Pointer(pointee, space) => {
            let space = SPACES.iter().find(|it| Some(it.1) == *space).map(|it| format!("{} ", it.0));
            format!("{}{} *", space.unwrap_or_default(), type_name(pointee, info))
        }
        SourceType::Array(element, count) => {
            let mut name = type_name(element, info);
            name.insert_str(name.find('[').unwrap_or(name.len()), &format!("[{count}]"));
            name
        }
        SourceType::Record(record) => info.records[*record as usize].name.clone(),
        SourceType::Enum(number, _) => {
            format!("enum {}", info.enums[*number as usize].name).trim_end().into()
        }
        SourceType::Image => "image".into(),
        SourceType::Sampler => "sampler_t".into(),
    }
}
