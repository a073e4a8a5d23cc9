//! Replaces assumed arguments by constants, and computes the work-item ids from the positions that code loops over.

use cranelift_entity::SecondaryMap;
use weftcl_ir::Arith::{Add, Mul, UDiv, URem};
use weftcl_ir::{Builder, Function, Op, Type, Value, WorkItem};

use super::given::Specialisation;
use crate::ItemOrder;
use crate::assumptions::Fact;

pub fn arguments(kernel: &mut Function, given: &Specialisation) {
    let mut constants = SecondaryMap::new();
    for &(fact, bits) in given.assumptions.facts() {
        if let Fact::Argument(word) | Fact::Sampler(word) = fact {
            let param = kernel.params()[word];
            constants[param] = Some(kernel.constant(kernel.type_of(param), bits));
        }
    }
    kernel.replace_uses(&constants);
}

pub fn ids(function: &mut Function, given: &Specialisation) {
    let axis = given.assumptions.get(Fact::Axis).unwrap_or(0) as u8;
    let ty = if given.assumptions.has(Fact::SmallIds) { Type::I32 } else { Type::I64 };
    let mut answers = SecondaryMap::new();
    for block in function.blocks.keys() {
        let mut ids = IdBuilder { builder: Builder::new(function, block), item_order: given.item_order, ty };
        for inst in std::mem::take(&mut ids.builder.function.blocks[block].insts) {
            let data = &ids.builder.function.insts[inst];
            let (Op::WorkItem(query), Some(&result)) = (data.op, data.results.first()) else {
                ids.builder.function.blocks[block].insts.push(inst);
                continue;
            };
            let answer = ids.answer(query.with_first_axis(axis));
            answers[result] = Some(ids.builder.resize(answer, Type::I64, true));
        }
    }
    function.replace_uses(&answers);
}

struct IdBuilder<'f> {
    builder: Builder<'f>,
    item_order: ItemOrder,
    /// The type in which ids are computed.
    ty: Type,
}

impl IdBuilder<'_> {
    fn ask(&mut self, query: WorkItem) -> Value {
        let wide = self.builder.emit_one(Op::WorkItem(query), &[], Type::I64);
        self.builder.resize(wide, self.ty, true)
    }

    fn combine(&mut self, op: weftcl_ir::Arith, value: Value, query: WorkItem) -> Value {
        let other = self.ask(query);
        self.builder.arith(op, &[value, other])
    }

    fn answer(&mut self, query: WorkItem) -> Value {
        use WorkItem::*;
        match (query, self.item_order) {
            (GlobalId(d) | LocalId(d) | GroupId(d), ItemOrder::Range) => {
                let position = self.ask(Position(d));
                match query {
                    GlobalId(_) => self.combine(Add, position, GlobalOffset(d)),
                    LocalId(_) => self.combine(URem, position, EnqueuedLocalSize(d)),
                    _ => self.combine(UDiv, position, EnqueuedLocalSize(d)),
                }
            }
            (LocalSize(d), ItemOrder::Range) => self.ask(EnqueuedLocalSize(d)),
            (GlobalId(d), _) => {
                let (group, within) = (self.ask(GroupId(d)), self.answer(LocalId(d)));
                let start = self.combine(Mul, group, EnqueuedLocalSize(d));
                let first = self.combine(Add, start, GlobalOffset(d));
                self.builder.arith(Add, &[first, within])
            }
            (LocalId(d), ItemOrder::Rows) => self.ask(Position(d)),
            (LocalId(d), _) => {
                let item = self.ask(Position(0));
                let rows = (0..d).fold(item, |rest, lower| self.combine(UDiv, rest, LocalSize(lower)));
                self.combine(URem, rows, LocalSize(d))
            }
            _ => self.ask(query),
        }
    }
}
