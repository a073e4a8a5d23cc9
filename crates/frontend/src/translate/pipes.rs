//! The calls that clang makes of the functions on pipes. Each ends with the packet's size and alignment.

use spirv::Op::*;
use spirv::Scope;

use super::{Id, Section, Translated, Writer};
use crate::llvm::Type;

impl Writer<'_> {
    pub fn pipe_type(&self, is_write: bool) -> Id {
        self.declare(TypePipe, &[is_write.into()])
    }

    /// Functions pass pipes, queues, events and reservations as pointers. This gives one its own type.
    pub fn handle(&self, ty: Id, value: Translated) -> Id {
        self.put_result(Section::Body, Bitcast, ty, &[value.id])
    }

    /// An instruction whose result is a handle, which is then passed as `to`.
    pub fn emit_handle(&self, op: spirv::Op, ty: Id, operands: &[Id], to: Type) -> Translated {
        self.emit(Bitcast, to, &[self.put_result(Section::Body, op, ty, operands)])
    }

    pub fn pipe_call(&self, name: &str, ty: Type, arguments: &[Translated]) -> Option<Translated> {
        let reservation = || self.declare(TypeReserveId, &[]);
        if name == "_Z19is_valid_reserve_id13ocl_reserveid" {
            return Some(self.emit(IsValidReserveId, ty, &[self.handle(reservation(), *arguments.first()?)]));
        }
        let name = name.strip_prefix("__").filter(|name| name.contains("_pipe"))?;
        let (scope, name) = match name.split_once("_group_") {
            Some(("work", rest)) => (Some(Scope::Workgroup), rest),
            Some((_, rest)) => (Some(Scope::Subgroup), rest),
            None => (None, name),
        };
        let op = match (name, scope) {
            ("read_pipe_2", None) => ReadPipe,
            ("write_pipe_2", None) => WritePipe,
            ("read_pipe_4", None) => ReservedReadPipe,
            ("write_pipe_4", None) => ReservedWritePipe,
            ("reserve_read_pipe", None) => ReserveReadPipePackets,
            ("reserve_write_pipe", None) => ReserveWritePipePackets,
            ("commit_read_pipe", None) => CommitReadPipe,
            ("commit_write_pipe", None) => CommitWritePipe,
            ("reserve_read_pipe", _) => GroupReserveReadPipePackets,
            ("reserve_write_pipe", _) => GroupReserveWritePipePackets,
            ("commit_read_pipe", _) => GroupCommitReadPipe,
            ("commit_write_pipe", _) => GroupCommitWritePipe,
            ("get_pipe_num_packets_ro" | "get_pipe_num_packets_wo", None) => GetNumPipePackets,
            ("get_pipe_max_packets_ro" | "get_pipe_max_packets_wo", None) => GetMaxPipePackets,
            _ => return None,
        };
        let (commits, is_write) =
            (name.starts_with("commit"), name.contains("write") || name.ends_with("_wo"));
        let operand = |(index, &argument): (usize, &Translated)| match index {
            0 => self.handle(self.pipe_type(is_write), argument),
            1 if commits || name.ends_with('4') => self.handle(reservation(), argument),
            _ => argument.id,
        };
        let scope = scope.map(|scope| self.int(scope as u32).id);
        let operands = Vec::from_iter(scope.into_iter().chain(arguments.iter().enumerate().map(operand)));
        Some(match name.starts_with("reserve") {
            true => self.emit_handle(op, reservation(), &operands, ty),
            false if commits => self.perform(op, &operands),
            false => self.emit(op, ty, &operands),
        })
    }
}
