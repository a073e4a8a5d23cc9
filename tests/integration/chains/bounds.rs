//! The windows of random kernels must hold every byte that the interpreter sees them touch.

use fastrand::Rng;
use weftcl_device::{DeviceSettings, Outcome};
use weftcl_exec::NdRange;
use weftcl_host::config::Native;
use weftcl_ir::ImageShape;

use super::indices::index;
use crate::support::tiers::{BoundInputs, Input};
use crate::support::{seeds, tiers};
const KERNELS_PER_SEED: usize = 5;

/// The kinds of [`access`] that chains refuse to bound, because others may be watching or the place is unknown.
const UNBOUNDED_KINDS: std::ops::Range<usize> = 19..KINDS;
const KINDS: usize = 27;

/// One statement for each way in which a kernel can touch memory.
fn access(kind: usize, a: &str, b: &str) -> String {
    match kind {
        0 => format!("sum += in[{a}];"),
        1 => format!("out[{a}] = sum;"),
        2 => format!("vstore4((int4)sum, {a}, out);"),
        3 => format!("sum += ((global const uchar *)in)[{a}];"),
        4 => format!("for (global const int *p = in + {a}, *end = p + 3; p < end; p++) sum += *p;"),
        5 => format!("sum += read_imagei(picture, sampler, (int2)({a}, {b})).x;"),
        6 => format!("sum += read_imagei(picture, (int2)({a} & 7, {b})).x;"),
        7 => format!("sum += read_imagei(picture, sampler, (float2)({a}, {b})).x;"),
        8 => format!("write_imagei(canvas, (int2)({a} & 7, {b}), sum);"),
        9 => format!("sum += intel_sub_group_block_read2(picture, (int2)({a} & 28, {b})).y;"),
        10 => format!("intel_sub_group_block_write2(canvas, (int2)({a} & 28, {b}), (uint2)sum);"),
        11 => format!("sum += intel_sub_group_block_read2((global const uint *)in + {a}).y;"),
        12 => format!("intel_sub_group_block_write((global uint *)out + {a}, sum);"),
        13 => format!("vstore_half(vload_half({a}, (global const half *)in), {b}, (global half *)out);"),
        14 => format!("((global Sizes *)out)[{a}] = ((global const Sizes *)in)[{b}];"),
        15 => format!("remquo(sum, 3.0f, out + {a});"),
        16 => format!(
            "async_work_group_copy(tile, in + {a}, 8, 0); async_work_group_copy(out + {b}, tile, 8, 0);"
        ),
        17 => format!("own[{a} & 15] = sum; sum += own[{b} & 15];"),
        18 => format!("sum += called(out, {a});"),
        19 => format!("sum += ((volatile global const int *)in)[{a}];"),
        20 => format!("((volatile global int *)out)[{a}] = sum;"),
        21 => format!("sum += atomic_load((global atomic_int *)out + {a});"),
        22 => format!("atomic_xchg(out + {a}, sum);"),
        23 => format!("atomic_cmpxchg(out + {a}, 0, sum);"),
        24 => format!("atomic_add(out + {a}, sum);"),
        25 => format!("printf(\"%d\", in[{a}]);"),
        _ => format!("sum += *(global const int *)((ulong)in ^ ({a} & 4) ^ places[0] / 4000);"),
    }
}

fn statement(random: &mut Rng, kind: usize) -> String {
    let [a, b, c] = [(); 3].map(|()| {
        let depth = random.u32(..4);
        index(random, depth)
    });
    let access = access(kind, &a, &b);
    match random.u8(..6) {
        0 => format!("if ({b} {} {c}) {{ {access} }}", random.choice(["<", "==", "!=", ">="]).unwrap()),
        1 => format!("for (int k = -2; k <= n; k++) {{ {access} }}"),
        2 => format!("{{ int first = {b}; for (int k = first; k > first - n; k -= 2) {{ {access} }} }}"),
        _ => access,
    }
}

/// Checks a kernel that has an access of this kind among others. Gives the bytes that it touched, and that it may.
fn check(random: &mut Rng, kind: usize) -> (u64, u64) {
    let others = Vec::from_iter((0..random.usize(..3)).map(|_| random.usize(..UNBOUNDED_KINDS.start)));
    let body: String = others.into_iter().chain([kind]).map(|kind| statement(random, kind) + "\n").collect();
    let source = format!(
        "typedef struct {{ int unused, rows; }} Sizes;
        __attribute__((noinline)) int called(global int *cells, int i) {{ return cells[i]++; }}
        kernel void k(global int *out, global const int *in, global const int *places, int n, Sizes sizes,
                      read_only image2d_t picture, write_only image2d_t canvas, sampler_t sampler) {{
            local int tile[8];
            int sum = 0, k = 1, own[16] = {{0}};\n{body}out[get_global_linear_id()] = sum;
        }}"
    );
    let module = tiers::compile(&source, "-cl-std=CL3.0 -w");
    let words = |values: &[i32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>();
    // `CL_R` and `CL_SIGNED_INT32`.
    let image = || Input::Image(vec![0; 8 * 300 * 4], ImageShape::Plane, [8, 300, 1], [0x10B0, 0x10D9]);
    let (mut touched, mut allowed) = (0, 0);
    for _ in 0..3 {
        let bound = BoundInputs::new(&[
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
        let launch = bound.launch(&module, DeviceSettings::with_native(Native::Off), range);
        let length = random.u64(1..=launch.unit_count().div_ceil(3));
        let windows = match launch.windows(length) {
            Ok(windows) => windows,
            Err(_) if UNBOUNDED_KINDS.contains(&kind) => continue,
            Err(obstacle) => panic!("{obstacle}\n{source}"),
        };
        for chunk in 0..launch.unit_count().div_ceil(length) {
            let outcome = Outcome::watched(launch.footprint());
            launch.run(chunk * length..(chunk + 1) * length, &outcome).unwrap();
            for (how, bytes) in outcome.footprint().unwrap().touched() {
                let own = windows.iter().filter(|window| window.is_write == how.is_write);
                let ranges: Vec<_> = own.map(|window| window.bytes_of(chunk)).collect();
                let is_allowed = |byte: &u64| ranges.iter().any(|range| range.contains(&(*byte as i64)));
                let stray = bytes.iter().flatten().find(|byte| !is_allowed(byte));
                assert_eq!(stray, None, "{how:?} in chunk {chunk} of {length} units, {range:?}\n{source}");
                touched += bytes.count();
            }
            allowed += windows.iter().map(|window| window.bytes_of(chunk).count() as u64).sum::<u64>();
        }
    }
    (touched, allowed)
}

#[test]
fn windows_hold_every_byte_that_random_kernels_touch() {
    let mut tight = 0;
    for seed in seeds(0..12) {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let sums = (0..KERNELS_PER_SEED)
            .map(|turn| check(&mut random, (seed as usize * KERNELS_PER_SEED + turn) % KINDS));
        tight += sums.filter(|(touched, allowed)| touched * 2 > *allowed).count();
    }
    assert!(tight > 0, "the analysis never bounds anything");
}
