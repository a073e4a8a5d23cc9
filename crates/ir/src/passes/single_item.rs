//! Rewrites a kernel for single-item work-groups: local memory becomes private, and barriers are dropped. Many such
//! groups can then share a batch.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{AddressSpace, Function, Module, Op, Type, WorkItem};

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
