//! A quick seeded run of each fuzz target, on damaged copies of good inputs.
//!
//! With `FUZZ_CORPUS` set to a folder, the good inputs are also written there, for `scripts/fuzz` to start from.

#[path = "../../fuzz/src/lib.rs"]
mod targets;

use std::path::Path;

use fastrand::Rng;
use weftcl_frontend::{Binary, BinaryKind, BuildStage, Options, Unit, llvm_text};

use crate::support::tiers;

fn run(
    name: &str,
    target: fn(&[u8]) -> bool,
    seeds: &[Vec<u8>],
    damage: impl Fn(&mut Vec<u8>, &mut Rng),
    rounds: usize,
) {
    if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
        let folder = Path::new(&corpus).join(name);
        std::fs::create_dir_all(&folder).unwrap();
        (0..)
            .zip(seeds)
            .for_each(|(number, seed)| std::fs::write(folder.join(format!("seed-{number}")), seed).unwrap());
    }
    assert!(seeds.iter().all(|seed| target(seed)));
    let mut random = Rng::with_seed(3);
    let is_accepted = |_: &usize| {
        let mut input = seeds[random.usize(..seeds.len())].clone();
        (0..random.u8(1..4)).for_each(|_| damage(&mut input, &mut random));
        target(&input)
    };
    let accepted = (0..rounds).filter(is_accepted).count();
    assert!((rounds / 20..rounds).contains(&accepted), "{accepted} of {rounds} were accepted");
}

fn damage_a_word(bytes: &mut impl AsMut<[u8]>, random: &mut Rng) {
    let words = bytes.as_mut().as_chunks_mut().0;
    let (at, other) = (random.usize(..words.len()), u32::from_le_bytes(words[random.usize(..words.len())]));
    let word = u32::from_le_bytes(words[at]);
    let new = match random.u8(..6) {
        0 => word ^ 1 << random.u8(..32),
        1 => other,
        2 => [0, 1, u32::MAX, 1 << 31][random.usize(..4)],
        // Another opcode with the same operands.
        3 if word >> 16 != 0 => word & !0xffff | random.u32(..404),
        _ => word.wrapping_add_signed(random.i32(-3..4)),
    };
    words[at] = new.to_le_bytes();
}

fn damage_text(text: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=text.len());
    let new = (0..random.u8(..3)).map(|_| *random.choice(b"%-+ #0199.vhlsdfnp*\"'\\=,@DIW\0\xff").unwrap());
    let new: Vec<u8> = new.collect();
    text.splice(at..text.len().min(at + random.usize(..3)), new);
}

/// Puts one of the text's words in the place of another.
fn damage_a_token(text: &mut Vec<u8>, random: &mut Rng) {
    let mut words: Vec<&[u8]> = text.split(|&byte| byte == b' ').collect();
    let [at, other] = [(); 2].map(|()| random.usize(..words.len()));
    words[at] = words[other];
    *text = words.join(&b' ');
}

/// The kernels of the other tests.
fn sources(with_language: bool) -> Vec<String> {
    let folders = ["kernels"].into_iter().chain(with_language.then_some("language"));
    let sources = folders.flat_map(crate::cases::under).map(|(_, case)| case.source);
    sources.chain([include_str!("spirv/sample.cl").into()]).collect()
}

#[test]
fn spirv() {
    let modules =
        Vec::from_iter(sources(false).iter().map(|source| tiers::translate(source, "-cl-std=CL3.0")));
    run("spirv", targets::spirv, &modules, damage_a_word, 6000);
}

#[test]
fn llvm() {
    let options = Options::parse(b"-cl-std=CL3.0", BuildStage::Build).unwrap();
    // Some kernels are meant to fail, or take clang more than one attempt.
    let texts = sources(true).into_iter().filter_map(|source| llvm_text(source.as_bytes(), &options).ok());
    let seeds: Vec<_> = texts.filter(|text| targets::llvm(text)).collect();
    assert!(seeds.len() > 60, "{}", seeds.len());
    run("llvm", targets::llvm, &seeds, damage_a_token, 6000);
}

#[test]
fn binary() {
    let unit = |source| Unit {
        spirv: tiers::translate(source, "").into(),
        specializations: vec![(1, 2)],
        math: weftcl_spirv::MathOptions { fast: true, ..Default::default() },
        uniform_groups: false,
        detailed_errors: false,
    };
    let units =
        ["int f(int); kernel void k(global int *p) { *p = f(*p); }", "int f(int x) { return -x; }"].map(unit);
    let linked = Binary { kind: BinaryKind::Executable, units: units.into() }.encode();
    let unsealed = |binary: &[u8]| binary[..binary.len() - blake3::OUT_LEN].to_vec();
    run(
        "binary",
        targets::binary,
        &[unsealed(&linked), unsealed(include_bytes!("../fixtures/format-1.bin"))],
        damage_a_word,
        10_000,
    );
}

#[test]
fn capture() {
    let file = include_bytes!("../fixtures/format-1.weftcap");
    // Nearly all that is checked is in the description, which comes first.
    let damage = |bytes: &mut Vec<u8>, random: &mut Rng| {
        bytes[random.usize(..800)] = *random.choice(b"0123456789,:\"]x").unwrap()
    };
    let seeds = [file[..file.len() - blake3::OUT_LEN].to_vec()];
    run(
        "capture",
        targets::capture,
        &seeds,
        |bytes, random| if random.bool() { damage(bytes, random) } else { damage_a_word(bytes, random) },
        3000,
    );
}

#[test]
fn debug_info() {
    let sources = [include_str!("../debugger/types.cl"), include_str!("../debugger/walk.cl")];
    let mut modules = sources.map(|source| tiers::translate(source, "-g")).to_vec();
    modules.push(include_bytes!("../debugger/walk.spv").into());
    run("debug_info", targets::debug_info, &modules, damage_a_word, 2000);
}

#[test]
fn options() {
    let seeds = [
        r#"-I"a b" -I 'c d' -D M(x)=#x -DS=\"s\" -DC='\n' -U X"#,
        "-cl-std=CL3.0 -Wno-all -w -cl-mad-enable -g",
    ];
    run("options", targets::options, &seeds.map(Vec::from), damage_text, 50_000);
}

#[test]
fn printf() {
    crate::support::isolate();
    let seeds = ["a %+05d %-9.3f %.2s %v2hhx %#llo %G %v4ha %s %p %.1v16hlf %s %%", "%c %e %10s"];
    run("printf", targets::printf, &seeds.map(Vec::from), damage_text, 20_000);
}
