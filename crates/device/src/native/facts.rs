//! Finds which of the facts that native code may assume hold for a launch.

use cranelift_entity::EntitySet;
use weftcl_builtins::Region;
use weftcl_codegen::{Assumes, Assumptions, Distinct, Fact, WIDEST};
use weftcl_exec::{Argument, Invocation};
use weftcl_ir::analysis::{Origins, SMALL, integer_slice};
use weftcl_ir::{Arith, Function, ImageQuery, Op, ParameterKind, Type, Value};
use weftcl_plan::{Bound, MAX_TILE_ROWS, Plan};

/// Above this many instructions, a kernel takes seconds to compile.
pub const SLOW_TO_COMPILE: usize = 3_000;
/// Above this many instructions, a kernel takes too long to compile for each of its sizes and arguments.
const LARGE_KERNEL: usize = 6_000;

/// A thread goes through all of its copy of an object after each chunk.
const MAX_COMBINED_BYTES: u64 = 256 << 10;

/// The facts that a plan's code could gain from.
pub struct RelevantFacts {
    facts: Vec<Fact>,
    /// The words that point to the application's memory, each with whether the kernel may write there.
    memory: Vec<(usize, bool)>,
}

impl RelevantFacts {
    pub fn new(plan: &Plan) -> RelevantFacts {
        let (written, steering) = (written_words(plan), steering_values(&plan.entry().function));
        let mut facts = vec![
            Fact::Axis,
            Fact::RunsGroups,
            Fact::NoOffset,
            Fact::SmallIds,
            Fact::SmallObjects,
            Fact::PointersAtStart,
            Fact::Distinct,
        ];
        facts.extend([0, 1, 2].map(Fact::Local).into_iter().filter(|_| plan.traits.needs_groups()));
        facts.extend(
            [Fact::EvenRows, Fact::ShortRows, Fact::UnitWidth].into_iter().chain([0, 1, 2].map(Fact::Global)),
        );
        facts.extend(plan.traits.shares_loads.contains(&true).then_some(Fact::WholeTiles));
        facts.extend(plan.combinable_objects().iter().map(|it| Fact::Combinable(it.object)));
        let mut memory = Vec::new();
        for (index, (word, &param)) in plan.words.iter().zip(plan.entry().function.params()).enumerate() {
            match word.kind {
                ParameterKind::Value { element, .. } => {
                    facts.extend(
                        (element.is_integer() && steering.contains(param)).then_some(Fact::Argument(index)),
                    );
                    continue;
                }
                ParameterKind::Sampler => {
                    facts.push(Fact::Sampler(index));
                    continue;
                }
                ParameterKind::Image { .. } => {
                    let queries = [0, 1, 2]
                        .map(ImageQuery::Extent)
                        .into_iter()
                        .chain([ImageQuery::RowPitch, ImageQuery::SlicePitch]);
                    facts.extend(queries.map(|query| Fact::Image(index, query)).chain([Fact::Format(index)]));
                }
                ParameterKind::Pointer(_) | ParameterKind::Struct { .. } => {}
            }
            let uses = [false, true].into_iter().filter(|&is_write| written[index] || !is_write);
            facts.extend(uses.map(|is_write| Fact::Room { object: index, is_write }));
            memory.extend(word.is_shared().then_some((index, written[index])));
        }
        // A program that cuts its range into pieces has an offset in all but the first, and would wait for two compiles.
        if plan.traits.size > SLOW_TO_COMPILE {
            facts.retain(|&fact| fact != Fact::NoOffset);
        }
        if plan.traits.size > LARGE_KERNEL {
            facts.retain(|&fact| fact.level() < Assumes::Values && fact != Fact::EvenRows);
        }
        RelevantFacts { facts, memory }
    }

    /// Returns the values of all relevant facts for a launch.
    pub fn answers(&self, launch: &Invocation, plan: &Plan) -> Assumptions {
        Assumptions(
            self.facts.iter().filter_map(|&fact| Some((fact, self.answer(fact, launch, plan)?))).collect(),
        )
    }

    pub fn hold(&self, assumptions: &Assumptions, launch: &Invocation, plan: &Plan) -> bool {
        assumptions.facts().iter().all(|&(fact, value)| self.answer(fact, launch, plan) == Some(value))
    }

    /// Returns the value of a fact in a launch, or `None` if the launch allows no useful assumption.
    fn answer(&self, fact: Fact, launch: &Invocation, plan: &Plan) -> Option<u64> {
        let grid = launch.grid;
        let (range, holds) = (&grid.range, |truth: bool| truth.then_some(1));
        let argument = |word: usize| &launch.arguments[plan.words[word].parameter];
        let region = |word: usize| argument(word).region().unwrap_or(Region::EMPTY);
        let image = |word: usize| match argument(word) {
            Argument::Image(image) => Some(image).filter(|image| image.pixels.size() <= SMALL),
            _ => None,
        };
        let runs_groups = plan.traits.needs_groups() && (!grid.packs_groups || range.local[0] >= WIDEST);
        match fact {
            Fact::Axis => Some(grid.axis.into()),
            Fact::RunsGroups => Some(runs_groups.into()),
            Fact::Local(d) => range.is_uniform().then_some(range.local[usize::from(d)] as u64),
            Fact::NoOffset => holds(range.offset == [0; 3]),
            Fact::SmallIds => {
                holds((0..3).all(|d| range.offset[d].saturating_add(range.global[d]) as u64 <= SMALL))
            }
            Fact::SmallObjects => holds(self.memory.iter().all(|&(word, _)| region(word).size() <= SMALL)),
            Fact::PointersAtStart => holds(self.memory.iter().all(|&(word, _)| match argument(word) {
                &Argument::Pointer { address, region, .. } => {
                    address == region.start() && argument(word).reachable() == Some(region)
                }
                _ => true,
            })),
            Fact::Distinct => {
                let extent = |word: usize| argument(word).reach().extent(region(word));
                let mut level = Distinct::Always;
                for (written, other) in self.aliasing_pairs() {
                    if extent(written).zip(extent(other)).is_none_or(|(a, b)| a.overlaps(&b)) {
                        holds(!region(written).overlaps(&region(other)))?;
                        level = Distinct::InBounds;
                    }
                }
                Some(level as u64)
            }
            Fact::EvenRows | Fact::WholeTiles | Fact::ShortRows | Fact::UnitWidth if runs_groups => None,
            Fact::WholeTiles => {
                holds([range.global[1], grid.size[1]].iter().all(|it| it.is_multiple_of(MAX_TILE_ROWS)))
            }
            Fact::Combinable(word) => holds(argument(word).reachable().is_some_and(|all| {
                all.size() <= MAX_COMBINED_BYTES && all.start().is_multiple_of(8) && !all.is_watched()
            })),
            Fact::EvenRows => {
                holds([range.global[0], grid.size[0]].iter().all(|row| row.is_multiple_of(WIDEST)))
            }
            Fact::ShortRows => Some(grid.size[0] as u64).filter(|&row| row < WIDEST as u64),
            Fact::UnitWidth => Some(grid.size[0] as u64),
            Fact::Format(word) => {
                image(word).map(|it| u64::from(it.channel_order) << 32 | u64::from(it.channel_type))
            }
            Fact::Image(word, query) => image(word).map(|image| image.answer(query).into()),
            Fact::Global(d) => Some(range.global[usize::from(d)] as u64),
            Fact::Sampler(word) | Fact::Argument(word) => {
                let ty = if let ParameterKind::Value { element, .. } = plan.words[word].kind {
                    element
                } else {
                    Type::I32
                };
                Some(argument(word).bits(ty, plan.words[word].element))
            }
            Fact::Room { object, is_write } => Some(match *argument(object) {
                Argument::Local(size) => size as u64,
                Argument::Bytes(ref bytes) => {
                    if is_write {
                        0
                    } else {
                        bytes.len() as u64
                    }
                }
                Argument::Pointer { address, region, .. } => region.room_after(address, is_write),
                _ => region(object).valid_offsets(1, is_write),
            }),
        }
    }

    /// Pairs each word that the kernel may write through with each other word that points to the application's memory.
    fn aliasing_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let written = self.memory.iter().filter(|(_, is_written)| *is_written);
        let pairs = written.flat_map(|&(word, _)| self.memory.iter().map(move |&(other, _)| (word, other)));
        pairs.filter(|(word, other)| word != other)
    }
}

fn written_words(plan: &Plan) -> Vec<bool> {
    let is_written_image = |kind: &ParameterKind| matches!(kind, ParameterKind::Image { access, .. } if *access != weftcl_ir::ImageAccess::ReadOnly);
    let mut written: Vec<bool> = plan.words.iter().map(|word| is_written_image(&word.kind)).collect();
    for routine in &plan.routines {
        let origins = Origins::new(&routine.function, &routine.schedule.cfg);
        for inst in routine.function.all_insts().filter(|inst| inst.op.writes_memory()) {
            match plan.bound_of(origins.of(inst.args[0]), routine) {
                Bound::Object(object) if object < written.len() => written[object] = true,
                Bound::Unknown => written.fill(true),
                _ => {}
            }
        }
    }
    written
}

/// The values that addresses, branches and divisors are computed from.
fn steering_values(function: &Function) -> EntitySet<Value> {
    use Arith::*;
    let roots = function.all_insts().flat_map(|inst| match inst.op {
        Op::Arith(UDiv | SDiv | URem | SRem) => &inst.args[1..],
        Op::Service(_) => &inst.args[..],
        op if op == Op::Arith(Select) || op.access().is_some() => &inst.args[..1],
        _ => &[],
    });
    integer_slice(function, roots.copied())
}
