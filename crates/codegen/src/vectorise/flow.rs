//! Vectorises control flow. The vectoriser tracks, along each path, the later blocks at which lanes may be waiting, and
//! always goes on to the earliest of them. `uniformity` explains the scheme.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use weftcl_ir::analysis::LoopId;
use weftcl_ir::{Arith, Block, Edge, Terminator, Value, Values};

use super::Vectoriser;
use crate::vector::{BuildVectors, Ty};

/// The lanes that wait at the start of a block, and their values for its parameters.
#[derive(Clone)]
struct WaitingGroup {
    /// A loop's exit needs none, since all lanes that entered the loop get there.
    mask: Option<Value>,
    params: Values,
}

/// The waiting lanes, keyed by the block's position in the schedule. The function's end comes after the last block.
type WaitingMasks = BTreeMap<usize, WaitingGroup>;

struct Arrival {
    /// The emitted block that the lanes come from. It has no terminator yet.
    from: Block,
    waiting: WaitingMasks,
    /// The target block is sure to have active lanes.
    is_direct: bool,
}

/// A loop that is being emitted. Its header takes the original parameters and, if the loop is divergent, also the mask
/// and the parameters of its exit.
#[derive(Clone, Copy)]
struct OpenLoop {
    header: Block,
    exit: Option<usize>,
}

#[derive(Default)]
struct Flow {
    arrivals: FxHashMap<usize, Vec<Arrival>>,
    loops: FxHashMap<LoopId, OpenLoop>,
    entry_masks: FxHashMap<LoopId, Value>,
}

impl Vectoriser<'_, '_> {
    /// Translates the body for the lanes of `self.mask`, and returns its results.
    pub fn whole_body(&mut self) -> Values {
        let (function, lanes) = (&self.body.function, self.lanes());
        let results = self.stretch(0..self.body.schedule.order.len(), Values::new());
        results.unwrap_or_else(|| {
            function.returns.iter().map(|&ty| self.b.constant(Ty::new(ty, lanes), 0)).collect()
        })
    }

    /// Translates a range of the schedule that is entered at its first block and left for the block after it. Returns
    /// that block's parameters, or `None` if it is never reached.
    pub fn stretch(&mut self, positions: Range<usize>, params: Values) -> Option<Values> {
        let (Range { start, end }, everyone) = (positions, self.mask);
        let (function, schedule, mut flow) = (&self.body.function, &self.body.schedule, Flow::default());
        self.go_on(
            &mut flow,
            WaitingMasks::from([(start, WaitingGroup { mask: Some(everyone), params })]),
            Some(start),
        );
        for (position, &block) in schedule.order.iter().enumerate().take(end).skip(start) {
            let Some((mut own, mut waiting, is_direct)) = self.arrive(&mut flow, position) else { continue };
            let left = schedule.left_through(block).and_then(|id| flow.entry_masks.get(&id).copied());
            self.mask = left.or(own.mask.filter(|_| !waiting.is_empty())).unwrap_or(everyone);
            match schedule.loops.headed_by(block) {
                Some(id) => {
                    flow.entry_masks.insert(id, self.mask);
                    self.weigh_as(schedule.preheader(id));
                    if !self.try_serial_loop(&mut flow, id, &own.params, &waiting) {
                        continue;
                    }
                    own.params = self.open_loop(&mut flow, id, own.params, &mut waiting);
                }
                None if !is_direct && left.is_none() => self.skip_if_empty(&mut flow, block, &waiting),
                None => {}
            }
            function.blocks[block]
                .params
                .iter()
                .zip(own.params)
                .for_each(|(&param, held)| self.values[param] = Some(held));
            self.block = block;
            function.insts_of(block).for_each(|inst| self.inst(inst));
            self.terminator(&mut flow, block, waiting);
            self.weigh_as(block);
        }
        self.mask = everyone;
        let last = self.arrive(&mut flow, end);
        if last.is_none() {
            self.b.block = self.b.function.add_block(&[]);
        }
        last.map(|(own, ..)| own.params)
    }

    fn weigh_as(&mut self, block: Block) {
        self.weigh(self.frequencies[block], Some(block));
    }

    /// Emits a serial version of a loop where that is cheaper. Returns whether the vector version is needed too.
    fn try_serial_loop(
        &mut self,
        flow: &mut Flow,
        id: LoopId,
        params: &Values,
        waiting: &WaitingMasks,
    ) -> bool {
        let (most, schedule) = (self.serial_loops[id], &self.body.schedule);
        let Some(exit) = schedule.exit(id).filter(|_| most > 0 && self.serial.is_none()) else { return true };
        let together = (most < self.lanes()).then(|| {
            let bits = self.b.bits(self.mask);
            let count = self.b.arith(Arith::CountOnes, &[bits]);
            let are_few = self.b.with_constant(Arith::ULe, count, most as u64);
            let [serial, together] = [(); 2].map(|()| self.b.function.add_block(&[]));
            self.b.branch(are_few, Edge::new(serial, &[]), Edge::new(together, &[]));
            self.b.block = serial;
            together
        });
        let (results, mut waiting) = (self.serial_loop(id, params), waiting.clone());
        self.send(&mut waiting, schedule.position(exit), self.mask, results);
        self.go_on(flow, waiting, None);
        together.map(|together| self.b.block = together).is_some()
    }

    /// Starts a block. Returns its own lanes, those that wait at later blocks, and whether it surely has active lanes.
    fn arrive(&mut self, flow: &mut Flow, position: usize) -> Option<(WaitingGroup, WaitingMasks, bool)> {
        let arrivals = flow.arrivals.remove(&position)?;
        let join = self.b.function.add_block(&[]);
        let mut args = vec![Values::new(); arrivals.len()];
        let mut waiting: WaitingMasks = arrivals.iter().flat_map(|arrival| arrival.waiting.clone()).collect();
        for (target, group) in &mut waiting {
            let mut merge = |sample: &mut Value, pick: &dyn Fn(&WaitingGroup) -> Option<Value>| {
                let (ty, sent) =
                    (self.b.type_of(*sample), |arrival: &Arrival| arrival.waiting.get(target).and_then(pick));
                if arrivals.iter().any(|arrival| sent(arrival) != Some(*sample)) {
                    let zero = self.b.constant(ty, 0);
                    args.iter_mut()
                        .zip(&arrivals)
                        .for_each(|(args, arrival)| args.push(sent(arrival).unwrap_or(zero)));
                    *sample = self.b.function.add_param(join, ty);
                }
            };
            group.mask.iter_mut().for_each(|mask| merge(mask, &|group| group.mask));
            group
                .params
                .iter_mut()
                .enumerate()
                .for_each(|(index, param)| merge(param, &|group| Some(group.params[index])));
        }
        for (arrival, args) in arrivals.iter().zip(args) {
            self.b.function.blocks[arrival.from].terminator = Terminator::Jump(Edge { target: join, args });
        }
        self.b.block = join;
        Some((waiting.remove(&position)?, waiting, arrivals.iter().all(|arrival| arrival.is_direct)))
    }

    /// Goes to the earliest block with lanes. All active lanes were just sent to `direct`, if it is given.
    fn go_on(&mut self, flow: &mut Flow, waiting: WaitingMasks, direct: Option<usize>) {
        let next = *waiting.keys().next().expect("the lanes are somewhere");
        flow.arrivals.entry(next).or_default().push(Arrival {
            from: self.b.block,
            waiting,
            is_direct: direct == Some(next),
        });
    }

    fn skip_if_empty(&mut self, flow: &mut Flow, block: Block, waiting: &WaitingMasks) {
        let schedule = &self.body.schedule;
        // The lanes of a loop are inside it or at its exit. If none waits there, all are here.
        let last = |id| schedule.position(schedule.exit(id).unwrap_or(schedule.latch(id)));
        let reach = schedule.loops.innermost(block).map_or(usize::MAX, last);
        if waiting.keys().next().is_none_or(|&next| next > reach) {
            return;
        }
        self.weigh_as(schedule.dominators.parent(block).unwrap_or(block));
        let (has_lanes, [run, skip]) =
            (self.b.any(self.mask), [(); 2].map(|()| self.b.function.add_block(&[])));
        self.b.branch(has_lanes, Edge::new(run, &[]), Edge::new(skip, &[]));
        self.b.block = skip;
        self.go_on(flow, waiting.clone(), None);
        self.b.block = run;
    }

    /// Emits a loop's header, and returns the values of its original parameters.
    fn open_loop(
        &mut self,
        flow: &mut Flow,
        id: LoopId,
        mut entering: Values,
        waiting: &mut WaitingMasks,
    ) -> Values {
        let (function, schedule, own) = (&self.body.function, &self.body.schedule, entering.len());
        let exit =
            schedule.exit(id).filter(|_| self.serial.is_none() && self.uniformities.divergent.contains(id));
        if let Some(exit) = exit {
            entering.push(self.mask);
            for &param in &function.blocks[exit].params {
                entering.push(
                    self.b.constant(self.held_type(function.type_of(param), self.uniformity(param)), 0),
                );
            }
        }
        let header = self.b.function.add_block(&self.b.function.types_of(&entering));
        self.b.jump(header, &entering);
        self.b.block = header;
        let (params, exit) =
            (&self.b.function.blocks[header].params, exit.map(|exit| schedule.position(exit)));
        if let Some(exit) = exit {
            self.mask = params[own];
            waiting.insert(exit, WaitingGroup { mask: None, params: params[own + 1..].into() });
        }
        flow.loops.insert(id, OpenLoop { header, exit });
        params[..own].into()
    }

    fn arguments(&mut self, edge: &Edge) -> Values {
        let params = &self.body.function.blocks[edge.target].params;
        params
            .iter()
            .zip(&edge.args)
            .map(|(&param, &arg)| self.held_as(arg, self.uniformity(param)))
            .collect()
    }

    /// Adds lanes to those that wait at a position.
    fn send(&mut self, waiting: &mut WaitingMasks, target: usize, mask: Value, mut params: Values) {
        let schedule = &self.body.schedule;
        let is_exit = schedule.order.get(target).is_none_or(|&block| schedule.left_through(block).is_some());
        let mut joined = (!is_exit && self.lanes() > 1).then_some(mask);
        if let Some(earlier) = waiting.get(&target) {
            params
                .iter_mut()
                .zip(&earlier.params)
                .for_each(|(param, &old)| *param = self.b.blend(mask, *param, old));
            joined = earlier.mask.map(|old| self.b.arith(Arith::Or, &[old, mask]));
        }
        waiting.insert(target, WaitingGroup { mask: joined, params });
    }

    fn send_along(&mut self, waiting: &mut WaitingMasks, edge: &Edge, mask: Value) -> usize {
        let (target, params) = (self.body.schedule.position(edge.target), self.arguments(edge));
        self.send(waiting, target, mask, params);
        target
    }

    fn terminator(&mut self, flow: &mut Flow, block: Block, mut waiting: WaitingMasks) {
        let schedule = &self.body.schedule;
        match &self.body.function.blocks[block].terminator {
            Terminator::Return(values) => {
                let results = values.iter().map(|&value| self.vector(value)).collect();
                self.send(&mut waiting, schedule.order.len(), self.mask, results);
                self.go_on(flow, waiting, None);
            }
            Terminator::Jump(edge) => {
                match schedule.loops.headed_by(edge.target).and_then(|id| flow.loops.get(&id)) {
                    Some(&OpenLoop { header, exit }) => {
                        let mut args = self.arguments(edge);
                        args.extend(
                            exit.into_iter().flat_map(|exit| {
                                [self.mask].into_iter().chain(waiting[&exit].params.clone())
                            }),
                        );
                        self.b.jump(header, &args);
                    }
                    None => {
                        let target = self.send_along(&mut waiting, edge, self.mask);
                        self.go_on(flow, waiting, Some(target));
                    }
                }
            }
            Terminator::Branch(condition, edges) if self.uniformity(*condition).is_uniform() => {
                let (condition, sides) =
                    (self.held(*condition), [(); 2].map(|()| self.b.function.add_block(&[])));
                self.b.branch(condition, Edge::new(sides[0], &[]), Edge::new(sides[1], &[]));
                for (edge, side) in edges.iter().zip(sides) {
                    self.b.block = side;
                    let mut waiting = waiting.clone();
                    let target = self.send_along(&mut waiting, edge, self.mask);
                    self.go_on(flow, waiting, Some(target));
                }
            }
            Terminator::Branch(condition, edges) => {
                let holds = self.vector(*condition);
                for (edge, side) in edges.iter().zip([holds, self.b.not(holds)]) {
                    let lanes = self.b.and(self.mask, side);
                    self.send_along(&mut waiting, edge, lanes);
                }
                self.go_on(flow, waiting, None);
            }
        }
    }
}
