//! Random kernels must give the same bits unoptimised, interpreted and as native code, and report the same faults.
//!
//! `SEEDS=100..5000` runs more of them than the usual few.

mod forms;
mod generator;
mod idioms;
mod images;

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use weftcl_exec::{FaultKind, NdRange};

use crate::support::tiers::{Input, Run};
use crate::support::{seeds, tiers};
use generator::{Generator, INPUT_WORDS, OUTPUT_WORDS, SHARED_WORDS};

struct RandomCase {
    source: String,
    range: NdRange,
    inputs: Vec<Input>,
    /// The unoptimised kernel is the reference, and otherwise the interpreted one.
    is_defined: bool,
}

fn random_range(random: &mut Rng) -> NdRange {
    let shapes = [
        [64, 1, 1],
        [300, 1, 1],
        [7, 1, 1],
        [1, 1, 1],
        [16, 1, 1],
        [16, 16, 1],
        [8, 5, 1],
        [4, 4, 1],
        [1, 24, 1],
        [3, 4, 5],
        [40, 3, 1],
        [512, 1, 1],
        [32, 2, 2],
    ];
    let local: [usize; 3] = random.choice(shapes).unwrap();
    let groups = [random.usize(1..4) * if local[0] < 8 { 9 } else { 1 }, random.usize(1..3), 1];
    let edge = if random.u8(..8) == 0 { 3 } else { 0 };
    let global = [local[0] * groups[0] + edge, local[1] * groups[1], local[2]];
    NdRange { dimensions: 3, offset: [random.choice([0, 0, 5, 10]).unwrap(), 0, 0], global, local }
}

fn on_buffers(mut random: Rng) -> RandomCase {
    let is_defined = random.u8(..10) > 0;
    let source = if is_defined {
        Generator::kernel(random.fork())
    } else {
        Generator::overrunning_kernel(random.fork())
    };
    let range = random_range(&mut random);
    let output = Input::Buffer(vec![0; range.global.iter().product::<usize>() * OUTPUT_WORDS * 8]);
    let inputs = vec![
        output.clone(),
        Input::Buffer(std::iter::repeat_with(|| random.u8(..)).take(INPUT_WORDS * 4).collect()),
        Input::Value(random.u32(2..6).to_le_bytes().into()),
        Input::Value(random.u32(..).to_le_bytes().into()),
        if random.bool() { Input::Same(0) } else { output },
        Input::Buffer(vec![0; SHARED_WORDS * 4]),
    ];
    RandomCase { source, range, inputs, is_defined }
}

/// The same, with a sub-group size of its own and an exchange that makes the batches keep to it.
fn in_sub_groups(mut random: Rng) -> RandomCase {
    let size = random.choice([4, 8, 32, 64, 64]).unwrap();
    let head = format!("__attribute__((intel_reqd_sub_group_size({size}))) kernel void k(");
    let exchange =
        "i0 += intel_sub_group_shuffle_down((uint)i1, (uint)i2, i3 % 4) + sub_group_ballot(i4 & 1).y;";
    let case = on_buffers(random);
    let source = case
        .source
        .replace("kernel void k(", &head)
        .replace("out += item", &format!("{exchange} out += item"));
    RandomCase { source, ..case }
}

fn from_idioms(mut random: Rng) -> RandomCase {
    RandomCase { source: idioms::kernel(random.fork()), is_defined: true, ..on_buffers(random) }
}

fn places(run: &Run, kind: FaultKind) -> BTreeSet<&str> {
    run.faults.iter().filter(|fault| fault.source.kind == kind).map(|fault| &*fault.place).collect()
}

fn check(seed: u64, RandomCase { source, range, inputs, is_defined }: RandomCase) {
    let module = tiers::compile(&source, "-cl-std=CL3.0 -w");
    let [unoptimised, interpreted, native, other] = tiers::all(seed as usize);
    let run = |settings: &[_]| tiers::run_in_turns(&module, settings, range, &inputs);
    let reference = run(&[interpreted.1]);
    let mut tiers = vec![(native.0, vec![native.1]), (other.0.clone(), vec![other.1])];
    tiers.push((format!("interpreted in turns with {}", other.0), vec![interpreted.1, other.1]));
    tiers.extend(is_defined.then(|| (unoptimised.0, vec![unoptimised.1])));
    for (tier, settings) in tiers {
        let (run, context) = (run(&settings), format!("seed {seed}: {tier} in {range:?}\n{source}"));
        for (argument, pair) in reference.outputs.iter().zip(&run.outputs).enumerate() {
            if let (
                Input::Buffer(expected) | Input::Image(expected, ..),
                Input::Buffer(actual) | Input::Image(actual, ..),
            ) = pair
            {
                let difference = expected.iter().zip(actual).position(|(a, b)| a != b);
                let difference = difference.map(|byte| (byte / 8 / OUTPUT_WORDS, byte / 8 % OUTPUT_WORDS));
                assert_eq!(difference, None, "argument {argument} differs at (work-item, word); {context}");
            }
        }
        assert_eq!(
            run.is_native,
            settings.iter().any(|it| it.native == weftcl_host::config::Native::Always),
            "{context}"
        );
        // Each tier drops the reads that nothing needs, and a full list leaves some faults out.
        let [reads, writes] =
            [FaultKind::Read, FaultKind::Write].map(|kind| [&run, &reference].map(|run| places(run, kind)));
        let is_full = reference.faults.iter().any(|fault| fault.what.contains("not listed"));
        assert!(is_full || writes[0] == writes[1], "{writes:?}; {context}");
        assert!(
            is_full || !settings[0].optimize || reads[1].is_empty() <= reads[0].is_empty(),
            "{reads:?}; {context}"
        );
    }
}

fn for_each_seed(usual: Range<u64>, case: fn(Rng) -> RandomCase) {
    let has_failed =
        |&seed: &u64| std::panic::catch_unwind(|| check(seed, case(Rng::with_seed(seed)))).is_err();
    let failed: Vec<u64> = seeds(usual).filter(has_failed).take(5).collect();
    assert!(failed.is_empty(), "seeds that fail: {failed:?}");
}

#[test]
fn a_pattern_stays_constant_after_a_block_with_two_versions() {
    check(895, on_buffers(Rng::with_seed(895)));
}

#[test]
fn all_tiers_agree_on_random_kernels() {
    for_each_seed(0..40, on_buffers);
}

#[test]
fn all_tiers_agree_on_chosen_pointers_and_other_idioms() {
    for_each_seed(0..24, from_idioms);
}

#[test]
fn all_tiers_agree_at_each_sub_group_size() {
    for_each_seed(100..110, in_sub_groups);
}

#[test]
fn all_tiers_agree_on_images() {
    for_each_seed(0..40, images::case);
}
