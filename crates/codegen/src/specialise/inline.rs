//! Expands inline what the interpreter does in routines: image accesses, math functions and yield points.

use cranelift_entity::SecondaryMap;
use weftcl_builtins::{InlineImage, Sampler, math_formula};
use weftcl_ir::passes::Renaming;
use weftcl_ir::{
    Arith, Builder, Function, InstData, Op, ParameterKind, Service, Terminator, Type, Value, Values, passes,
};

use super::given::Specialisation;
use crate::assumptions::Fact;

/// The instructions that inlined math formulas, or inlined image accesses, may add to one function.
const BUDGET: usize = 6_000;
/// A loop yields once in this many iterations. It must be a power of two.
const YIELD_INTERVAL: u64 = 32;

/// Replaces instructions while the budget lasts. It is best spent on the deepest loops, so those come first.
fn rewrite(function: &mut Function, mut write: impl FnMut(&mut Builder, &InstData) -> Option<Values>) {
    passes::canonicalize_loops(function);
    let (schedule, limit) = (function.schedule(), function.insts.len() + BUDGET);
    let mut blocks = schedule.order.clone();
    blocks.sort_by_key(|&block| std::cmp::Reverse(schedule.loops.depth(block)));
    passes::replace_insts(function, &blocks, |builder, inst| {
        (builder.function.insts.len() < limit).then(|| write(builder, inst)).flatten()
    });
}

/// Emits the original instruction, and marks the current block as rare.
fn emit_slow_path(builder: &mut Builder, inst: &InstData) -> Values {
    builder.mark_rare();
    builder.emit(inst.op, &inst.args, &builder.function.types_of(&inst.results))
}

pub fn math(function: &mut Function, given: &Specialisation) {
    // Without fused multiply-add, the routines do not use the formulas either.
    if !given.target.isa.has_fma_and_halves() {
        return;
    }
    rewrite(function, |builder, inst| {
        let Op::Math(math) = inst.op else { return None };
        let formula = math_formula(math, &builder.function.types_of(&inst.args))?;
        let mut renaming = Renaming::default();
        renaming.copy(Some(&formula), builder.function, &[formula.entry()]);
        let copy = renaming.blocks[&formula.entry()];
        builder.jump(copy, &inst.args);
        builder.block = copy;
        let Terminator::Return(results) = builder.function.blocks[copy].terminator.clone() else {
            return None;
        };
        Some(builder.either(results[1], |builder, holds| {
            if holds { results[..1].into() } else { emit_slow_path(builder, inst) }
        }))
    });
}

fn word_of(kernel: &Function, image: Value) -> Option<usize> {
    kernel.params().iter().position(|&param| param == image)
}

pub fn images(kernel: &mut Function, given: &Specialisation) {
    rewrite(kernel, |builder, inst| {
        let Op::Service(service @ (Service::ReadImage | Service::WriteImage)) = inst.op else { return None };
        let word = word_of(builder.function, inst.args[0])?;
        let ParameterKind::Image { shape, .. } = given.plan.words[word].kind else { return None };
        let format = given.assumptions.get(Fact::Format(word))?;
        let image = InlineImage::new(word as u32, shape, (format >> 32) as u32, format as u32)?;
        let (place, out_of_bounds) = (
            |first: usize| [0, 1, 2].map(|axis| inst.args[first + axis]),
            |builder: &mut Builder| emit_slow_path(builder, inst),
        );
        if service == Service::WriteImage {
            image.write(builder, place(1), &inst.args[4..], out_of_bounds);
            return Some(Values::new());
        }
        let (sampler, ty) =
            (Sampler(builder.function.as_constant(inst.args[1])? as u32), builder.type_of(inst.results[0]));
        Some(image.read(builder, sampler, place(2), ty, out_of_bounds))
    });
    let mut answers = SecondaryMap::new();
    for block in kernel.cfg().order.iter().copied() {
        for inst in kernel.blocks[block].insts.clone() {
            let InstData { op: Op::Service(Service::ImageQuery(query)), args, results, .. } =
                kernel.insts[inst].clone()
            else {
                continue;
            };
            let known =
                word_of(kernel, args[0]).and_then(|word| given.assumptions.get(Fact::Image(word, query)));
            answers[results[0]] = known.map(|bits| kernel.constant(Type::I32, bits));
        }
    }
    kernel.replace_uses(&answers);
}

/// Gives each loop with a yield point a counter, so that it yields only every `YIELD_INTERVAL` iterations.
pub fn count_yields(kernel: &mut Function) {
    passes::canonicalize_loops(kernel);
    let schedule = kernel.schedule();
    let mut counters = SecondaryMap::new();
    for (id, data) in &schedule.loops.all {
        let own = data.blocks.iter().filter(|&&block| schedule.loops.innermost(block) == Some(id));
        if own.flat_map(|&block| kernel.insts_of(block)).any(|inst| inst.op == Op::Yield) {
            let (iterations, zero) =
                (kernel.add_param(data.header, Type::I32), kernel.constant(Type::I32, 0));
            let next = Builder::new(kernel, schedule.latch(id)).with_constant(Arith::Add, iterations, 1);
            for (from, arg) in [(schedule.preheader(id), zero), (schedule.latch(id), next)] {
                kernel.blocks[from].terminator.edges_mut()[0].args.push(arg);
            }
            counters[id] = Some(iterations);
        }
    }
    for &block in &schedule.order {
        let iterations = schedule.loops.innermost(block).and_then(|id| counters[id]);
        let (terminator, mut builder) =
            (std::mem::take(&mut kernel.blocks[block].terminator), Builder::new(kernel, block));
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            let data = builder.function.insts[inst].clone();
            match iterations {
                _ if data.op != Op::Yield => builder.function.blocks[builder.block].insts.push(inst),
                None => {}
                Some(iterations) => {
                    let phase = builder.with_constant(Arith::And, iterations, YIELD_INTERVAL - 1);
                    let goes_on = builder.with_constant(Arith::Ne, phase, YIELD_INTERVAL - 1);
                    builder.either(goes_on, |builder, goes_on| {
                        if goes_on { Values::new() } else { emit_slow_path(builder, &data) }
                    });
                }
            }
        }
        builder.terminate(terminator);
    }
}
