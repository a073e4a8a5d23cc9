//! Turns a kernel's functions into steps.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use weftcl_builtins::math_routine;
use weftcl_exec::AtomicOperation;
use weftcl_ir as ir;
use weftcl_ir::analysis::{Address, Extension, Origins};
use weftcl_ir::{Arith, Block, Effect, InstData, Op, Probe, Service, SourceProbe, Terminator, Type, Value};
use weftcl_plan::{Bound, Plan, ProbeSite, Routine};

use super::allocate::{Lifetimes, Position, RegisterPool, representative};
use super::code::{
    AccessStep, ArithStep, Code, ElementStep, Jump, Move, ProbeStep, ServiceStep, Step, StepIndex,
};
use super::lanes::with_word;
use super::register::TypedRegister;
use super::{MAX_LANES, STRIP, arith, atomic, batch, element, load, moves, store};

/// The bytes of registers and private memory that a batch should keep to.
const BATCH_BYTES: u64 = 192 << 10;
/// The debugger shows as many work-items side by side as a batch has.
const DEBUGGED_BATCH_BYTES: u64 = 256 << 20;

/// How a function that has been translated is called.
struct Callable {
    entry: StepIndex,
    params: Vec<u32>,
    results: Vec<u32>,
    /// It and its callees use no register from here on.
    register_limit: u32,
}

/// What a translation does besides running the kernel.
#[derive(Clone, Copy, Default)]
pub struct Watching {
    /// It reports barriers that only part of a group reaches.
    pub barriers: bool,
    /// It notes the bytes that each access touches.
    pub bytes: bool,
    /// It can be abandoned.
    pub can_undo: bool,
    /// It counts the work-items at each line and branch.
    pub counts: bool,
}

pub fn translate(plan: &Plan, watching: Watching) -> Code {
    let words = (plan.words.len() + plan.variables.len()) as u32;
    let mut constants: FxHashMap<(Type, u64), u32> = FxHashMap::from_iter([((Type::I64, 0), words)]);
    let mut constant_words = vec![0];
    for function in plan.routines.iter().map(|routine| &routine.function) {
        for (value, bits) in
            function.values.keys().filter_map(|value| Some((value, function.as_constant(value)?)))
        {
            constants.entry((function.type_of(value).as_integer(), bits)).or_insert_with(|| {
                constant_words.push(bits);
                words + constant_words.len() as u32 - 1
            });
        }
    }
    let pinned = words + constant_words.len() as u32;

    let (mut steps, mut callables) = (Vec::new(), Vec::<Callable>::new());
    for (index, routine) in plan.routines.iter().enumerate() {
        // Only one chain of calls is active at a time, so a function's registers go above its callees'.
        let below = routine.function.callees().map(|callee| callables[callee.index()].register_limit);
        let scratch = below.max().unwrap_or(pinned);
        let translator = Translator {
            plan,
            index,
            routine,
            constants: &constants,
            callables: &callables,
            steps: &mut steps,
            origins: Origins::new(&routine.function, &routine.schedule.cfg),
            lifetimes: Lifetimes::new(routine),
            registers: SecondaryMap::new(),
            pool: RegisterPool::starting_at(scratch + 1),
            scratch,
            pinned,
            position: 0,
            watching,
        };
        let callable = translator.run();
        callables.push(callable);
    }

    let Callable { entry, register_limit, .. } = callables[callables.len() - 1];
    let lane_bytes = u64::from(register_limit - pinned) * 4 + plan.traits.private_bytes;
    let fewest = STRIP.max(plan.traits.lockstep_lanes());
    let is_debugged = plan.sites.as_ref().is_some_and(|sites| sites.is_for_debugger);
    let room = if is_debugged { DEBUGGED_BATCH_BYTES } else { BATCH_BYTES };
    let batch_size = 1 << ((room / lane_bytes) as usize).clamp(fewest, MAX_LANES).ilog2();
    let (pinned_registers, register_count) = (pinned as usize, register_limit as usize);
    Code {
        steps,
        entry,
        resume: batch::resume(),
        constants: constant_words,
        pinned_registers,
        register_count,
        batch_size,
        counts: watching.counts,
    }
}

struct Translator<'a> {
    plan: &'a Plan,
    index: usize,
    routine: &'a Routine,
    constants: &'a FxHashMap<(Type, u64), u32>,
    callables: &'a [Callable],
    steps: &'a mut Vec<Step>,
    origins: Origins,
    lifetimes: Lifetimes,
    registers: SecondaryMap<Value, Option<u32>>,
    pool: RegisterPool,
    /// Breaks cycles among the moves of an edge.
    scratch: u32,
    pinned: u32,
    position: Position,
    watching: Watching,
}

impl Translator<'_> {
    fn run(mut self) -> Callable {
        let Routine { function, schedule, .. } = self.routine;
        let is_kernel = self.index + 1 == self.plan.routines.len();
        if is_kernel {
            function.params().iter().zip(0..).for_each(|(&param, index)| self.registers[param] = Some(index));
        }
        let params = function.params().iter().map(|&param| self.define(param).index).collect();
        let results: Vec<u32> = function.returns.iter().map(|_| self.pool.take(0, Position::MAX)).collect();

        // Until all blocks have their steps, an edge's target is a position in the schedule.
        let (entry, mut labels, mut jumps) = (self.steps.len() as StepIndex, Vec::new(), Vec::new());
        for &block in &schedule.order {
            labels.push(self.steps.len() as StepIndex);
            if self.watching.can_undo && schedule.loops.headed_by(block).is_some() {
                self.steps.push(Step::Checkpoint);
            }
            self.block(block);
            let terminator = self.terminator(block, &results);
            jumps.push(self.steps.len());
            self.steps.push(terminator);
        }
        labels.push(self.steps.len() as StepIndex);
        self.steps.push(Step::Return);
        for index in jumps {
            let edges = match &mut self.steps[index] {
                Step::Jump(edge) => std::slice::from_mut(edge),
                Step::Branch { edges, .. } => &mut edges[..],
                _ => &mut [],
            };
            edges.iter_mut().for_each(|edge| edge.target = labels[edge.target as usize]);
        }
        Callable { entry, params, results, register_limit: self.pool.limit }
    }

    fn operand(&self, value: Value) -> TypedRegister {
        let function = &self.routine.function;
        let (ty, value) = (function.type_of(value), representative(function, value));
        let index = match function.as_constant(value) {
            Some(bits) => self.constants[&(ty.as_integer(), bits)],
            None => self.registers[value].expect("the schedule puts definitions before uses"),
        };
        TypedRegister { index, ty }
    }

    fn zero(&self) -> TypedRegister {
        TypedRegister { index: self.constants[&(Type::I64, 0)], ty: Type::I64 }
    }

    fn three_operands(&self, values: &[Value]) -> [TypedRegister; 3] {
        [0, 1, 2].map(|index| values.get(index).map_or(self.zero(), |&value| self.operand(value)))
    }

    /// Gives a value its register, if it has none yet.
    fn define(&mut self, value: Value) -> TypedRegister {
        self.define_until(value, self.lifetimes.last_use[value])
    }

    fn define_until(&mut self, value: Value, until: Position) -> TypedRegister {
        let index = *self.registers[value].get_or_insert_with(|| self.pool.take(self.position, until));
        TypedRegister { index, ty: self.routine.function.type_of(value) }
    }

    /// Edges write a block's parameters up to the block's start, whether anything reads them or not.
    fn define_params(&mut self, block: Block) {
        let data = &self.routine.function.blocks[block];
        let start = self.lifetimes.ends[block] - 2 * data.insts.len() as Position;
        for &param in &data.params {
            self.define_until(param, self.lifetimes.last_use[param].max(start));
        }
    }

    fn block(&mut self, block: Block) {
        let Routine { function, schedule, .. } = self.routine;
        // Lanes that left in an earlier iteration keep their values while the whole loop runs again.
        if let Some(exit) = schedule.loops.headed_by(block).and_then(|id| schedule.exit(id)) {
            self.define_params(exit);
        }
        let insts = &function.blocks[block].insts;
        let sites = self.plan.sites.as_ref().filter(|_| self.watching.counts);
        let counted = |inst: &InstData| match inst.op {
            Op::Probe(probe @ Probe::Source(SourceProbe::Line | SourceProbe::Way { .. })) => {
                Some(sites?.number_of(ProbeSite { probe, line: inst.line }))
            }
            _ => None,
        };
        let counted_sites: Box<[u32]> = function.insts_of(block).filter_map(counted).collect();
        self.steps.extend((!counted_sites.is_empty()).then_some(Step::Count(counted_sites)));
        let is_write = |inst: &InstData| inst.op.effect() == Effect::Writes && counted(inst).is_none();
        let mut writes = function.insts_of(block).zip(1..).filter(|(inst, _)| is_write(inst));
        let (start, mut next_write) = (self.position, Some(0));
        for &inst in insts {
            self.position += 2;
            if next_write.is_some_and(|position| position <= self.position) {
                next_write = writes
                    .by_ref()
                    .map(|(_, count)| start + 2 * count)
                    .find(|&position| position > self.position);
            }
            if self.lifetimes.is_needed(&function.insts[inst]) && counted(&function.insts[inst]).is_none() {
                self.inst(&function.insts[inst], next_write.unwrap_or(Position::MAX));
            }
        }
        self.position += 2;
    }

    fn inst(&mut self, inst: &InstData, next_write: Position) {
        let function = &self.routine.function;
        if let Op::GlobalAddress(global) = inst.op {
            self.registers[inst.results[0]] = Some(self.plan.object_of_variable(global) as u32);
            return;
        }
        let results: Vec<TypedRegister> = inst.results.iter().map(|&result| self.define(result)).collect();
        let step = match inst.op {
            Op::Arith(op) => {
                let (operands, result) = (self.three_operands(&inst.args), results[0]);
                let run = arith::routine_for(op, operands[inst.args.len() - 1].ty, result.ty);
                let step = ArithStep { op, operands, result, run };
                if matches!(op, Arith::Add | Arith::Offset) { Step::Add(step) } else { Step::Arith(step) }
            }
            Op::Math(math) => {
                let routine = math_routine(math, &function.types_of(&inst.args));
                Step::Math { routine, operands: self.three_operands(&inst.args), result: results[0] }
            }
            Op::Service(service) => Step::Service(Box::new(self.service(service, inst, results))),
            Op::WorkItem(query) => Step::WorkItem { query, result: results[0] },
            Op::SlotAddress(slot) => Step::SlotAddress { slot: self.routine.slots[slot], result: results[0] },
            Op::Load { .. } | Op::Store { .. } | Op::Atomic(_) => {
                let access = self.access(inst, results, next_write);
                if self.watching.bytes && !matches!(access.bound, Bound::Slot(_)) {
                    let note = AccessStep { run: super::watch::note(), values: Vec::new(), ..access };
                    self.steps.push(Step::Access(Box::new(note)));
                }
                if self.watching.can_undo && access.is_write && !self.plan.is_exclusive(access.bound) {
                    let save = AccessStep { run: super::abandon::save(), values: Vec::new(), ..access };
                    self.steps.push(Step::Access(Box::new(save)));
                }
                Step::Access(Box::new(access))
            }
            Op::LoadElement(slot) | Op::StoreElement(slot) => {
                let value = results.first().copied().unwrap_or_else(|| self.operand(inst.args[1]));
                let run = with_word!(value.ty.bytes(), T => {
                    if results.is_empty() { element::store_element::<T>() } else { element::load_element::<T>() }
                });
                let (slot, index) = (self.routine.slots[slot], self.operand(inst.args[0]));
                let offset = self.plan.private_memory.array_offset(&slot, 1);
                Step::Element(Box::new(ElementStep { run, slot, offset, index, value, line: inst.line }))
            }
            Op::Probe(probe) => Step::Probe(Box::new(self.probe(probe, inst, results))),
            Op::Fence => Step::Fence,
            Op::Barrier if self.watching.barriers => Step::WatchedBarrier(inst.line),
            Op::Barrier => Step::Barrier,
            Op::Yield => Step::Yield,
            Op::Regroup => Step::Regroup(self.needed_registers()),
            Op::Call(callee) => self.call(&self.callables[callee.index()], &inst.args, &results),
            Op::GlobalAddress(_) | Op::Phase(_) | Op::Pixels(_) | Op::Rare => {
                unreachable!("{:?} has no step", inst.op)
            }
        };
        self.steps.push(step);
    }

    fn service(&self, service: Service, inst: &InstData, results: Vec<TypedRegister>) -> ServiceStep {
        let function = &self.routine.function;
        ServiceStep {
            service,
            operands: inst.args.iter().map(|&arg| self.operand(arg)).collect(),
            operand_types: function.types_of(&inst.args).to_vec(),
            results,
            result_types: function.types_of(&inst.results).to_vec(),
            line: inst.line,
        }
    }

    /// The registers that are live after the current position.
    fn needed_registers(&self) -> Box<[TypedRegister]> {
        let is_needed = |&(value, register): &(Value, &Option<u32>)| {
            register.is_some_and(|index| index >= self.pinned)
                && self.lifetimes.last_use[value] > self.position
        };
        self.registers.iter().filter(is_needed).map(|(value, _)| self.operand(value)).collect()
    }

    /// Adds the call, and returns the step that it returns to, which fetches the results.
    fn call(&mut self, callee: &Callable, args: &[Value], results: &[TypedRegister]) -> Step {
        let moves = self.moves(args, callee.params.iter().copied(), true);
        self.steps.push(Step::Call(Jump { target: callee.entry, moves }));
        let fetch = |(&index, result): (&u32, &TypedRegister)| Move {
            from: TypedRegister { index, ..*result },
            to: result.index,
            is_last_use: true,
        };
        Step::Jump(Jump {
            target: self.steps.len() as StepIndex + 1,
            moves: callee.results.iter().zip(results).map(fetch).collect(),
        })
    }

    fn access(&self, inst: &InstData, results: Vec<TypedRegister>, next_write: Position) -> AccessStep {
        let mut values = results;
        values.extend(inst.args[1..].iter().map(|&arg| self.operand(arg)));
        let (ty, mut atomic) = (values[0].ty, None);
        let mut size = ty.bytes() * values.len() as u64;
        let run = match inst.op {
            Op::Atomic(kind) => {
                (size, atomic) = (ty.bytes(), Some(AtomicOperation::new(kind, ty)));
                values.resize(3, self.zero());
                match size {
                    2 => atomic::atomic::<u16>(),
                    4 => atomic::atomic::<u32>(),
                    _ => atomic::atomic::<u64>(),
                }
            }
            Op::Store { .. } => with_word!(ty.bytes(), T => store::store::<T>()),
            _ => with_word!(ty.bytes(), T => load::load::<T>()),
        };
        let may_borrow = inst.op == Op::Load { volatile: false }
            && values.len() == 1
            && self.lifetimes.is_used_up_before(inst.results[0], next_write);
        AccessStep { run, may_borrow, values, atomic, ..self.watching(inst, size, inst.op.writes_memory()) }
    }

    fn probe(&self, probe: Probe, inst: &InstData, results: Vec<TypedRegister>) -> ProbeStep {
        let access = probe.has_address().then(|| match probe {
            // The dummy value makes the step record the lanes that are partly in bounds.
            Probe::Access(touch) => AccessStep {
                values: vec![self.zero()],
                ..self.watching(inst, touch.size.into(), touch.writes)
            },
            _ => self.watching(inst, 1, false),
        });
        let service = match probe {
            Probe::Image(image) => Some(ServiceStep {
                result_types: vec![image.element],
                ..self.service(image.service, inst, Vec::new())
            }),
            _ => None,
        };
        let sites = self.plan.sites.as_ref().expect("a plan with probes has their sites");
        let operands = inst.args[access.is_some().into()..].iter().map(|&arg| self.operand(arg)).collect();
        ProbeStep {
            probe,
            site: sites.number_of(ProbeSite { probe, line: inst.line }),
            access,
            service,
            operands,
            results,
        }
    }

    /// Builds a step that only records the bytes at the instruction's address, and moves nothing.
    fn watching(&self, inst: &InstData, size: u64, is_write: bool) -> AccessStep {
        let address = Address::of(&self.routine.function, inst.args[0]);
        AccessStep {
            run: super::watch::note(),
            base: self.operand(address.base),
            index: address.index.map_or(self.zero(), |index| self.operand(index.value)),
            extension: address.index.map_or(Extension::None, |index| index.extension),
            scale: address.index.map_or(0, |index| index.scale),
            displacement: address.displacement,
            bound: self.plan.bound_of(self.origins.of(inst.args[0]), self.routine),
            size,
            is_write,
            may_borrow: false,
            values: Vec::new(),
            atomic: None,
            line: inst.line,
        }
    }

    fn terminator(&mut self, block: Block, results: &[u32]) -> Step {
        let Routine { function, schedule, .. } = self.routine;
        match &function.blocks[block].terminator {
            Terminator::Jump(edge) => Step::Jump(self.edge(edge, true)),
            Terminator::Branch(condition, edges) => {
                let edges = Box::new(edges.each_ref().map(|edge| self.edge(edge, false)));
                Step::Branch { condition: self.operand(*condition), edges }
            }
            Terminator::Return(values) => {
                let moves = self.moves(values, results.iter().copied(), true);
                Step::Jump(Jump { target: schedule.order.len() as StepIndex, moves })
            }
        }
    }

    fn edge(&mut self, edge: &ir::Edge, is_only_edge: bool) -> Jump {
        self.define_params(edge.target);
        let params =
            self.routine.function.blocks[edge.target].params.iter().map(|&param| self.operand(param).index);
        Jump {
            target: self.routine.schedule.position(edge.target) as StepIndex,
            moves: self.moves(&edge.args, params, is_only_edge),
        }
    }

    fn moves(
        &self,
        values: &[Value],
        destinations: impl Iterator<Item = u32>,
        may_consume: bool,
    ) -> Box<[Move]> {
        let moves = values.iter().zip(destinations).map(|(&value, to)| {
            let (from, last_use) =
                (self.operand(value), self.lifetimes.last_use[representative(&self.routine.function, value)]);
            Move {
                from,
                to,
                is_last_use: may_consume && from.index >= self.pinned && last_use <= self.position,
            }
        });
        moves::in_safe_order(moves.collect(), self.scratch)
    }
}
