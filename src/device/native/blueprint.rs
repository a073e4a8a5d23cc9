//! A kernel's IR, specialised for one mapping, cut into regions and analysed.

use cranelift_entity::SecondaryMap;

use super::mapping::{Mapping, Units};
use super::packs::Packs;
use super::shape::{Finder, Shape, Shapes};
use super::width;
use crate::device::plan::{Plan, Traits};
use crate::ir::analysis::{Origins, Ranges, Schedule};
use crate::ir::{Arith, Builder, Function, InstData, Op, RegionOp, Type, Value, WorkItem, passes};

/// The most instructions that are worth clang's time.
const MAX_SIZE: usize = 60_000;

pub struct Body {
    pub function: Function,
    pub schedule: Schedule,
    pub origins: Origins,
    pub ranges: Ranges,
    /// The routine of the plan that it was made from.
    pub routine: usize,
}

pub struct Blueprint {
    /// The called functions, as the plan numbers them, and then the kernel's regions.
    pub bodies: Vec<Body>,
    pub shapes: Vec<Shapes>,
    /// Empty unless a batch is one work-item, as are the packs.
    wide_shapes: Vec<Shapes>,
    pub packs: Vec<Packs>,
    pub first_region: usize,
    pub cells: Vec<Option<Shape>>,
    /// The work-items in a batch.
    pub width: usize,
}

impl Blueprint {
    pub fn new(plan: &Plan, mapping: &Mapping) -> Result<Blueprint, String> {
        let too_large = || format!("it has more than {MAX_SIZE} instructions");
        if plan.traits.polls {
            return Err("it has a loop that may wait for another work-item".into());
        }
        let room =
            MAX_SIZE.checked_sub(plan.traits.size).ok_or_else(too_large)? + plan.entry().function.size();
        let first_region = plan.routines.len() - 1;
        let mut functions: Vec<Function> =
            plan.routines.iter().map(|routine| specialize(&routine.function, mapping)).collect();
        let regions = functions
            .pop()
            .and_then(|kernel| passes::cut_at_barriers(&kernel, room))
            .ok_or_else(too_large)?;
        let bodies = functions.into_iter().chain(regions).enumerate();
        let bodies: Vec<Body> = bodies
            .map(|(index, function)| Body::new(function, index.min(first_region), mapping, &plan.traits))
            .collect();

        let cells =
            bodies.iter().flat_map(|body| body.function.all_insts()).filter_map(|inst| match inst.op {
                Op::Region(RegionOp::Keep(cell) | RegionOp::Restore(cell)) => Some(cell as usize + 1),
                _ => None,
            });
        let cells = vec![None; cells.max().unwrap_or(0)];
        let packs = bodies.iter().map(Packs::find).collect();
        let mut blueprint = Blueprint {
            bodies,
            packs,
            shapes: Vec::new(),
            wide_shapes: Vec::new(),
            first_region,
            cells,
            width: 0,
        };
        blueprint.find_shapes(plan, mapping);
        let width = width::choose(&blueprint, mapping, &plan.traits);
        let bodies = blueprint.bodies.iter_mut().zip(&blueprint.shapes);
        if bodies
            .map(|(body, shapes)| body.join_trips(shapes, mapping, &plan.traits))
            .filter(|&has_changed| has_changed)
            .count()
            > 0
        {
            blueprint.find_shapes(plan, mapping);
        }
        blueprint.width = width;
        if width == 1 {
            blueprint.packs = blueprint.bodies.iter().map(Packs::find).collect();
            blueprint.wide_shapes = std::mem::take(&mut blueprint.shapes);
            blueprint.find_shapes(plan, mapping);
        } else {
            blueprint.packs.fill_with(Packs::default);
        }
        Ok(blueprint)
    }

    fn find_shapes(&mut self, plan: &Plan, mapping: &Mapping) {
        self.shapes = self.bodies.iter().map(|_| Shapes::default()).collect();
        self.cells.fill(None);
        let sweep = |this: &mut Blueprint, index: usize| {
            let body = &this.bodies[index];
            let slots = &|slot| plan.routines[body.routine].slots[slot];
            Finder {
                body,
                slots,
                mapping,
                is_scalar: this.width == 1,
                cells: &mut this.cells,
                shapes: &mut this.shapes[index],
            }
            .sweep()
        };
        // Regions hand values to each other, so they settle together.
        let regions = self.first_region..self.bodies.len();
        while regions.clone().filter(|&index| sweep(self, index)).count() > 0 {}
        // A function's parameters take the shapes of all its callers' arguments.
        for index in regions.chain((0..self.first_region).rev()) {
            while sweep(self, index) {}
            for inst in self.bodies[index].function.all_insts() {
                let Op::Call(callee) = inst.op else { continue };
                let callee = plan.routine_index(callee);
                for (&param, &arg) in self.bodies[callee].function.params().iter().zip(&inst.args) {
                    self.shapes[index].of(arg).merge_into(&mut self.shapes[callee].values[param]);
                }
            }
        }
    }

    /// How a body's values differ between neighbouring work-items, even if a batch is only one.
    pub fn shapes_across_items(&self, body: usize) -> &Shapes {
        self.wide_shapes.get(body).unwrap_or(&self.shapes[body])
    }

    pub fn region_count(&self) -> usize {
        self.bodies.len() - self.first_region
    }
}

impl Body {
    fn new(mut function: Function, routine: usize, mapping: &Mapping, traits: &Traits) -> Body {
        passes::pack_narrow_vectors(&mut function);
        passes::hoist_invariants(&mut function);
        Body::analyse(&function, routine, mapping, traits)
    }

    /// Lanes that each walk along a row then load four values at once, and a uniform walk is checked less often.
    fn join_trips(&mut self, shapes: &Shapes, mapping: &Mapping, traits: &Traits) -> bool {
        let is_wanted = |load: &InstData| match shapes.of(load.args[0]) {
            Shape::Affine { stride, .. } => stride.unsigned_abs() >= 16,
            Shape::Uniform | Shape::Varying => true,
        };
        let even = self.schedule.loops.all.keys().filter(|&id| !shapes.divergent.contains(id));
        let joined =
            even.filter(|&id| passes::join_trips(&mut self.function, &self.schedule, id, is_wanted)).count();
        if joined > 0 {
            *self = Body::analyse(&self.function, self.routine, mapping, traits);
        }
        joined > 0
    }

    fn analyse(function: &Function, routine: usize, mapping: &Mapping, traits: &Traits) -> Body {
        let function = passes::canonicalize(function);
        let schedule = Schedule::new(&function);
        let origins = Origins::new(&function, &schedule.cfg);
        let ranges = Ranges::new(&function, &schedule.order, |query| mapping.range_of(query, traits));
        Body { function, schedule, origins, ranges, routine }
    }
}

/// Answers the work-item functions that the mapping decides.
fn specialize(source: &Function, mapping: &Mapping) -> Function {
    let mut function = source.clone();
    let mut answers = SecondaryMap::<Value, Option<Value>>::new();
    for block in function.blocks.keys() {
        let mut builder = Builder::new(&mut function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            if let Op::WorkItem(query) = builder.function.insts[inst].op {
                answers[builder.function.insts[inst].results[0]] = answer(&mut builder, query, mapping);
            }
            builder.function.blocks[block].insts.push(inst);
        }
    }
    for block in function.blocks.keys() {
        function.map_uses_in(block, |value| answers[value].unwrap_or(value));
    }
    passes::simplify(&mut function);
    function
}

fn answer(builder: &mut Builder, query: WorkItem, mapping: &Mapping) -> Option<Value> {
    let local = mapping.local?;
    let constant = match query {
        WorkItem::LocalSize(d) | WorkItem::EnqueuedLocalSize(d) => local[d as usize],
        WorkItem::LocalId(d) if local[d as usize] == 1 => 0,
        // Here a unit is a row of many small groups.
        WorkItem::LocalId(d) | WorkItem::GroupId(d) if matches!(mapping.units, Units::Any { .. }) => {
            let [id, offset] = [WorkItem::GlobalId(d), WorkItem::GlobalOffset(d)]
                .map(|query| builder.emit_one(Op::WorkItem(query), &[], Type::I64));
            let position = builder.arith(Arith::Sub, &[id, offset]);
            let ty = if mapping.has_small_ids && local[d as usize] > 1 { Type::I32 } else { Type::I64 };
            let position = builder.resize(position, ty, false);
            let op = if let WorkItem::LocalId(_) = query { Arith::URem } else { Arith::UDiv };
            let answer = builder.with_constant(op, position, local[d as usize] as u64);
            return Some(builder.resize(answer, Type::I64, false));
        }
        _ => return None,
    };
    Some(builder.constant(Type::I64, constant as u64))
}
