//! Finds the objects whose atomics a thread may add up by itself, because the kernel cannot tell.

use cranelift_entity::EntitySet;
use serde::{Deserialize, Serialize};
use weftcl_ir::analysis::Origins;
use weftcl_ir::{Arith, Atomic, InstData, Op, Type};

use crate::Plan;

/// The kernel touches the object only by atomics that commute, and uses none of their results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Combinable {
    pub object: usize,
    /// It joins what two threads have gathered.
    pub op: Arith,
    pub ty: Type,
}

impl Plan {
    pub fn combinable_objects(&self) -> Vec<Combinable> {
        let traits = &self.traits;
        if !traits.polls_memory || traits.has_indirect_access || traits.prints {
            return Vec::new();
        }
        // The inner option is empty for an object that is ruled out.
        let mut found: Vec<Option<Option<Combinable>>> = vec![None; self.words.len()];
        for routine in &self.routines {
            let (function, mut used) = (&routine.function, EntitySet::new());
            let origins = Origins::new(function, &routine.schedule.cfg);
            used.extend(function.blocks.keys().flat_map(|block| function.uses_in(block)));
            let combining = |inst: &InstData, object| {
                let (Op::Atomic(Atomic::Update(op)), &[result]) = (inst.op, &inst.results[..]) else {
                    return None;
                };
                let (op, ty) = (if op == Arith::Sub { Arith::Add } else { op }, function.type_of(result));
                (ty.is_integer() && !used.contains(result)).then_some(Combinable { object, op, ty })
            };
            for inst in function.all_insts().filter(|inst| inst.op.accesses_memory()) {
                let object = self.bound_of(origins.of(inst.args[0]), routine).object();
                if let Some(object) =
                    object.filter(|&it| self.words.get(it).is_some_and(|word| word.is_shared()))
                {
                    let own = combining(inst, object);
                    found[object] = Some(own.filter(|_| found[object].is_none_or(|known| known == own)));
                }
            }
        }
        found.into_iter().flatten().flatten().collect()
    }
}
