//! Derives from the assumptions the order of a unit's work-items, and bounds on ids and objects.

use weftcl_ir::ParameterKind;
use weftcl_ir::analysis::{AxisBounds, Interval, Launches, Origin, SMALL};
use weftcl_ir::{AddressSpace, Op, PhaseOp, Type, WorkItem};
use weftcl_plan::{Bound, Combinable, MAX_GROUP_SIZE, Plan, Routine, Word};

use super::tile::RowSpacing;
use crate::assumptions::{Assumptions, Distinct, Fact};
use crate::{CodegenInput, Form, ItemOrder, MOST_LANES, Target, WIDEST};

pub struct Specialisation<'a> {
    pub target: Target,
    pub form: Form,
    pub plan: &'a Plan,
    pub assumptions: &'a Assumptions,
    pub item_order: ItemOrder,
    pub local: Option<[u64; 3]>,
    /// The rows that each work-item does, once the kernel has been tiled.
    pub rows: usize,
}

impl<'a> Specialisation<'a> {
    pub fn new(CodegenInput { plan, assumptions, target, form, .. }: CodegenInput<'a>) -> Specialisation<'a> {
        let [across, down, deep] = [0, 1, 2].map(|d| assumptions.get(Fact::Local(d)));
        let local = across.zip(down).zip(deep).map(|((across, down), deep)| [across, down, deep]);
        let is_awkward = |[across, down, deep]: [u64; 3]| {
            let is_short = across < 8 || across.is_power_of_two() && across < WIDEST as u64;
            down * deep > 1 && (is_short || !across.is_multiple_of(plan.traits.lockstep_lanes() as u64))
        };
        let item_order = match local.map_or(plan.traits.uses_sub_groups, is_awkward) {
            _ if !assumptions.has(Fact::RunsGroups) => ItemOrder::Range,
            true => ItemOrder::Linear,
            false => ItemOrder::Rows,
        };
        Specialisation { target, form, plan, assumptions, item_order, local, rows: 1 }
    }

    /// How many positions there are along each dimension, in a work-group of a known size.
    pub fn group_extent(&self) -> Option<[u64; 3]> {
        match self.item_order {
            ItemOrder::Range => None,
            ItemOrder::Rows => self.local.map(|[across, down, deep]| [across, down / self.rows as u64, deep]),
            ItemOrder::Linear => {
                self.local.map(|local| [local.iter().product::<u64>() / self.rows as u64, 1, 1])
            }
        }
    }

    /// Where the rows of a tile lie, if every unit has whole tiles. In a work-group they are spread evenly.
    pub fn row_spacing(&self, rows: usize) -> Option<RowSpacing> {
        let down = self.local.filter(|local| local[2] == 1).map(|local| local[1]);
        let apart = down.filter(|down| down.is_multiple_of(rows as u64)).map(|down| down / rows as u64);
        let (dimension, stride) = match self.item_order {
            ItemOrder::Range => (1, self.assumptions.has(Fact::WholeTiles).then_some(1)?),
            ItemOrder::Rows => (1, apart?),
            ItemOrder::Linear => (0, apart? * self.local?[0]),
        };
        Some(RowSpacing { rows, dimension, stride })
    }

    /// The length of the rows that lanes run along, where it is known and may leave lanes idle.
    pub fn row_length(&self) -> Option<u64> {
        let fact = |fact| self.assumptions.get(fact);
        let whole_row = fact(Fact::UnitWidth).filter(|&width| Some(width) == fact(Fact::Global(0)));
        self.group_extent().map(|extent| extent[0]).or(fact(Fact::ShortRows)).or(whole_row)
    }

    /// A power of two that divides the first position of every row.
    pub fn row_alignment(&self) -> u64 {
        let fact = |fact| self.assumptions.get(fact);
        match fact(Fact::UnitWidth) {
            _ if self.item_order != ItemOrder::Range => MOST_LANES as u64,
            _ if self.assumptions.has(Fact::EvenRows) => WIDEST as u64,
            Some(width) if Some(width) == fact(Fact::Global(0)) => WIDEST as u64,
            width => 1 << width.map_or(0, u64::trailing_zeros),
        }
    }

    /// Whether every batch of this width has all its lanes.
    pub fn fills(&self, width: u64) -> bool {
        let length = self.group_extent().map(|extent| extent[0]).or(match self.item_order {
            ItemOrder::Range if self.assumptions.has(Fact::EvenRows) => Some(WIDEST as u64),
            ItemOrder::Range => self.assumptions.get(Fact::Global(0)),
            _ => None,
        });
        [length.unwrap_or(1), self.row_alignment()].iter().all(|number| number.is_multiple_of(width))
    }

    fn range_of(&self, mut query: WorkItem) -> Option<Interval> {
        let Some(&mut d) = query.dimension_mut() else { return Some(Interval(1, 3)) };
        let below = |sizes: Interval| Interval(0, sizes.1 - 1);
        let small = self.assumptions.has(Fact::SmallIds).then_some(Interval(1, SMALL as i64));
        let global_size = self.assumptions.get(Fact::Global(d)).and_then(Interval::exactly).or(small);
        let along = |sizes: Option<[u64; 3]>| {
            let known = sizes.and_then(|sizes| Interval::exactly(sizes[usize::from(d)]));
            known.unwrap_or(Interval(1, MAX_GROUP_SIZE as i64))
        };
        let offset =
            if self.assumptions.has(Fact::NoOffset) { Some(Interval(0, 0)) } else { small.map(below) };
        let (ids, local_size) = (global_size.map(below), along(self.local));
        match (query, self.item_order) {
            (WorkItem::Position(1), ItemOrder::Range) => {
                ids.map(|ids| Interval(0, ids.1 + 1 - self.rows as i64))
            }
            (WorkItem::Position(_), ItemOrder::Range) => ids,
            (WorkItem::Position(_), _) => Some(below(along(self.group_extent()))),
            _ => AxisBounds { global_size, offset, enqueued_local_size: local_size, local_size, ids }
                .range_of(query),
        }
    }

    /// The number of bytes from an object's address that are known to be readable, or writable.
    pub fn room_in(&self, object: usize, is_write: bool) -> Option<u64> {
        let Some(variable) = object.checked_sub(self.plan.words.len()) else {
            return self.assumptions.get(Fact::Room { object, is_write });
        };
        let global = &self.plan.variables[variable];
        Some(if is_write && !matches!(global.space, AddressSpace::Global | AddressSpace::Local) {
            0
        } else {
            global.size
        })
    }

    /// Whether an object's pointer may lie inside the memory that it may reach, and not at its start.
    pub fn may_point_inside(&self, object: usize) -> bool {
        let is_pointer = |word: &Word| word.is_shared() && matches!(word.kind, ParameterKind::Pointer(_));
        !self.assumptions.has(Fact::PointersAtStart) && self.plan.words.get(object).is_some_and(is_pointer)
    }

    /// The objects whose atomics may be combined for each thread.
    pub fn combinable(&self) -> Vec<Combinable> {
        let are_distinct = self.assumptions.get(Fact::Distinct) == Some(Distinct::Always as u64);
        let all = self.plan.combinable_objects().into_iter();
        all.filter(|it| are_distinct && self.assumptions.has(Fact::Combinable(it.object))).collect()
    }

    pub fn view(&'a self, routine: &'a Routine, cells: &'a [(Type, Interval)]) -> RoutineFacts<'a> {
        RoutineFacts { given: self, routine, cells }
    }
}

/// Answers the IR passes' questions about the launches, for one routine.
pub struct RoutineFacts<'a> {
    given: &'a Specialisation<'a>,
    routine: &'a Routine,
    cells: &'a [(Type, Interval)],
}

impl RoutineFacts<'_> {
    fn is_kernel(&self) -> bool {
        std::ptr::eq(self.routine, self.given.plan.entry())
    }

    fn bound_of(&self, origin: Origin) -> Bound {
        self.given.plan.bound_of(origin, self.routine)
    }
}

impl Launches for RoutineFacts<'_> {
    fn range_of(&self, op: Op) -> Option<Interval> {
        match op {
            Op::WorkItem(query) => self.given.range_of(query),
            Op::Phase(PhaseOp::Restore(cell)) => Some(self.cells[cell as usize].1),
            _ => None,
        }
    }

    fn size_of(&self, origin: Origin, is_write: bool) -> Option<u64> {
        // A called function's pointer may lead into the middle of its object.
        let is_start = self.is_kernel() || !matches!(origin, Origin::Parameter(_));
        self.given.room_in(self.bound_of(origin).object().filter(|_| is_start)?, is_write)
    }

    fn may_overlap(&self, a: Origin, b: Origin, are_in_bounds: bool) -> bool {
        let is_shared = |object: usize| self.given.plan.words.get(object).is_some_and(Word::is_shared);
        let are_distinct = (self.given.assumptions.get(Fact::Distinct))
            .is_some_and(|level| level == Distinct::Always as u64 || are_in_bounds);
        match (self.bound_of(a), self.bound_of(b)) {
            (Bound::Object(a), Bound::Object(b)) => a == b || is_shared(a) && is_shared(b) && !are_distinct,
            (Bound::Unknown, _) | (_, Bound::Unknown) => true,
            _ => false,
        }
    }

    fn has_small_objects(&self) -> bool {
        let Specialisation { plan, assumptions, .. } = self.given;
        self.is_kernel()
            && assumptions.has(Fact::SmallObjects)
            && plan.variables.iter().all(|variable| variable.size <= SMALL)
    }
}
