//! Control flow. The emitter tracks, along each path, the later blocks at which lanes may be waiting,
//! and always goes on to the earliest of them. `shape` explains the scheme.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Emitter;

use crate::device::native::llvm::{Label, Val};
use crate::device::native::shape::Shape;
use crate::ir::analysis::{LoopId, reads};
use crate::ir::{Block, Edge, Effect, InstData, Terminator, Value};

/// Lanes at the start of a block, and the block's parameters for them.
#[derive(Clone)]
struct Party {
    /// A loop's exit needs none, since all lanes that entered the loop get there.
    mask: Option<Val>,
    params: Vec<Val>,
}

/// By the block's position in the schedule. The function's end comes after the last block.
type Waiting = BTreeMap<usize, Party>;

struct Arrival {
    from: Label,
    waiting: Waiting,
    /// The block is sure to have lanes.
    is_direct: bool,
}

/// The phis at a loop's header.
#[derive(Clone)]
struct OpenLoop {
    header: Label,
    entry_mask: Val,
    own: Party,
    exit: Option<(usize, Party)>,
}

struct Flow {
    labels: Vec<Label>,
    arrivals: Vec<Vec<Arrival>>,
    loops: SecondaryMap<LoopId, Option<OpenLoop>>,
}

impl Emitter<'_, '_> {
    /// Emits the body for the lanes of `self.mask`, and gives what it returns.
    pub fn blocks(&mut self) -> Result<Vec<Val>, String> {
        let (function, schedule) = (&self.body.function, &self.body.schedule);
        let (end, everyone) = (schedule.order.len(), self.mask);
        self.needed = self.needed_values();
        let labels = (0..=end).map(|_| self.code.label()).collect();
        let mut flow =
            Flow { labels, arrivals: (0..=end).map(|_| Vec::new()).collect(), loops: SecondaryMap::new() };
        self.go_on(
            &mut flow,
            Waiting::from([(0, Party { mask: Some(everyone), params: Vec::new() })]),
            Some(0),
        );
        for (position, &block) in schedule.order.iter().enumerate() {
            let (mut own, mut waiting, is_direct) =
                self.arrive(&mut flow, position).ok_or("a block is never reached")?;
            let left = schedule
                .left_through(block)
                .and_then(|id| flow.loops[id].as_ref())
                .map(|open| open.entry_mask);
            self.mask = left.or(own.mask.filter(|_| !waiting.is_empty())).unwrap_or(everyone);
            match schedule.loops.headed_by(block) {
                Some(id) => own = self.open_loop(&mut flow, id, own, &mut waiting),
                None if !is_direct && left.is_none() => self.skip_if_empty(&mut flow, block, &waiting),
                None => {}
            }
            for (&param, held) in function.blocks[block].params.iter().zip(own.params) {
                self.receive(param, held);
            }
            self.is_in_loop = schedule.loops.depth(block) > 0;
            let mut insts = self.ordered_insts(block);
            insts.retain(|inst| is_needed(inst, &self.needed));
            self.insts(&insts)?;
            self.terminator(&mut flow, block, waiting);
        }
        let nothing = function.returns.iter().map(|&ty| self.vector_type(ty).constant(0)).collect();
        self.mask = everyone;
        Ok(self.arrive(&mut flow, end).map_or(nothing, |(own, ..)| own.params))
    }

    /// Leaves out the arithmetic that only accesses used, since they compute their own addresses.
    fn needed_values(&self) -> EntitySet<Value> {
        let (function, mut needed) = (&self.body.function, EntitySet::new());
        for &block in self.body.schedule.order.iter().rev() {
            needed.extend(function.blocks[block].terminator.uses());
            for inst in function.insts_of(block).rev() {
                // A pack is computed whole.
                let pack = inst.results.first().and_then(|&result| self.packs.of(result)).unwrap_or_default();
                needed.extend(pack.iter().copied());
                if is_needed(inst, &needed) {
                    needed.extend(reads(function, inst));
                }
            }
        }
        needed
    }

    /// Starts a block. Gives its own lanes, those that wait further on, and whether it surely has any.
    fn arrive(&mut self, flow: &mut Flow, position: usize) -> Option<(Party, Waiting, bool)> {
        self.code.current = flow.labels[position];
        let arrivals = std::mem::take(&mut flow.arrivals[position]);
        let mut waiting: Waiting = arrivals.iter().flat_map(|arrival| arrival.waiting.clone()).collect();
        for (target, party) in &mut waiting {
            let mut merge = |sample: &mut Val, pick: &dyn Fn(&Party) -> Option<Val>| {
                let value_on = |arrival: &Arrival| {
                    arrival.waiting.get(target).and_then(pick).unwrap_or(sample.ty.constant(0))
                };
                *sample = self.code.merge(
                    &arrivals.iter().map(|arrival| (value_on(arrival), arrival.from)).collect::<Vec<_>>(),
                );
            };
            party.mask.iter_mut().for_each(|mask| merge(mask, &|party| party.mask));
            party
                .params
                .iter_mut()
                .enumerate()
                .for_each(|(index, param)| merge(param, &|party| Some(party.params[index])));
        }
        Some((waiting.remove(&position)?, waiting, arrivals.iter().all(|arrival| arrival.is_direct)))
    }

    /// Jumps to the earliest block with lanes. All active lanes were just sent to `direct`, if it is given.
    fn go_on(&mut self, flow: &mut Flow, waiting: Waiting, direct: Option<usize>) {
        let next = *waiting.keys().next().expect("the lanes are somewhere");
        self.code.jump(flow.labels[next]);
        flow.arrivals[next].push(Arrival {
            from: self.code.current,
            waiting,
            is_direct: direct == Some(next),
        });
    }

    fn skip_if_empty(&mut self, flow: &mut Flow, block: Block, waiting: &Waiting) {
        let schedule = &self.body.schedule;
        // The lanes of a loop are inside it or at its exit. If none waits there, all are here.
        let reach = schedule
            .loops
            .innermost(block)
            .map_or(usize::MAX, |id| schedule.position(schedule.exit(id).unwrap_or(schedule.latch(id))));
        if waiting.keys().next().is_none_or(|&next| next > reach) {
            return;
        }
        let (has_lanes, run, skip) = (self.any(self.mask), self.code.label(), self.code.label());
        self.code.branch(has_lanes, run, skip);
        self.code.current = skip;
        self.go_on(flow, waiting.clone(), None);
        self.code.current = run;
    }

    fn open_loop(&mut self, flow: &mut Flow, id: LoopId, entering: Party, waiting: &mut Waiting) -> Party {
        let (function, schedule) = (&self.body.function, &self.body.schedule);
        let (before, header, entry_mask) = (self.code.current, self.code.label(), self.mask);
        self.code.jump(header);
        self.code.current = header;
        let exit = schedule.exit(id).filter(|_| self.shapes.divergent.contains(id)).map(|exit| {
            let params = function.blocks[exit].params.iter().map(|&param| {
                let ty = self.held_type(function.type_of(param), self.shapes.of(param));
                self.code.phi(&[(ty.constant(0), before)])
            });
            (schedule.position(exit), Party { mask: None, params: params.collect() })
        });
        waiting.extend(exit.clone());
        let mask = exit.as_ref().map(|_| self.code.phi(&[(entry_mask, before)]));
        self.mask = mask.unwrap_or(entry_mask);
        let own = Party {
            mask,
            params: entering.params.iter().map(|&param| self.code.phi(&[(param, before)])).collect(),
        };
        flow.loops[id] = Some(OpenLoop { header, entry_mask, own: own.clone(), exit });
        own
    }

    fn close_loop(&mut self, open: &OpenLoop, edge: &Edge, waiting: &Waiting) {
        let mut carried: Vec<(Val, Val)> =
            open.own.params.iter().copied().zip(self.arguments(edge)).collect();
        carried.extend(open.own.mask.map(|phi| (phi, self.mask)));
        if let Some((exit, phis)) = &open.exit {
            carried.extend(phis.params.iter().copied().zip(waiting[exit].params.iter().copied()));
        }
        carried.into_iter().for_each(|(phi, value)| self.code.extend_phi(open.header, phi, value));
        self.code.jump(open.header);
    }

    fn arguments(&mut self, edge: &Edge) -> Vec<Val> {
        let params = &self.body.function.blocks[edge.target].params;
        (0..params.len()).map(|index| self.argument(params, &edge.args, index)).collect()
    }

    /// Adds lanes to those that wait at a position.
    fn send(&mut self, waiting: &mut Waiting, target: usize, mask: Val, mut params: Vec<Val>) {
        let schedule = &self.body.schedule;
        let is_exit = schedule.order.get(target).is_none_or(|&block| schedule.left_through(block).is_some());
        let mut joined = (!is_exit).then_some(mask);
        if let Some(earlier) = waiting.get(&target) {
            params
                .iter_mut()
                .zip(&earlier.params)
                .for_each(|(param, &old)| *param = self.blend(mask, *param, old));
            joined = earlier.mask.map(|old| self.code.binary("or", old, mask));
        }
        waiting.insert(target, Party { mask: joined, params });
    }

    fn send_along(&mut self, waiting: &mut Waiting, edge: &Edge, mask: Val) -> usize {
        let (target, params) = (self.body.schedule.position(edge.target), self.arguments(edge));
        self.send(waiting, target, mask, params);
        target
    }

    fn terminator(&mut self, flow: &mut Flow, block: Block, mut waiting: Waiting) {
        let schedule = &self.body.schedule;
        match &self.body.function.blocks[block].terminator {
            Terminator::Return(values) => {
                let results = values.iter().map(|&value| self.vector(value)).collect();
                self.send(&mut waiting, schedule.order.len(), self.mask, results);
                self.go_on(flow, waiting, None);
            }
            Terminator::Jump(edge) => {
                match schedule.loops.headed_by(edge.target).and_then(|id| flow.loops[id].as_ref()) {
                    Some(open) => self.close_loop(open, edge, &waiting),
                    None => {
                        let target = self.send_along(&mut waiting, edge, self.mask);
                        self.go_on(flow, waiting, Some(target));
                    }
                }
            }
            Terminator::Branch(condition, edges) if self.shapes.of(*condition) == Shape::Uniform => {
                let (condition, sides) =
                    (self.held(*condition, Shape::Uniform), [self.code.label(), self.code.label()]);
                self.code.branch(condition, sides[0], sides[1]);
                for (edge, side) in edges.iter().zip(sides) {
                    self.code.current = side;
                    let mut waiting = waiting.clone();
                    let target = self.send_along(&mut waiting, edge, self.mask);
                    self.go_on(flow, waiting, Some(target));
                }
            }
            Terminator::Branch(condition, edges) => {
                let holds = self.vector(*condition);
                for (edge, side) in edges.iter().zip([holds, self.not(holds)]) {
                    let lanes = self.code.binary("and", self.mask, side);
                    self.send_along(&mut waiting, edge, lanes);
                }
                self.go_on(flow, waiting, None);
            }
        }
    }
}

fn is_needed(inst: &InstData, needed: &EntitySet<Value>) -> bool {
    inst.op.effect() == Effect::Writes || inst.results.iter().any(|&result| needed.contains(result))
}
