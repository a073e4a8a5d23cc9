//! Snapshots of what the passes make of small functions. The kernel tests check what those compute.

use super::*;
use crate::analysis::Schedule;
use crate::{
    Arith, Builder, Edge, FunctionId, Module, Op, Terminator, Type, Value, WorkItem, verify_function,
};

impl Callees for Module {
    fn body(&self, id: FunctionId) -> &Function {
        &self.functions[id]
    }

    fn sees_others(&self, id: FunctionId) -> bool {
        sees_others(&self.functions[id], self)
    }
}

/// A function of an address and an `I32`.
fn function(body: impl FnOnce(&mut Builder, Value, Value)) -> Function {
    let mut function = Function::new("f", &[Type::I64, Type::I32], &[]);
    let (entry, [address, number]) = (function.entry(), [function.params()[0], function.params()[1]]);
    body(&mut Builder::new(&mut function, entry), address, number);
    function
}

fn optimized(function: &Function, module: &Module) -> Function {
    let mut function = optimize(function, module, true).unwrap();
    finish(&mut function);
    let function = canonicalize(&compact(&function));
    verify_function(&function, module).unwrap();
    function
}

fn variable(builder: &mut Builder, size: u64) -> Value {
    let slot = builder.function.add_slot(size, 4);
    builder.emit_one(Op::SlotAddress(slot), &[], Type::I64)
}

fn element(builder: &mut Builder, array: Value, index: Value) -> Value {
    let wide = builder.resize(index, Type::I64, true);
    let offset = builder.with_constant(Arith::Mul, wide, 4);
    builder.arith(Arith::Offset, &[array, offset])
}

/// Counts in a variable, as unoptimised code does.
fn repeat(builder: &mut Builder, count: Value, body: impl FnOnce(&mut Builder, Value)) {
    let (counter, zero) = (variable(builder, 4), builder.constant(Type::I32, 0));
    let [test, inside, after] = [(); 3].map(|()| builder.function.add_block(&[]));
    builder.store(counter, zero);
    builder.jump(test, &[]);
    builder.block = test;
    let index = builder.load(counter, Type::I32);
    let goes_on = builder.arith(Arith::SLt, &[index, count]);
    builder.branch(goes_on, Edge::new(inside, &[]), Edge::new(after, &[]));
    builder.block = inside;
    body(builder, index);
    let next = builder.with_constant(Arith::Add, index, 1);
    builder.store(counter, next);
    builder.jump(test, &[]);
    builder.block = after;
}

/// Fills a private array of three with multiples of the number, and stores the element that `pick` names.
fn with_table(pick: impl FnOnce(&mut Builder, Value) -> Value) -> Function {
    function(|builder, out, number| {
        let (table, three) = (variable(builder, 12), builder.constant(Type::I32, 3));
        repeat(builder, three, |builder, index| {
            let (place, multiple) =
                (element(builder, table, index), builder.arith(Arith::Mul, &[number, index]));
            builder.store(place, multiple);
        });
        let index = pick(builder, number);
        let place = element(builder, table, index);
        let picked = builder.load(place, Type::I32);
        builder.store(out, picked);
    })
}

#[test]
fn an_array_with_constant_indices_becomes_values() {
    insta::assert_snapshot!(optimized(
        &with_table(|builder, _| builder.constant(Type::I32, 2)),
        &Module::default()
    ));
}

#[test]
fn an_array_with_an_unknown_index_is_interleaved() {
    insta::assert_snapshot!(optimized(&with_table(|_, number| number), &Module::default()));
}

#[test]
fn invariants_leave_a_loop_and_its_results_pass_through_the_exit() {
    let source = function(|builder, out, number| {
        let sum = variable(builder, 4);
        repeat(builder, number, |builder, index| {
            let (square, old) = (builder.arith(Arith::Mul, &[number, number]), builder.load(sum, Type::I32));
            let term = builder.arith(Arith::Xor, &[square, index]);
            let new = builder.arith(Arith::Add, &[old, term]);
            builder.store(sum, new);
        });
        let total = builder.load(sum, Type::I32);
        builder.store(out, total);
    });
    insta::assert_snapshot!(optimized(&source, &Module::default()));
}

#[test]
fn a_small_branch_in_a_callee_becomes_a_select() {
    let mut callee = Function::new("at_least_seven", &[Type::I32], &[Type::I32]);
    let (entry, number, sides) =
        (callee.entry(), callee.params()[0], [(); 2].map(|()| callee.add_block(&[])));
    let mut builder = Builder::new(&mut callee, entry);
    let (is_small, seven) = (builder.with_constant(Arith::SLt, number, 7), builder.constant(Type::I32, 7));
    builder.branch(is_small, Edge::new(sides[0], &[]), Edge::new(sides[1], &[]));
    for (side, result) in sides.into_iter().zip([seven, number]) {
        callee.blocks[side].terminator = Terminator::Return([result].into_iter().collect());
    }
    let mut module = Module::default();
    let callee = module.functions.push(callee);
    let caller = function(|builder, out, number| {
        let result = builder.emit_one(Op::Call(callee), &[number], Type::I32);
        builder.store(out, result);
    });
    insta::assert_snapshot!(optimized(&caller, &module));
}

#[test]
fn a_cycle_with_two_entries_gets_one_header() {
    let source = function(|builder, out, number| {
        let [first, second, end] = [(); 3].map(|()| builder.function.add_block(&[]));
        let starts_first = builder.with_constant(Arith::Eq, number, 0);
        builder.branch(starts_first, Edge::new(first, &[]), Edge::new(second, &[]));
        builder.block = first;
        builder.store(out, number);
        builder.jump(second, &[]);
        builder.block = second;
        let loaded = builder.load(out, Type::I32);
        let is_done = builder.with_constant(Arith::Eq, loaded, 9);
        builder.branch(is_done, Edge::new(end, &[]), Edge::new(first, &[]));
    });
    let result = optimized(&source, &Module::default());
    assert_eq!(Schedule::new(&result).loops.all.len(), 1);
    insta::assert_snapshot!(result);
}

#[test]
fn regions_recompute_ids_and_keep_loaded_values() {
    let source = function(|builder, out, _| {
        let id = builder.emit_one(Op::WorkItem(WorkItem::LocalId(0)), &[], Type::I64);
        let place = element(builder, out, id);
        let loaded = builder.load(place, Type::I32);
        builder.emit(Op::Barrier, &[], &[]);
        builder.store(place, loaded);
    });
    let regions =
        cut_into_regions(&optimized(&source, &Module::default()), &AnyLaunch, 100).unwrap().functions;
    insta::assert_snapshot!(regions.iter().map(Function::to_string).collect::<String>());
}

/// Folds `outer(inner(x, a), b)` and compares it with the table for a range of `x`.
#[test]
fn identities_keep_the_value() {
    let integer_ops = Arith::ALL.iter().copied().filter(|op| op.accepts(&[Type::I32; 2], Type::I32));
    let constants = [0, 1, 2, 8, 31, 32, 0x8000_0000, 0xffff_ffff];
    let pairs = || integer_ops.clone().flat_map(|op| constants.map(|bits| (op, bits)));
    for steps in pairs().flat_map(|inner| pairs().map(move |outer| [inner, outer])) {
        let mut folded = function(|builder, out, number| {
            let result =
                steps.iter().fold(number, |value, &(op, bits)| builder.with_constant(op, value, bits));
            builder.store(out, result);
        });
        simplify(&mut folded);
        let stored = folded.all_insts().last().unwrap().args[1];
        for x in [0, 5, 0x7fff_ffff, 0x8000_0000, 0xffff_fff9] {
            let expected = steps
                .iter()
                .fold(x, |value, &(op, bits)| op.evaluate(Type::I32, Type::I32, [value, bits, 0]).unwrap());
            assert_eq!(evaluate(&folded, stored, x), expected, "{steps:?} of {x}");
        }
    }
}

fn evaluate(function: &Function, value: Value, parameter: u64) -> u64 {
    let Some((op, args)) = function.as_arith(value) else {
        return function.as_constant(value).unwrap_or(parameter);
    };
    let words = [0, 1, 2].map(|index| args.get(index).map_or(0, |&arg| evaluate(function, arg, parameter)));
    op.evaluate(function.type_of(args[args.len() - 1]), function.type_of(value), words).unwrap()
}
