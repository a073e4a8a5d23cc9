//! Random kernels that suit tiles or combined atomics must give the same bits in those forms.

use fastrand::Rng;
use weftcl_codegen::{Form, TILE_ROWS};
use weftcl_device::DeviceSettings;
use weftcl_exec::NdRange;
use weftcl_host::config::Native;

use crate::support::seeds;
use crate::support::tiers::{self, BoundInputs, Input};

/// Steps of a loop over `k`. `a` is shared along rows, and `b` along columns.
const STEPS: [&str; 8] = [
    "sum += a[y * 11 + k] ^ b[x - 2];",
    "sum = sum * 3 + a[y * 8 + k] * b[k * 256 + x];",
    "real = fma((float)a[y + k], (float)(b[x + k] >> 20), real);",
    "four += vload4(x + k, b) * a[y * 3 + k];",
    "if (k & 1) sum ^= b[k * 7 + x]; else sum += y;",
    "for (int j = 0; j < n - 1; j++) sum += b[x + j] >> (y & 7);",
    "sum += y % 3 == 0 ? x : a[y / 2];",
    "out[item] += sum + b[x];",
];
const GROUP_STEPS: [&str; 2] = [
    "tile[ly][lx] = b[x + k] + y; barrier(CLK_LOCAL_MEM_FENCE); \
     for (int j = 0; j < 4; j++) sum += tile[j][lx] * tile[ly][j]; barrier(CLK_LOCAL_MEM_FENCE);",
    "vstore4(four + sum, 0, &wide[ly][4 * lx]); barrier(CLK_LOCAL_MEM_FENCE); \
     four = four * 5 + vload4(lx, wide[k % 4]) * a[y]; barrier(CLK_LOCAL_MEM_FENCE);",
];

fn words(random: &mut Rng, count: usize) -> Input {
    Input::Buffer(std::iter::repeat_with(|| random.u8(..)).take(4 * count).collect())
}

/// Returns whether the form had native code.
fn agrees(seed: u64, source: &str, range: NdRange, inputs: &[Input], form: Form) -> bool {
    let module = tiers::compile(source, "-cl-std=CL3.0 -w");
    let native = DeviceSettings { form, ..DeviceSettings::with_native(Native::Always) };
    let [expected, actual] = [DeviceSettings::with_native(Native::Off), native]
        .map(|settings| tiers::run(&module, settings, range, inputs));
    assert!(expected.outputs == actual.outputs, "seed {seed}: {form} in {range:?}\n{source}");
    assert_eq!(
        expected.faults.is_empty(),
        actual.faults.is_empty(),
        "seed {seed}: {form} in {range:?}\n{source}"
    );
    actual.is_native
}

#[test]
fn tiles_agree_with_the_interpreter() {
    let is_tiled = |&seed: &u64| {
        let mut random = Rng::with_seed(seed);
        let shapes = [[16, 16, 1], [8, 4, 1], [32, 8, 1], [4, 12, 1], [64, 4, 1], [6, 8, 1]];
        let (local, has_groups): ([usize; 3], _) = (random.choice(shapes).unwrap(), random.u8(..3) > 0);
        let pool = [&STEPS[..], if has_groups { &GROUP_STEPS[..] } else { &[] }].concat();
        let body: String = (0..3).map(|_| *random.choice(&pool).unwrap()).collect();
        let source = format!(
            "kernel void k(global uint *out, global const uint *a, global const uint *b, int n) {{
             int x = get_global_id(0), y = get_global_id(1), lx = get_local_id(0), ly = get_local_id(1);
             int item = y * get_global_size(0) + x;
             local uint tile[16][64], wide[16][256];
             uint sum = y; float real = 0; uint4 four = x;
             for (int k = 0; k < n * 8; k++) {{ sum += b[x + 2 * k]; {body} }}
             out[item] += sum + as_uint(real) + four.x * four.y + (four.z ^ four.w); }}"
        );
        let range = NdRange { dimensions: 2, offset: [0; 3], global: [192, 96, 1], local };
        let count = Input::Value(random.u32(2..6).to_le_bytes().into());
        let inputs =
            [words(&mut random, 192 * 96), words(&mut random, 1000), words(&mut random, 11_000), count];
        let width = random.choice([None, Some(1), Some(8), Some(16), Some(32)]).unwrap();
        agrees(
            seed,
            &source,
            range,
            &inputs,
            Form { width, tile_rows: random.choice(TILE_ROWS), ..Form::default() },
        )
    };
    let all = seeds(0..24);
    assert!(3 * all.clone().filter(is_tiled).count() > all.count());
}

#[test]
fn combined_atomics_agree_with_the_interpreter() {
    let is_combined = |&seed: &u64| {
        let mut random = Rng::with_seed(seed);
        let (ty, prefix) = random
            .choice([("uint", "atomic"), ("int", "atomic"), ("ulong", "atom"), ("long", "atom")])
            .unwrap();
        let ops = random
            .choice([["add", "sub"], ["min"; 2], ["max"; 2], ["and"; 2], ["or"; 2], ["xor"; 2]])
            .unwrap();
        // Some of these are out of bounds.
        let places = ["in[id] % 101", "id / 64 % 100", "7", "(int)(in[id] % 140) - 20", "id % 100"];
        let [first, second] = ops.map(|op| {
            format!("{prefix}_{op}(bins + {}, ({ty})in[id + k] * 77777);", random.choice(places).unwrap())
        });
        let source = format!(
            "kernel void k(global {ty} *bins, global const uint *in) {{
             int id = get_global_id(0);
             for (int k = 0; k < in[id] % 3; k++) {{ {first} if (in[id] & 8) {second} }} }}"
        );
        let size = if prefix == "atom" { 200 } else { 100 };
        let inputs = [words(&mut random, size), words(&mut random, 5003)];
        let range = NdRange { dimensions: 1, offset: [0; 3], global: [5000, 1, 1], local: [50, 1, 1] };
        let form = Form { width: Some(1 << random.u8(..6)), combines_atomics: true, ..Form::default() };
        let settings = DeviceSettings { form, ..DeviceSettings::with_native(Native::Off) };
        let stages = BoundInputs::new(&inputs)
            .launch(&tiers::compile(&source, "-w"), settings, range)
            .dump_native()
            .unwrap();
        agrees(seed, &source, range, &inputs, form)
            && stages.iter().any(|stage| stage.text.contains("CopyDistance"))
    };
    assert!(seeds(0..16).all(|seed| is_combined(&seed)));
}

#[test]
fn a_stray_access_in_a_tile_names_its_own_row() {
    let source = "kernel void k(global uint *out, global const uint *a) {
        local uint tile[8]; int x = get_local_id(0), y = get_local_id(1);
        tile[x] = x; barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < a[0]; k++) out[y * 8 + x] += tile[x ^ k % 8] * a[y * 8 + x]; }";
    let inputs = [Input::Buffer(vec![0; 64 * 4]), Input::Buffer([2, 0, 0, 0].repeat(63))];
    let form = Form { tile_rows: Some(4), ..Form::default() };
    let settings = DeviceSettings { form, ..DeviceSettings::with_native(Native::Always) };
    let range = NdRange { dimensions: 2, offset: [0; 3], global: [8, 8, 1], local: [8, 8, 1] };
    let run = tiers::run(&tiers::compile(source, ""), settings, range, &inputs);
    assert!(run.is_native && run.faults[0].to_string().contains("[7, 7]"), "{:?}", run.faults);
}
