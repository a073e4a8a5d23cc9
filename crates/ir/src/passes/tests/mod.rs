//! Runs each `.ir` file of this folder: a line `; passes: NAME...`, a module, a line `---`, and what those passes must
//! make of the module's last function. `UPDATE_EXPECT=1` writes what they do make into the file.

mod identities;

use std::path::Path;

use super::names::*;
use super::*;
use crate::analysis::AnyLaunch;
use crate::{Function, FunctionId, Module, Op, Service, Verify};

impl Callees for Module {
    fn body(&self, id: FunctionId) -> &Function {
        &self.functions[id]
    }

    fn polls_memory(&self, id: FunctionId) -> bool {
        polls_memory(&self.functions[id], self)
    }
}

fn run_pass(pass: Pass, function: &mut Function, module: &Module) {
    let all_checks = Instrumentation { memory: true, races: true, uninit: true, portability: true };
    match pass {
        REDUCIBLE => reducible::run(function),
        PROMOTE => _ = promote::run(function),
        SIMPLIFY => PassManager::new(&[ALGEBRA.name.into()]).simplify(function),
        ALGEBRA => PassManager::default().simplify(function),
        INLINE => _ = inline::run(function, module, true).unwrap(),
        INLINE_BARRIERS => _ = inline::only_suspending(function, module).unwrap(),
        UNROLL => _ = unroll::run(function, UnrollLimits::USUAL, &mut { unroll::FUNCTION_BUDGET }),
        BOOL_PARAMS => _ = bool_params::run(function),
        IF_CONVERT => _ = if_convert::run(function),
        YIELD_POINTS => yield_points::run(function, module),
        REGROUP => yield_points::regroup(function, |op| matches!(op, Op::Service(Service::SubGroup(_)))),
        SINGLE_ITEM => single_item::run(function, module),
        POINTER_OFFSETS => _ = pointer_offsets::run(function),
        INTERLEAVE => _ = interleave::run(function),
        VALUE_RANGES => value_ranges::run(function, &AnyLaunch),
        CAS_UPDATES => _ = cas_updates::run(function),
        SPLIT_POINTERS => _ = split_pointers::run(function),
        LOOP_ARRAYS => _ = loop_arrays::run(function),
        MERGE_ARMS => _ = merge_arms::run(function),
        UNSWITCH => _ = unswitch::run(function, usize::MAX),
        HOIST => hoist::run(function),
        INSTRUMENT => instrument::run(function, all_checks, true),
        STORE_FORWARDING => store_forwarding::run(function, &AnyLaunch),
        SCALAR_PROMOTION => _ = scalar_promotion::run(function, &AnyLaunch),
        COALESCE => coalesce::run(function, &AnyLaunch),
        UNROLL_LOADS => _ = unroll_loads::run(function, &AnyLaunch, |_, _| true),
        WIDEN_ACCESSES => widen_accesses::run(function),
        _ => panic!("add {} to this list", pass.name),
    }
}

/// Runs one file, and returns the passes that it tests.
fn check(file: &Path) -> Vec<Pass> {
    let text = std::fs::read_to_string(file).unwrap();
    let (before, expected) = text.split_once("---\n").unwrap();
    let names = before.lines().find_map(|line| line.strip_prefix("; passes:")).unwrap().split_whitespace();
    let passes = Vec::from_iter(names.map(|name| *ALL.iter().find(|pass| pass.name == name).unwrap()));
    let module: Module = before.parse().unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let mut function = module.functions.values().last().unwrap().clone();
    function.verify().unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    for &pass in &passes {
        PassManager::default().run(pass, &mut function, |function| run_pass(pass, function, &module));
    }
    let actual = function.to_string();
    if std::env::var_os("UPDATE_EXPECT").is_some() {
        std::fs::write(file, format!("{before}---\n{actual}")).unwrap();
    } else {
        assert!(actual == expected, "{} gives\n{actual}", file.display());
    }
    passes
}

#[test]
fn each_pass_has_a_file_and_gives_what_that_expects() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/passes/tests");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "ir"));
    let tested = Vec::from_iter(files.flat_map(|file| check(&file)));
    assert_eq!(ALL.iter().find(|pass| !tested.contains(pass)), None, "this pass has no test");
}

#[test]
fn phases_recompute_ids_and_keep_loaded_values() {
    let source = "function f {
        b0(v0: i64):
            v1: i64 = LocalId(0)
            v2: i64 = Offset v0, v1
            v3: i8 = Load v2
            Barrier
            Store v2, v3
            return
        }";
    let module: Module = source.parse().unwrap();
    let phases =
        cut_into_phases(module.functions.values().next().unwrap(), &AnyLaunch, 100, &PassManager::default())
            .unwrap()
            .functions;
    let ops =
        |phase: &Function| Vec::from_iter(phase.all_insts().map(|inst| crate::Dialect::mnemonic(inst.op)));
    assert_eq!(ops(&phases[0]), ["LocalId(0)", "Offset", "Load", "Phase(Keep(0))", "Phase(Suspend(1))"]);
    assert_eq!(ops(&phases[1]), ["Phase(Restore(0))", "LocalId(0)", "Offset", "Store"]);
}

#[test]
fn only_an_optional_pass_can_be_turned_off() {
    let disabled = [HOIST.name.into(), REDUCIBLE.name.into()];
    let runs = |pass| PassManager::new(&disabled).run(pass, &mut Function::new("f", &[], &[]), |_| true);
    assert_eq!([HOIST, REDUCIBLE, UNROLL].map(runs), [false, true, true]);
}
