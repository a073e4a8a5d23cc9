//! Random kernels must give the same bits unoptimised, interpreted and as native code.
//!
//! `SEEDS=100..5000` runs more of them than the usual few.

mod generator;
#[path = "../tiers/mod.rs"]
mod tiers;

use generator::{Generator, INPUT_WORDS, OUTPUT_WORDS};
use tiers::{Input, TIERS};
use weftcl::device::NdRange;

fn random_range(random: &mut fastrand::Rng) -> NdRange {
    let shapes = [
        [64, 1, 1],
        [300, 1, 1],
        [7, 1, 1],
        [1, 1, 1],
        [16, 16, 1],
        [8, 5, 1],
        [3, 4, 5],
        [40, 3, 1],
        [512, 1, 1],
        [32, 2, 2],
    ];
    let local: [usize; 3] = random.choice(shapes).unwrap();
    let groups = [random.usize(1..4) * if local[0] < 8 { 9 } else { 1 }, random.usize(1..3), 1];
    NdRange {
        dimensions: 3,
        offset: [random.usize(0..3) * 5, 0, 0],
        global: [0, 1, 2].map(|d| local[d] * groups[d]),
        local,
    }
}

fn check(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (source, range) = (Generator::kernel(random.fork()), random_range(&mut random));
    let items: usize = range.global.iter().product();
    let inputs = [
        Input::Buffer(vec![0; items * OUTPUT_WORDS * 8]),
        Input::Buffer(std::iter::repeat_with(|| random.u8(..)).take(INPUT_WORDS * 4).collect()),
        Input::Value(random.u32(2..6).to_le_bytes().into()),
        Input::Value(random.u32(..).to_le_bytes().into()),
    ];
    let module = tiers::compile(&source, "-cl-std=CL3.0 -w");
    let [reference, others @ ..] =
        TIERS.map(|(tier, settings)| (tier, tiers::run(&module, settings, range, &inputs)));
    for (tier, run) in others {
        let (Input::Buffer(expected), Input::Buffer(actual)) = (&reference.1.outputs[0], &run.outputs[0])
        else {
            unreachable!()
        };
        let difference = expected
            .iter()
            .zip(actual)
            .position(|(a, b)| a != b)
            .map(|byte| (byte / 8 / OUTPUT_WORDS, byte / 8 % OUTPUT_WORDS));
        assert_eq!(
            difference, None,
            "seed {seed}: {tier} differs at (work-item, word) in {range:?}\n{source}"
        );
        assert_eq!(
            run.is_native,
            tier == "native" && tiers::has_native_tier(),
            "seed {seed}: {tier}\n{source}"
        );
    }
}

#[test]
fn all_tiers_agree_on_random_kernels() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..40".into());
    let (first, end) = seeds.split_once("..").unwrap();
    (first.parse().unwrap()..end.parse().unwrap()).for_each(check);
}
