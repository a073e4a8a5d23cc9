//! Reads `functions.txt`, and spells out a function's overloads when they are needed.

use std::collections::BTreeSet;

use once_cell::sync::Lazy;
use rustc_hash::FxHashMap;

use super::Family;

/// Words of the table, and what they are short for.
const ABBREVIATIONS: [(&str, &str); 14] = [
    ("INTEGERS", "char uchar short ushort int uint long ulong"),
    ("FLOATS", "float double half"),
    ("ALL", "1 2 3 4 8 16"),
    ("ROUNDING", "{|_rte|_rtz|_rtp|_rtn}"),
    ("SCANS", "{reduce|scan_inclusive|scan_exclusive}"),
    ("READABLE", "{global|local|private|generic|constant}"),
    ("WRITABLE", "{global|local|private|generic}"),
    ("SHARED", "volatile {global|local|generic}"),
    ("ORDER", "memory_order{|, memory_scope}"),
    ("ACCESS", "{read_only|write_only|read_write}"),
    ("UNSAMPLED", "{read_only|read_write} PIXEL"),
    ("WRITTEN", "{write_only|read_write} PIXEL"),
    ("PIXEL", "image{1d{|_buffer}_t, int|{1d_array|2d}_t, int2|{2d_array|3d}_t, int4}"),
    (
        "SAMPLED",
        "read_only image{1d_t, sampler_t, {int|float}|{1d_array|2d}_t, sampler_t, {int|float}2|\
        {2d_array|3d}_t, sampler_t, {int|float}4}",
    ),
];

const FAMILIES: [Family; 12] = {
    use Family::*;
    [
        Standard,
        Bits,
        Relation,
        Conversion,
        VectorData,
        WorkItem,
        Synchronization,
        Collective,
        Block,
        Clock,
        Atomic,
        Image,
    ]
};

#[derive(Clone, Copy)]
struct Signature {
    family: Family,
    scalars: &'static str,
    lengths: &'static str,
    signatures: &'static str,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Overload {
    pub result: String,
    pub parameters: String,
}

static TEXT: Lazy<String> = Lazy::new(|| {
    ABBREVIATIONS
        .iter()
        .fold(include_str!("functions.txt").into(), |text: String, (word, long)| text.replace(word, long))
});

/// By name. A name that holds a length is here once, with its `N`.
static ROWS: Lazy<FxHashMap<String, Vec<Signature>>> = Lazy::new(|| {
    let (mut rows, mut heading) = (FxHashMap::<_, Vec<_>>::default(), None);
    for line in TEXT.lines().filter(|line| !line.starts_with('#')) {
        if let [family, scalars, lengths] = line.trim_matches(['[', ']']).split("; ").collect::<Vec<_>>()[..]
            && let Some(family) = FAMILIES.into_iter().find(|it| format!("{it:?}") == family)
        {
            heading = Some(Signature { family, scalars, lengths, signatures: "" });
        } else if let Some(((names, signatures), heading)) = line.split_once(": ").zip(heading) {
            for name in names.split(' ').flat_map(choices) {
                rows.entry(name).or_default().push(Signature { signatures, ..heading });
            }
        }
    }
    rows
});

/// Spells out `a{b|c}` as `ab` and `ac`. With nested braces, some come more than once.
fn choices(pattern: &str) -> Vec<String> {
    let Some((before, after)) = pattern.split_once('}') else { return vec![pattern.into()] };
    let (before, inside) = before.rsplit_once('{').unwrap_or_default();
    inside.split('|').flat_map(|choice| choices(&[before, choice, after].concat())).collect()
}

/// The rows of a name, each narrowed to the length in the name if that has one.
fn rows(name: &str) -> Vec<Signature> {
    if let Some(rows) = ROWS.get(name).filter(|_| !name.contains('N')) {
        return rows.clone();
    }
    let stem_end = name.find("_sat").or(name.find("_rt")).unwrap_or(name.len());
    let stem = name[..stem_end].trim_end_matches(|it: char| it.is_ascii_digit());
    let length = &name[stem.len()..stem_end];
    let narrow = |row: &Signature| {
        Some(Signature { lengths: row.lengths.split(' ').find(|it| suffix(it) == length)?, ..*row })
    };
    ROWS.get(&format!("{stem}N{}", &name[stem_end..])).into_iter().flatten().filter_map(narrow).collect()
}

fn suffix(length: &str) -> &str {
    if length == "1" { "" } else { length }
}

pub fn has(name: &str) -> bool {
    !rows(name).is_empty()
}

/// The names that start with a prefix, in order.
pub fn names_from(prefix: &str) -> Vec<String> {
    let rows = ROWS.iter().filter(|(name, _)| name.starts_with(prefix));
    let names = rows.flat_map(|(name, rows)| {
        rows.iter().flat_map(|row| row.lengths.split(' ')).map(|length| name.replace('N', suffix(length)))
    });
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn overloads(name: &str) -> Vec<Overload> {
    let mut all: Vec<_> = rows(name).iter().flat_map(|row| row.overloads(name, |_| true)).collect();
    all.sort();
    all.dedup();
    all
}

/// The family of the overload that takes these types, in any address space.
pub fn family(name: &str, types: &[String]) -> Option<Family> {
    const QUALIFIERS: [&str; 7] = ["const", "volatile", "global", "local", "private", "constant", "generic"];
    let wanted = types.join(", ");
    let fits = |it: Overload| {
        it.parameters.split(' ').filter(|word| !QUALIFIERS.contains(word)).eq(wanted.split(' '))
    };
    let may_fit = |row: &Signature, scalar: &str| {
        !row.scalars.contains(' ') || wanted.contains(scalar) || name == "nan"
    };
    let has_it = |row: &&Signature| row.overloads(name, |scalar| may_fit(row, scalar)).any(fits);
    rows(name).iter().find(has_it).map(|row| row.family)
}

impl Signature {
    fn overloads(&self, name: &str, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Overload> {
        let patterns: Vec<String> = self.signatures.split("; ").flat_map(choices).collect();
        let scalars = self.scalars.split(' ').filter(move |scalar| is_wanted(scalar));
        let types =
            scalars.flat_map(|scalar| self.lengths.split(' ').map(move |length| (scalar, suffix(length))));
        types.flat_map(move |(scalar, length)| {
            let overload = |pattern: &String| {
                let signature = substitute(pattern, name, scalar, length);
                let (result, parameters) =
                    signature.trim_end_matches(')').split_once('(').unwrap_or_default();
                Overload { result: result.into(), parameters: parameters.into() }
            };
            patterns.iter().map(overload).collect::<Vec<_>>()
        })
    }
}

/// Replaces the capital letters.
fn substitute(pattern: &str, name: &str, scalar: &str, length: &str) -> String {
    let (sign, signed) = scalar.strip_prefix('u').map_or(("", scalar), |signed| ("u", signed));
    let (integer, wider) = match signed {
        "char" => ("char", "short"),
        "short" | "half" => ("short", "int"),
        "int" | "float" => ("int", "long"),
        _ => ("long", "long"),
    };
    let mut text = String::new();
    for letter in pattern.chars() {
        match letter {
            'T' => text.extend([scalar, length]),
            'S' => text.push_str(scalar),
            'N' => text.push_str(length),
            'B' if length.is_empty() => text.push_str("int"),
            'I' | 'B' => text.extend([integer, length]),
            'U' => text.extend(["u", integer, length]),
            'W' => text.extend([sign, wider, length]),
            'R' => text.extend(name.split('_').nth(1)),
            _ => text.push(letter),
        }
    }
    text
}
