//! Calls: of the kernel's own functions, of the shared built-in routines, and of the driver.

use std::mem::offset_of;

use super::lanes::Rep;
use super::{Batch, Emitter};
use crate::device::builtins::math_routine;
use crate::device::native::frame::{Entry, Frame, SPILL_COUNT, Site, Task};
use crate::device::native::llvm::{Ty, Val, int, int32, list};
use crate::device::native::shape::Shape;
use crate::ir::{Arith, FunctionId, InstData, Math, SUB_GROUP_SIZE, Service, SourceLine, SubGroup, Type};

impl Emitter<'_, '_> {
    fn result_struct(&self, types: &[Type]) -> String {
        format!("{{{}}}", list(types.iter().map(|&ty| self.vector_type(ty))))
    }

    /// The parameters that every function takes before its own.
    fn context(&self, mask: Val) -> Vec<Val> {
        [self.frame, self.batch.private, mask].into_iter().chain(self.batch.position).collect()
    }

    /// Gives the function's signature.
    pub fn called_function(&mut self, index: usize) -> Result<String, String> {
        let function = &self.body.function;
        let [private, x, y, z] = [(); 4].map(|()| self.code.register(Ty::scalar(Type::I64)));
        self.batch = Batch { position: [x, y, z], private, state: int(0) };
        let (everyone, mask) = (self.mask, self.code.register(self.mask.ty));
        let mut params = self.context(mask);
        self.mask = if self.width == 1 { everyone } else { mask };
        for &param in function.params() {
            let shape = self.shapes.of(param);
            let held = self.code.register(self.held_type(function.type_of(param), shape));
            self.values[param] = Some(Rep::of_shape(shape, held));
            params.push(held);
        }
        let (results, mut packed) = (self.result_struct(&function.returns), "undef".to_owned());
        for (field, value) in self.blocks()?.into_iter().enumerate() {
            packed =
                self.code.assign_untyped(format_args!("insertvalue {results} {packed}, {value}, {field}"));
        }
        self.code.statement(format_args!("ret {results} {packed}"));
        Ok(format!("internal {results} @function{index}({})", list(params)))
    }

    pub fn call(&mut self, callee: FunctionId, inst: &InstData) -> Vec<Val> {
        let (blueprint, index) = (self.shared.blueprint, self.shared.plan.routine_index(callee));
        let callee = &blueprint.bodies[index].function;
        let mut args = self.context(self.mask);
        args.extend(
            callee
                .params()
                .iter()
                .zip(&inst.args)
                .map(|(&param, &arg)| self.held(arg, blueprint.shapes[index].of(param))),
        );
        let results = self.result_struct(&callee.returns);
        let packed =
            self.code.assign_untyped(format_args!("call {results} @function{index}({})", list(args)));
        let fields = callee.returns.iter().enumerate();
        fields
            .map(|(field, &ty)| {
                self.code
                    .assign(self.vector_type(ty), format_args!("extractvalue {results} {packed}, {field}"))
            })
            .collect()
    }

    /// Puts a value where a routine can read it. There a `Bool` is a byte.
    fn pass(&mut self, slot: usize, mut value: Val, ty: Type) -> Val {
        if ty == Type::Bool {
            let predicate = self.predicate(value);
            value = self.code.convert("zext", predicate, Type::I8);
        }
        self.spill(slot, value)
    }

    fn fetch(&mut self, slot: usize, ty: Ty) -> Val {
        let address = self.spill_slot(slot);
        if ty.element != Type::Bool {
            return self.code.load(ty, address);
        }
        let bytes = self.code.load(ty.with(Type::I8), address);
        self.test("icmp ne", bytes, bytes.ty.constant(0))
    }

    pub fn math(&mut self, math: Math, inst: &InstData) -> Rep {
        let (function, shape) = (&self.body.function, self.shapes.of(inst.results[0]));
        let lanes = if shape == Shape::Uniform { 0 } else { self.width };
        let mut args = [self.spill_slot(3), int(0), int(0), int(0), int(lanes.max(1) as u64)];
        for (slot, &arg) in inst.args.iter().enumerate() {
            let held = self.held(arg, shape);
            args[slot + 1] = self.pass(slot, held, function.type_of(arg));
        }
        let routines = &mut self.shared.layout.routines;
        routines.push(math_routine(math, &function.types_of(&inst.args)));
        let entry = Entry::Math(routines.len() - 1);
        let routine = self.load_entry(entry);
        self.code.call(routine, &args);
        Rep::of_shape(shape, self.fetch(3, Ty { element: function.type_of(inst.results[0]), lanes }))
    }

    pub fn service(&mut self, service: Service, inst: &InstData) -> Result<Vec<Val>, String> {
        let function = &self.body.function;
        let (operands, results) =
            (function.types_of(&inst.args).to_vec(), function.types_of(&inst.results).to_vec());
        let values: Vec<Val> = inst.args.iter().map(|&arg| self.vector(arg)).collect();
        if let Service::SubGroup(operation) = service
            && operands[0] != Type::Bool
            && let Some(result) = self.sub_group(operation, &values, operands[0])
        {
            return Ok(vec![result]);
        }
        if operands.len() + results.len() > SPILL_COUNT {
            return Err(format!("a built-in call has more than {SPILL_COUNT} values"));
        }
        values
            .into_iter()
            .zip(&operands)
            .enumerate()
            .for_each(|(slot, (value, &ty))| _ = self.pass(slot, value, ty));
        let (first_result, lanes) = (operands.len(), self.width);
        self.call_driver(
            Task::Service { service, operands, results: results.clone() },
            inst.line,
            [int(0); 2],
        );
        Ok((first_result..)
            .zip(results)
            .map(|(slot, element)| self.fetch(slot, Ty { element, lanes }))
            .collect())
    }

    pub fn call_driver(&mut self, task: Task, line: SourceLine, words: [Val; 2]) {
        let site = int32(self.shared.layout.sites.len() as u32);
        self.shared.layout.sites.push(Site { task, line });
        let fields = [0, 8, 16]
            .map(|d| offset_of!(Frame, position) + d)
            .into_iter()
            .chain([offset_of!(Frame, private)]);
        for (offset, value) in fields.zip(self.batch.position.into_iter().chain([self.batch.private])) {
            let address = self.in_frame(offset);
            self.code.store(value, address);
        }
        let (helper, active) = (self.load_entry(Entry::Helper), self.bits(self.mask));
        self.code.call(helper, &[self.frame, site, active, words[0], words[1]]);
    }

    /// The operations that are a few shuffles, in the order of steps that the IR prescribes.
    fn sub_group(&mut self, operation: SubGroup, operands: &[Val], ty: Type) -> Option<Val> {
        let (lanes, width) = (0..self.width, self.width);
        let padded = |this: &mut Self, bits: u64| {
            let padding = operands[0].ty.constant(bits);
            (this.blend(this.mask, operands[0], padding), padding)
        };
        let combine = |this: &mut Self, op: Arith, a: Val, b: Val| this.arith(op, &[a, b], ty, ty);
        let steps = |size: usize| (0..size.ilog2()).map(|step| 1 << step);
        let from_below = |step: usize| {
            lanes
                .clone()
                .map(move |lane| if lane % SUB_GROUP_SIZE >= step { lane - step } else { width + lane })
        };
        match operation {
            SubGroup::Reduce { op, cluster } => {
                let (start, _) = padded(self, SubGroup::identity(op, ty));
                Some(steps(usize::from(cluster).min(SUB_GROUP_SIZE)).fold(start, |all, step: usize| {
                    let low = if op.commutes() {
                        all
                    } else {
                        self.code.shuffle(all, all, lanes.clone().map(|lane| lane & !step))
                    };
                    let high = self.code.shuffle(
                        all,
                        all,
                        lanes.clone().map(|lane| if op.commutes() { lane ^ step } else { lane | step }),
                    );
                    combine(self, op, low, high)
                }))
            }
            SubGroup::Scan { op, exclusive } => {
                let (start, identity) = padded(self, SubGroup::identity(op, ty));
                let start = if exclusive { self.code.shuffle(start, identity, from_below(1)) } else { start };
                Some(steps(SUB_GROUP_SIZE).fold(start, |all, step| {
                    let below = self.code.shuffle(all, identity, from_below(step));
                    let combined = combine(self, op, below, all);
                    self.code.shuffle(
                        combined,
                        all,
                        lanes
                            .clone()
                            .map(|lane| if lane % SUB_GROUP_SIZE >= step { lane } else { width + lane }),
                    )
                }))
            }
            SubGroup::Shuffle => {
                let (values, _) = padded(self, 0);
                let own_start = |lane: usize| lane - lane % SUB_GROUP_SIZE;
                if let Some(pick) = operands[1].as_constant() {
                    return Some(self.code.shuffle(
                        values,
                        values,
                        lanes.map(|lane| own_start(lane) + pick as usize % SUB_GROUP_SIZE),
                    ));
                }
                let (table, ramp) = (self.spill(0, values), operands[1].ty.ramp(0, 1));
                let (starts, picks) = (
                    self.code.shuffle(ramp, ramp, lanes.map(own_start)),
                    self.code.with_constant("and", operands[1], SUB_GROUP_SIZE as u64 - 1),
                );
                let indices = self.code.binary("add", starts, picks);
                Some(self.code.gather(ty, table, indices, ty.bytes()))
            }
            SubGroup::Ballot => None,
        }
    }
}
