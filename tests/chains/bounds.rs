//! The trails of random kernels must hold every byte that the interpreter sees them touch.

use fastrand::Rng;
use weftcl::kernels::{Footprint, ImageShape, Native, NdRange, Outcome, Settings};

use crate::indices::index;
use crate::tiers::{self, Bound, Input};

const KERNELS_PER_SEED: usize = 4;

fn statement(random: &mut Rng) -> String {
    let [a, b, c] = [(); 3].map(|()| {
        let depth = random.u32(..4);
        index(random, depth)
    });
    let access = match random.u8(..9) {
        0 | 1 => format!("sum += in[{a}];"),
        2 | 3 => format!("out[{a}] = sum;"),
        4 => format!("vstore4((int4)sum, {a}, out);"),
        5 => format!("sum += ((global const uchar *)in)[{a}];"),
        6 => format!("for (global const int *p = in + {a}, *end = p + 3; p < end; p++) sum += *p;"),
        7 => format!("sum += read_imagei(picture, sampler, (int2)({a}, {b})).x;"),
        _ => format!("write_imagei(canvas, (int2)({a} & 7, {b}), sum);"),
    };
    match random.u8(..6) {
        0 => format!("if ({b} {} {c}) {{ {access} }}", random.choice(["<", "==", "!=", ">="]).unwrap()),
        1 => format!("for (int k = -2; k <= n; k++) {{ {access} }}"),
        2 => format!("{{ int first = {b}; for (int k = first; k > first - n; k -= 2) {{ {access} }} }}"),
        _ => access,
    }
}

fn check(random: &mut Rng) -> (u64, u64) {
    let body: String = (0..random.usize(1..4)).map(|_| statement(random) + "\n").collect();
    let source = format!(
        "typedef struct {{ int unused, rows; }} Sizes;
        kernel void k(global int *out, global const int *in, global const int *places, int n, Sizes sizes,
                      read_only image2d_t picture, write_only image2d_t canvas, sampler_t sampler) {{
            int sum = 0, k = 1;\n{body}out[get_global_linear_id()] = sum;
        }}"
    );
    let module = tiers::compile(&source, "-cl-std=CL3.0 -w");
    let words = |values: &[i32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>();
    // `CL_R` and `CL_SIGNED_INT32`.
    let image = || Input::Image(vec![0; 8 * 300 * 4], ImageShape::Plane, [8, 300, 1], [0x10B0, 0x10D9]);
    let (mut touched, mut allowed) = (0, 0);
    for _ in 0..3 {
        let bound = Bound::new(&[
            Input::Buffer(vec![0; 40_000]),
            if random.bool() { Input::Same(0) } else { Input::Buffer(vec![0; 9_000]) },
            Input::Buffer(words(&[(); 16].map(|()| random.i32(-9..2_000)))),
            Input::Value(words(&[random.i32(1..12)])),
            Input::Value(words(&[7, random.i32(-3..50)])),
            image(),
            image(),
            Input::Sampler(random.choice([0x10, 0x12, 0x14, 0x17]).unwrap()),
        ]);
        let shapes = [
            ([4_000, 1, 1], [50, 1, 1]),
            ([600, 9, 1], [16, 4, 1]),
            ([20, 40, 6], [8, 8, 2]),
            ([2, 900, 1], [1; 3]),
        ];
        let (global, local) = random.choice(shapes).unwrap();
        let range =
            NdRange { dimensions: 3, offset: [random.usize(..3), random.usize(..2), 0], global, local };
        let launch = bound.launch(&module, Settings::with_native(Native::Off), range);
        let length = random.u64(1..=launch.unit_count().div_ceil(3));
        let trails = launch.trails(length).unwrap_or_else(|obstacle| panic!("{obstacle}\n{source}"));
        for chunk in 0..launch.unit_count().div_ceil(length) {
            let outcome = Outcome::watched(Footprint::of(&launch));
            launch.run(chunk * length..(chunk + 1) * length, &outcome).unwrap();
            for (how, bytes) in outcome.footprint().unwrap().touched() {
                let windows = trails.iter().filter(|trail| trail.is_write == how.is_write);
                let windows: Vec<_> = windows.map(|trail| trail.bytes_of(chunk)).collect();
                let is_allowed = |byte: &u64| windows.iter().any(|window| window.contains(&(*byte as i64)));
                let stray = bytes.iter().flatten().find(|byte| !is_allowed(byte));
                assert_eq!(stray, None, "{how:?} in chunk {chunk} of {length} units, {range:?}\n{source}");
                touched += bytes.count();
            }
            allowed += trails.iter().map(|trail| trail.bytes_of(chunk).count() as u64).sum::<u64>();
        }
    }
    (touched, allowed)
}

#[test]
fn trails_hold_every_byte_that_random_kernels_touch() {
    let mut tight = 0;
    for seed in crate::seeds(0..12) {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let sums = (0..KERNELS_PER_SEED).map(|_| check(&mut random));
        tight += sums.filter(|(touched, allowed)| touched * 2 > *allowed).count();
    }
    assert!(tight > 0, "the analysis never bounds anything");
}
