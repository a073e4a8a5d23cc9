//! Rewrites a kernel for single-item work-groups: local memory becomes private, barriers are dropped, and a group's id
//! is its work-item's. Many such groups can then share a batch.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{AddressSpace, Arith, Builder, Function, Module, Op, Type, WorkItem};

pub fn run(kernel: &mut Function, module: &Module) {
    let (mut slots, mut answers) = (FxHashMap::default(), SecondaryMap::new());
    for block in kernel.blocks.keys() {
        for inst in std::mem::take(&mut kernel.blocks[block].insts) {
            let answer = match kernel.insts[inst].op {
                Op::Barrier => continue,
                Op::GlobalAddress(id) if module.globals[id].space == AddressSpace::Local => {
                    let global = &module.globals[id];
                    let slot = *slots.entry(id).or_insert_with(|| kernel.add_slot(global.size, global.align));
                    kernel.insts[inst].op = Op::SlotAddress(slot);
                    None
                }
                Op::WorkItem(WorkItem::GroupCount(d)) => {
                    kernel.insts[inst].op = Op::WorkItem(WorkItem::GlobalSize(d));
                    None
                }
                Op::WorkItem(WorkItem::GroupId(d)) => {
                    let (result, mut b) = (kernel.insts[inst].results[0], Builder::new(kernel, block));
                    let [id, offset] = [WorkItem::GlobalId(d), WorkItem::GlobalOffset(d)]
                        .map(|it| b.emit_one(Op::WorkItem(it), &[], Type::I64));
                    answers[result] = Some(b.arith(Arith::Sub, &[id, offset]));
                    continue;
                }
                Op::WorkItem(WorkItem::LocalId(_)) => Some(0),
                Op::WorkItem(WorkItem::LocalSize(_) | WorkItem::EnqueuedLocalSize(_)) => Some(1),
                _ => None,
            };
            if let Some(answer) = answer {
                let constant = kernel.constant(Type::I64, answer);
                answers[kernel.insts[inst].results[0]] = Some(constant);
            }
            kernel.blocks[block].insts.push(inst);
        }
    }
    kernel.replace_uses(&answers);
}
