//! What a kernel's launches have in common. Code is made for a list of such facts, and runs only where all hold.

use cranelift_entity::EntitySet;

use super::WIDEST;
use crate::device::plan::{Bound, Plan};
use crate::device::{Argument, Launch, Region};
use crate::ir::analysis::{Origins, SMALL};
use crate::ir::{Arith, Definition, Function, ImageQuery, Op, ParameterKind, Type, Value};

/// Above this many instructions, a kernel takes too long to compile for each of its sizes and arguments.
const LARGE_KERNEL: usize = 6_000;

/// In rising order of how much is taken for granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assumes {
    /// Only how the grid is laid out.
    Layout,
    /// Also what seldom changes, such as the local size.
    Structure,
    /// Also the sizes of the range and the buffers, and the integers that steer the kernel.
    Values,
}

/// Dimensions are the grid's, and a number is an index into the plan's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    Axis,
    /// The code runs one work-group at a time, and not any box of work-items.
    RunsGroups,
    /// The size of every group.
    Local(u8),
    NoOffset,
    SmallIds,
    SmallObjects,
    /// No memory that is written is also reached through another argument. The value is a [`Distinct`].
    Distinct,
    /// Every row of a unit starts and ends on a multiple of the widest batch.
    EvenRows,
    /// The length of a unit's rows, if they are shorter than that.
    ShortRows,
    /// The channel order above the channel type.
    Format(usize),
    Sampler(usize),
    Global(u8),
    UnitWidth,
    Argument(usize),
    Room {
        object: usize,
        is_write: bool,
    },
    Image(usize, ImageQuery),
}

/// Which accesses through different arguments are sure to touch different bytes.
#[derive(Clone, Copy)]
pub enum Distinct {
    Always = 1,
    /// Only those inside their own objects, since a pointer may [reach](crate::device::Reach) another's.
    InBounds,
}

/// The facts that a plan's code could gain from.
pub struct Questions {
    facts: Vec<Fact>,
    /// The words that point to the application's memory, each with whether the kernel may write there.
    memory: Vec<(usize, bool)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assumptions(pub(super) Vec<(Fact, u64)>);

impl Fact {
    pub fn level(self) -> Assumes {
        use Fact::*;
        match self {
            Axis | RunsGroups => Assumes::Layout,
            Global(_) | UnitWidth | Argument(_) | Room { .. } | Image(..) => Assumes::Values,
            _ => Assumes::Structure,
        }
    }

    /// Nothing where the launch offers nothing to build on.
    fn of(self, launch: &Launch, questions: &Questions) -> Option<u64> {
        let (plan, grid) = (&launch.prepared().plan, &launch.grid);
        let (range, holds) = (&grid.range, |truth: bool| truth.then_some(1));
        let argument = |word: usize| &launch.arguments()[plan.words[word].parameter];
        let region = |word: usize| argument(word).region().unwrap_or(Region::EMPTY);
        let image = |word: usize| match argument(word) {
            Argument::Image(image) => Some(image).filter(|image| image.pixels.size() <= SMALL),
            _ => None,
        };
        let runs_groups = plan.traits.needs_groups() && (!grid.packs_groups || range.local[0] >= WIDEST);
        match self {
            Fact::Axis => Some(grid.axis.into()),
            Fact::RunsGroups => Some(runs_groups.into()),
            Fact::Local(d) => range.is_uniform().then_some(range.local[usize::from(d)] as u64),
            Fact::NoOffset => holds(range.offset == [0; 3]),
            Fact::SmallIds => {
                holds((0..3).all(|d| range.offset[d].saturating_add(range.global[d]) as u64 <= SMALL))
            }
            Fact::SmallObjects => {
                holds(questions.memory.iter().all(|&(word, _)| region(word).size() <= SMALL))
            }
            Fact::Distinct => {
                let extent = |word: usize| argument(word).reach().extent(region(word));
                let mut level = Distinct::Always;
                for (written, other) in questions.aliasing_pairs() {
                    if extent(written).zip(extent(other)).is_none_or(|(a, b)| a.overlaps(&b)) {
                        holds(!region(written).overlaps(&region(other)))?;
                        level = Distinct::InBounds;
                    }
                }
                Some(level as u64)
            }
            Fact::EvenRows | Fact::ShortRows | Fact::UnitWidth if runs_groups => None,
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
}

impl Questions {
    pub fn new(plan: &Plan) -> Questions {
        let (written, steering) = (written_words(plan), steering_values(&plan.entry().function));
        let mut facts = vec![
            Fact::Axis,
            Fact::RunsGroups,
            Fact::NoOffset,
            Fact::SmallIds,
            Fact::SmallObjects,
            Fact::Distinct,
        ];
        facts.extend([0, 1, 2].map(Fact::Local).into_iter().filter(|_| plan.traits.needs_groups()));
        facts.extend(
            [Fact::EvenRows, Fact::ShortRows, Fact::UnitWidth].into_iter().chain([0, 1, 2].map(Fact::Global)),
        );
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
        if plan.traits.size > LARGE_KERNEL {
            facts.retain(|&fact| fact.level() < Assumes::Values && fact != Fact::EvenRows);
        }
        Questions { facts, memory }
    }

    /// Each word through which the kernel may write, with each other one that points to the application's memory.
    fn aliasing_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let written = self.memory.iter().filter(|(_, is_written)| *is_written);
        let pairs = written.flat_map(|&(word, _)| self.memory.iter().map(move |&(other, _)| (word, other)));
        pairs.filter(|(word, other)| word != other)
    }
}

fn written_words(plan: &Plan) -> Vec<bool> {
    let is_written_image = |kind: &ParameterKind| matches!(kind, ParameterKind::Image { access, .. } if *access != crate::ir::ImageAccess::ReadOnly);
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
    let mut passed = cranelift_entity::SecondaryMap::<Value, Vec<Value>>::new();
    let (mut pending, mut steering) = (Vec::<Value>::new(), EntitySet::new());
    for (block, data) in &function.blocks {
        pending.extend(data.terminator.operands());
        for edge in data.terminator.edges() {
            function.blocks[edge.target]
                .params
                .iter()
                .zip(&edge.args)
                .for_each(|(&param, &arg)| passed[param].push(arg));
        }
        for inst in function.insts_of(block) {
            pending.extend(match inst.op {
                Op::Arith(UDiv | SDiv | URem | SRem) => &inst.args[1..],
                Op::Arith(Select) | Op::LoadElement(_) | Op::StoreElement(_) => &inst.args[..1],
                Op::Service(_) => &inst.args[..],
                op if op.accesses_memory() => &inst.args[..1],
                _ => &[],
            });
        }
    }
    while let Some(value) = pending.pop() {
        match function.values[value].definition {
            _ if function.type_of(value).is_float() || !steering.insert(value) => {}
            Definition::Result(inst) => pending.extend(&function.insts[inst].args),
            _ => pending.extend(&passed[value]),
        }
    }
    steering
}

impl Assumptions {
    /// All that there is to know of a launch.
    pub fn of(launch: &Launch) -> Assumptions {
        let questions = launch.prepared().questions();
        Assumptions(
            questions.facts.iter().filter_map(|&fact| Some((fact, fact.of(launch, questions)?))).collect(),
        )
    }

    pub fn hold_for(&self, launch: &Launch) -> bool {
        let questions = launch.prepared().questions();
        self.0.iter().all(|&(fact, value)| fact.of(launch, questions) == Some(value))
    }

    pub fn get(&self, wanted: Fact) -> Option<u64> {
        self.0.iter().find(|(fact, _)| *fact == wanted).map(|&(_, value)| value)
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.get(fact).is_some_and(|value| value != 0)
    }

    pub fn facts(&self) -> &[(Fact, u64)] {
        &self.0
    }

    pub fn keeping(&self, is_kept: impl Fn(Fact) -> bool) -> Assumptions {
        Assumptions(self.0.iter().copied().filter(|&(fact, _)| is_kept(fact)).collect())
    }

    pub fn up_to(&self, level: Assumes) -> Assumptions {
        self.keeping(|fact| fact.level() <= level)
    }

    pub fn level(&self) -> Assumes {
        self.0.iter().map(|(fact, _)| fact.level()).max().unwrap_or(Assumes::Layout)
    }
}
