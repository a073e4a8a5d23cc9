//! Finds the vectors that the source had, for kernels that do little but stream them.
//!
//! With a lane per work-item, each `float16` that is loaded must be transposed. If the arithmetic is
//! too light to pay for that, a batch is one work-item and the vector's components are the lanes again.
//! The front end writes a vector operation as a run of equal instructions, which is what this looks for.

use cranelift_entity::SecondaryMap;

use super::blueprint::Body;
use crate::ir::{Arith, Function, Inst, Op, Type, Value, Values};

/// A narrower vector fills no register.
const MIN_BYTES: u64 = 32;

#[derive(Default)]
pub struct Packs {
    /// For the first member of each pack, all its members.
    members: SecondaryMap<Value, Values>,
    /// For each member, the first one.
    leaders: SecondaryMap<Value, Option<Value>>,
}

impl Packs {
    pub fn find(body: &Body) -> Packs {
        let (function, mut packs) = (&body.function, Packs::default());
        // The second sweep sees the packs that loops carry.
        for &block in body.schedule.order.iter().chain(&body.schedule.order) {
            let insts = &function.blocks[block].insts;
            for (index, inst) in function.insts_of(block).enumerate() {
                match inst.op {
                    Op::Load { .. } if inst.results.len().is_power_of_two() => {
                        packs.add(function, &inst.results)
                    }
                    Op::Arith(_) => packs.grow(function, &insts[index..]),
                    _ => {}
                }
            }
            for edge in function.blocks[block].terminator.edges() {
                for start in 0..edge.args.len() {
                    let members = &packs.members[edge.args[start]];
                    if edge.args[start..].starts_with(members) {
                        packs.add(
                            function,
                            &function.blocks[edge.target].params[start..start + members.len()],
                        );
                    }
                }
            }
        }
        packs
    }

    fn add(&mut self, function: &Function, values: &[Value]) {
        let bytes: u64 = values.iter().map(|&value| function.type_of(value).bytes()).sum();
        if bytes >= MIN_BYTES && values.iter().all(|&value| self.leaders[value].is_none()) {
            values.iter().for_each(|&value| self.leaders[value] = Some(values[0]));
            self.members[values[0]] = Values::from_slice(values);
        }
    }

    /// Packs the leading instructions if each does the same to its member of a pack.
    fn grow(&mut self, function: &Function, insts: &[Inst]) {
        let first = &function.insts[insts[0]];
        let ty = function.type_of(first.results[0]);
        let Some(source) =
            first.args.iter().map(|&arg| &self.members[arg]).find(|members| !members.is_empty())
        else {
            return;
        };
        let run = insts.iter().map(|&inst| &function.insts[inst]).zip(source);
        let alike = run.take_while(|(inst, member)| {
            inst.op == first.op && inst.args.contains(member) && function.type_of(inst.results[0]) == ty
        });
        let results: Values = alike.map(|(inst, _)| inst.results[0]).collect();
        let is_independent = |&result: &Value| {
            function.producer(result).is_some_and(|inst| !inst.args.iter().any(|arg| results.contains(arg)))
        };
        if results.len() == source.len()
            && results.iter().all(is_independent)
            && ty != Type::Bool
            && first.op != Op::Arith(Arith::Select)
        {
            self.add(function, &results);
        }
    }

    /// The members of the pack that holds a value.
    pub fn of(&self, value: Value) -> Option<&[Value]> {
        self.leaders[value].map(|leader| &self.members[leader][..])
    }
}
