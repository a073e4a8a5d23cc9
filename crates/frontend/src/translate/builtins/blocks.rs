//! The shuffles, block reads and block writes of cl_intel_subgroups.

use spirv::Op::*;

use super::BuiltinCall;
use crate::library::number_type;
use crate::llvm::Type;
use crate::translate::value::ids_of;
use crate::translate::{Id, Section, Translated, Writer};

impl Writer<'_> {
    pub(super) fn block_function(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let (name, subject) = (call.name.strip_prefix("intel_sub_group_")?, call.types.first()?);
        let mut operands: Vec<Id> = ids_of(call.arguments).into_iter().collect();
        let is_read = name.starts_with("block_read");
        let op = match name {
            "shuffle" => SubgroupShuffleINTEL,
            "shuffle_xor" => SubgroupShuffleXorINTEL,
            "shuffle_up" => SubgroupShuffleUpINTEL,
            "shuffle_down" => SubgroupShuffleDownINTEL,
            _ if subject.ends_with('*') => {
                operands[0] =
                    self.place_at(call.arguments[0], number_type(subject.trim_end_matches('*'))?).id;
                if is_read { SubgroupBlockReadINTEL } else { SubgroupBlockWriteINTEL }
            }
            _ => {
                operands[0] =
                    self.put_result(Section::Body, Bitcast, self.image_type(subject)?, &operands[..1]);
                if is_read { SubgroupImageBlockReadINTEL } else { SubgroupImageBlockWriteINTEL }
            }
        };
        Some(if call.result == Type::VOID {
            self.perform(op, &operands)
        } else {
            self.emit(op, call.result, &operands)
        })
    }
}
