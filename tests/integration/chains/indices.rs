//! Random index expressions, of the kinds that kernels have.

use fastrand::Rng;

/// An `int` from the work-item's ids, the argument `n` and the buffer `places`. Only `depth` bounds its size.
pub fn index(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        let d = random.u8(..3);
        return match random.u8(..10) {
            0..4 => format!("(int)get_global_id({d})"),
            4 => format!("(int)(get_group_id({d}) * get_local_size({d}) + get_local_id({d}))"),
            5 => format!(
                "(int)get_{}({d})",
                random.choice(["local_id", "group_id", "global_size", "num_groups"]).unwrap()
            ),
            6 => "(int)get_global_linear_id()".into(),
            7 => random.choice(["n", "sizes.rows", "k"]).unwrap().into(),
            _ => random.i32(-5..40).to_string(),
        };
    }
    let [a, b] = [depth - 1, random.u32(..depth)].map(|depth| index(random, depth));
    let small = random.i32(1..9);
    match random.u8(..16) {
        0..3 => format!("({a} + {b})"),
        3 => format!("({a} - {b})"),
        4 => format!("(300 - {a})"),
        5 | 6 => format!("({a} * {small} + {b})"),
        7 => format!("({a} * n + {b})"),
        8 => format!("({a} {} {small})", random.choice(["/", "%", ">>", "<<", "&", "^", "|"]).unwrap()),
        9 => format!("{}({a}, {b})", random.choice(["min", "max"]).unwrap()),
        10 => format!("clamp({a}, 0, n * {small})"),
        11 => format!("({a} < {b} ? {a} : {small})"),
        12 => format!("(int)({}){a}", random.choice(["uchar", "char", "short", "ulong"]).unwrap()),
        13 => format!("(int)((uint){a} * 0x7fffffffu % 500)"),
        14 => format!("places[{a} & 15]"),
        _ => format!("(int)abs({a} - {b})"),
    }
}
