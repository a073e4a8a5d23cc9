//! Chooses the batch width, by vectorising the kernel at each width and asking the cost model.

use cranelift_entity::{EntitySet, SecondaryMap};
use weftcl_ir::analysis::{LoopId, MemoryFacts};
use weftcl_ir::passes::PassManager;
use weftcl_ir::{Block, InstData, Op, Service};

use super::cost::Model;
use super::specialise::{Body, PhasedKernel, RoutineFacts, Specialisation, Specialised};
use super::uniformity::{Divergence, Uniformity, UniformityAnalysis};
use super::vector::VectorModule;
use super::vectorise::{SerialLoops, VectoriserInput, frequencies, vectorise};
use super::{WIDEST, passes};
use crate::CodegenError;

/// The compile-time limit on a wide batch, in instructions times registers per value.
const COMPILE_BUDGET: usize = 40_000;
/// The most instructions of a loop that is compiled both for the batch and for single lanes.
const DUAL_LOOP_BUDGET: usize = 400;
/// What a call of a phase costs for each batch, beside its own code.
const BATCH_CYCLES: f32 = 1.5;
/// What the driver spends on each call of a phase after a barrier.
const PHASE_CYCLES: f32 = 20.0;
/// The factor by which an estimate may be off.
const MODEL_ERROR: f32 = 3.0;
/// That factor is smaller between one lane and a batch with serial loops, since both run those loops as scalar code.
const SERIAL_MODEL_ERROR: f32 = 1.25;
/// Code with this many machine instructions must seem twice as fast as small code. It overflows the CPU's caches for
/// instructions, and clang takes seconds over it.
const BULKY_CODE: f32 = 60_000.0;

/// The estimated cost of the kernel at one width.
struct Estimate {
    width: usize,
    keeps_barriers: bool,
    serial_loops: Vec<SerialLoops>,
    cycles_per_item: f32,
    machine_instructions: f32,
}

impl Estimate {
    /// Narrower code is smaller, so wider code must be worth it.
    fn score(&self) -> f32 {
        let bulk = (self.machine_instructions / BULKY_CODE).min(1.0);
        self.cycles_per_item * (1.0 + 0.015 * self.width.ilog2() as f32 + bulk)
    }

    fn may_beat(&self, best: &Estimate) -> bool {
        let is_serial = self.serial_loops.iter().flat_map(|it| it.values()).any(|&lanes| lanes == self.width);
        self.score()
            < best.score() * if best.width == 1 && is_serial { SERIAL_MODEL_ERROR } else { MODEL_ERROR }
    }
}

/// What the cost model says of one batch.
#[derive(Clone)]
struct BatchProfile {
    cycles: f32,
    machine_instructions: f32,
    bodies: Vec<BodyProfile>,
}

/// The cycles and the frequency of each block of a body.
type BodyProfile = (SecondaryMap<Block, f32>, SecondaryMap<Block, f32>);

/// Also returns other widths that are worth timing.
pub fn best_module(
    given: &Specialisation,
    specialised: &Specialised,
    manager: &PassManager,
) -> Result<(VectorModule, Vec<usize>), CodegenError> {
    let (traits, target) = (&given.plan.traits, &given.target);
    let per_register = target.vector_bytes as usize / 4;
    let in_step = traits.lockstep_lanes();
    let suits_sub_groups =
        |width: usize| !traits.uses_sub_groups || width == in_step || width > in_step && !traits.yields;
    let is_possible = |&width: &usize| match given.form.width {
        Some(wanted) if suits_sub_groups(wanted) => width == wanted,
        _ if traits.uses_sub_groups => suits_sub_groups(width),
        _ => {
            given.row_length().is_none_or(|row| width < 2 * row as usize)
                && (width <= per_register || specialised.size() * width / per_register <= COMPILE_BUDGET)
        }
    };
    let widths: Vec<usize> =
        (0..=WIDEST.max(in_step).ilog2()).map(|doublings| 1 << doublings).filter(is_possible).collect();
    // Barriers cost nothing in a batch that holds the whole group.
    let holds_group = |&width: &usize| {
        traits.has_barrier
            && !traits.yields
            && given.group_extent().is_some_and(|extent| extent[0] <= width as u64 && extent[1..] == [1, 1])
    };
    let (mut phased_kernels, mut estimates) = ([None, None], Vec::<Estimate>::new());
    for keeps_barriers in [true, false] {
        let is_open = |width: &usize| {
            (!keeps_barriers || holds_group(width))
                && estimates.iter().all(|estimate| estimate.width != *width)
        };
        let open: Vec<usize> = widths.iter().copied().filter(is_open).collect();
        if !open.is_empty() {
            let phased = widen_accesses(given, specialised.phased(given, keeps_barriers, manager)?, manager);
            estimates.extend(with_facts(given, &phased, |facts| {
                try_widths(given, &phased, facts, &open, keeps_barriers, &manager.without_dumps())
            }));
            phased_kernels[usize::from(keeps_barriers)] = Some(phased);
        }
    }
    manager.dump(
        "costs",
        estimates
            .iter()
            .map(|estimate| format!("{} lanes: {:.2} cycles\n", estimate.width, estimate.cycles_per_item)),
    );
    estimates.sort_by(|a, b| a.score().total_cmp(&b.score()));
    let (best, others) = estimates.split_first().ok_or(CodegenError::NoWidth)?;
    // Scalar code differs most from the rest, so the model is least sure of it.
    let others = (0..).zip(others).filter(|&(rank, it)| (rank < 2 || it.width == 1) && it.may_beat(best));
    let others = others.map(|(_, estimate)| estimate.width).collect();
    let phased =
        phased_kernels[usize::from(best.keeps_barriers)].as_ref().expect("an estimate was made of it");
    manager.dump("phases", phased.bodies.iter().map(|body| &body.function));
    with_facts(given, phased, |facts| {
        let uniformities = UniformityAnalysis::find(given, phased, facts, best.width);
        let mut module = vectorise(
            VectoriserInput { given, phased, facts, uniformities: &uniformities },
            &best.serial_loops,
        );
        passes::prepare(&mut module, target, manager);
        Ok((module, others))
    })
}

fn with_facts<T>(given: &Specialisation, phased: &PhasedKernel, work: impl FnOnce(&[MemoryFacts]) -> T) -> T {
    let views: Vec<RoutineFacts> =
        phased.bodies.iter().map(|body| given.view(body.routine, &phased.cells)).collect();
    let facts = phased
        .bodies
        .iter()
        .zip(&views)
        .map(|(body, view)| MemoryFacts::new(&body.function, &body.schedule, view));
    work(&facts.collect::<Vec<_>>())
}

/// Unrolls by four any loop whose lanes load from different rows, so that each gather becomes one vector load per
/// lane. Where all lanes load from the same row, the loop then makes fewer bounds checks.
fn widen_accesses<'a>(
    given: &'a Specialisation,
    mut phased: PhasedKernel<'a>,
    manager: &PassManager,
) -> PhasedKernel<'a> {
    let uniformities = with_facts(given, &phased, |facts| UniformityAnalysis::find(given, &phased, facts, 8));
    for (body, own) in phased.bodies.iter_mut().zip(&uniformities.bodies) {
        let mut function = body.function.clone();
        let is_wanted = |id, load: &InstData| {
            let is_apart = |pattern| uniformities.patterns.lanes(pattern)[1].unsigned_abs() >= 16;
            let uniformity = own.of(&body.function, load.args[0]);
            !own.divergent.contains(id)
                && (uniformity == Uniformity::Varying
                    || uniformity.is_uniform()
                    || uniformity.pattern().is_some_and(is_apart))
        };
        manager.widen(&mut function, &given.view(body.routine, &phased.cells), is_wanted);
        *body = Body::new(&function, body.routine);
    }
    phased
}

fn try_widths(
    given: &Specialisation,
    phased: &PhasedKernel,
    facts: &[MemoryFacts],
    widths: &[usize],
    keeps_barriers: bool,
    manager: &PassManager,
) -> Vec<Estimate> {
    let measure = |width: usize| {
        let uniformities = UniformityAnalysis::find(given, phased, facts, width);
        let is_sound = !keeps_barriers || uniformities.divergence <= Divergence::Ended;
        is_sound
            .then(|| profile(VectoriserInput { given, phased, facts, uniformities: &uniformities }, manager))
    };
    let alone = std::cell::LazyCell::new(|| measure(1).expect("one lane never parts"));
    let estimate = |&width: &usize| {
        let BatchProfile { mut cycles, machine_instructions, bodies: own } =
            if width == 1 { alone.clone() } else { measure(width)? };
        let mut serial_loops = vec![SerialLoops::new(); phased.bodies.len()];
        for (index, body) in
            phased.bodies.iter().enumerate().filter(|_| width > 1 && !given.plan.traits.uses_sub_groups)
        {
            let saved = choose_serial_loops(
                body,
                width,
                [&alone.bodies[index], &own[index]],
                &mut serial_loops[index],
            );
            cycles -= index.checked_sub(phased.first_phase()).map_or(0.0, |at| saved * phased.run_counts[at]);
        }
        let filled =
            given.row_length().map_or(width as f32, |row| row as f32 / row.div_ceil(width as u64) as f32);
        Some(Estimate {
            width,
            keeps_barriers,
            serial_loops,
            cycles_per_item: cycles / filled / given.rows as f32,
            machine_instructions,
        })
    };
    widths.iter().filter_map(estimate).collect()
}

fn profile(input: VectoriserInput, manager: &PassManager) -> BatchProfile {
    let VectoriserInput { given, phased, facts, uniformities } = input;
    let (target, mut module) = (&given.target, vectorise(input, &[]));
    passes::prepare(&mut module, target, manager);
    let (mut totals, mut bodies, mut machine_instructions) = (Vec::new(), Vec::new(), 0.0);
    for (index, function) in module.functions.iter().enumerate() {
        let model = Model::new(target, module.layout.width, &totals);
        let (cycles, mut by_source) = (model.function(function), SecondaryMap::<Block, f32>::new());
        machine_instructions += model.machine_instructions(&function.code);
        for (block, &cycles) in cycles.iter() {
            function.weights[block].source.inspect(|&source| by_source[source] += cycles);
        }
        totals.push(cycles.values().sum::<f32>() + BATCH_CYCLES);
        bodies.push((
            by_source,
            frequencies(
                &phased.bodies[index],
                &facts[index],
                &uniformities.bodies[index],
                uniformities.patterns.width,
            ),
        ));
    }
    let phases = totals[phased.first_phase()..].iter().zip(&phased.run_counts);
    let switch = if phased.waits.is_empty() { 0.0 } else { PHASE_CYCLES / module.layout.batches as f32 };
    let cycles = phases.map(|(cycles, run_count)| (cycles + switch) * run_count).sum();
    BatchProfile { cycles, machine_instructions, bodies }
}

/// Picks the loops that are cheaper to run one lane at a time, from a body's profiles at width one and at `width`.
/// Returns the cycles saved.
fn choose_serial_loops(
    body: &Body,
    width: usize,
    profiles: [&BodyProfile; 2],
    chosen: &mut SerialLoops,
) -> f32 {
    let Body { function, schedule, .. } = body;
    let (mut saved, mut settled) = (0.0, EntitySet::<LoopId>::new());
    for (id, data) in schedule.loops.all.iter().rev() {
        let insts = || data.blocks.iter().flat_map(|&block| function.insts_of(block));
        let needs_batch = |op| {
            matches!(op, Op::Call(_) | Op::Barrier | Op::Fence)
                || matches!(op, Op::Service(it) if !matches!(it, Service::ImageQuery(_)))
        };
        if data.parent.is_some_and(|parent| settled.contains(parent)) {
            settled.insert(id);
        }
        if settled.contains(id) || schedule.exit(id).is_none() || insts().any(|inst| needs_batch(inst.op)) {
            continue;
        }
        let entries = profiles.map(|(_, frequencies)| frequencies[schedule.preheader(id)].max(1e-9));
        let [alone, together] = [0, 1]
            .map(|at| data.blocks.iter().map(|&block| profiles[at].0[block]).sum::<f32>() / entries[at]);
        // A lane reads its expected value before earlier lanes swap, so its first compare-and-swap often fails.
        let alone = alone * if body.is_cas_loop(id) { 2.0 } else { 1.0 };
        let alone = alone + 6.0 + 2.0 * function.blocks[data.header].params.len() as f32;
        let (expected, even) =
            (width as f32 * (entries[0] / entries[1]).min(1.0), (together / alone) as usize);
        let is_conditional = entries[0]
            < profiles[0].1[data.parent.map_or(function.entry(), |it| schedule.loops.all[it].header)] * 0.99;
        if even >= width {
            (chosen[id], saved) = (width, saved + (together - alone * expected) * entries[1]);
        } else if is_conditional && even >= 2 && insts().count() <= DUAL_LOOP_BUDGET {
            (chosen[id], saved) = (even, saved + (together - alone * expected).max(0.0) * entries[1]);
        }
        if chosen[id] > 0 {
            settled.insert(id);
        }
    }
    saved
}
