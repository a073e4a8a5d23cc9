//! Packs: in a batch of one work-item, the components of a source's vector held as one vector.

use super::Emitter;
use super::lanes::Rep;
use crate::device::native::llvm::{Ty, Val, int32};
use crate::device::native::shape::Shape;
use crate::ir::{Arith, Value, Values};

impl Emitter<'_, '_> {
    /// Gives each member its lane. LLVM drops the ones that nothing uses alone.
    pub fn unpack(&mut self, members: &[Value], vector: Val) {
        self.packed.insert(members[0], vector);
        for (lane, &member) in (0..).zip(members) {
            self.values[member] = Some(Rep::affine(self.code.extract(vector, int32(lane)), 0));
        }
    }

    /// Any values of one type as a vector.
    pub fn pack(&mut self, values: &[Value]) -> Val {
        if self.packs.of(values[0]) == Some(values) {
            return self.packed[&values[0]];
        }
        let first = self.held(values[0], Shape::Uniform);
        let splat = self.code.splat(first, values.len());
        let others = values.iter().enumerate().filter(|&(_, &value)| value != values[0]);
        others.fold(splat, |vector, (lane, &value)| {
            let scalar = self.held(value, Shape::Uniform);
            self.code.assign(vector.ty, format_args!("insertelement {vector}, {scalar}, i32 {lane}"))
        })
    }

    pub fn packed_arith(&mut self, op: Arith, members: &[Value]) {
        let function = &self.body.function;
        let operands_of =
            |member: Value| function.producer(member).map(|inst| inst.args.clone()).unwrap_or_default();
        let mut rows: Vec<Values> = members.iter().map(|&member| operands_of(member)).collect();
        // The optimiser sorts commuting operands, in each component by itself.
        let family = |value: Value| self.packs.of(value).map_or(value, |pack| pack[0]);
        let leading = family(rows[0][0]);
        rows.iter_mut()
            .filter(|row| op.commutes() && family(row[1]) == leading)
            .for_each(|row| row.swap(0, 1));

        let columns = (0..rows[0].len()).map(|index| rows.iter().map(|row| row[index]).collect::<Values>());
        let args: Vec<Val> = columns.map(|column| self.pack(&column)).collect();
        let vector = self.arith(op, &args, args[args.len() - 1].ty.element, function.type_of(members[0]));
        self.unpack(members, vector);
    }

    /// What an edge passes for the parameter at `index`. A pack's first member carries all of it.
    pub fn argument(&mut self, params: &[Value], args: &[Value], index: usize) -> Val {
        match self.packs.of(params[index]) {
            None => self.held(args[index], self.shapes.of(params[index])),
            Some(members) if members[0] == params[index] => self.pack(&args[index..index + members.len()]),
            Some(_) => Ty::scalar(self.body.function.type_of(params[index])).constant(0),
        }
    }

    pub fn receive(&mut self, param: Value, held: Val) {
        match self.packs.of(param) {
            None => self.values[param] = Some(Rep::of_shape(self.shapes.of(param), held)),
            Some(members) if members[0] == param => self.unpack(members, held),
            Some(_) => {}
        }
    }
}
