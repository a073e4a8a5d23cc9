//! Copies of memory. A small one is loads and stores of its own types, so that it can be optimised away.

use std::rc::Rc;

use smallvec::smallvec;
use spirv::{Op, StorageClass};
use weftcl_ir as ir;
use weftcl_ir::Type::{Bool, I8, I64};
use weftcl_ir::{AccessRole, Probe, Value, Values};

use super::Lowerer;
use super::memory::is_volatile;
use super::probes::{Style, is_member, stated_alignment};
use crate::binary::{Id, Words};
use crate::error::Result;
use crate::expand::{Emit, counted_loop};
use crate::types::{ScalarRun, Type};

/// The most values that a copy moves without a loop.
const UNROLLED_VALUES: u64 = 64;

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn copy_instruction(&mut self, op: Op, words: Words<'m>) -> Result<()> {
        let [target_id, source_id] = words.first()?;
        let ((target, pointee), source) = (self.pointer(target_id)?, self.scalar(source_id)?);
        if op == Op::CopyMemory {
            return self.copy_object(target, source, &pointee, is_volatile(words.skip(2)));
        }
        let (size, access) = (self.scalar(words.get(2)?)?, words.skip(3));
        let alignment = stated_alignment(access).unwrap_or(1);
        self.copy_sized([target, source], &[target_id, source_id], size, alignment, is_volatile(access))
    }

    /// What the `pointers` pointed to before they were cast may tell how best to copy.
    pub(super) fn copy_sized(
        &mut self,
        [target, source]: [Value; 2],
        pointers: &[Id],
        size: Value,
        alignment: u64,
        volatile: bool,
    ) -> Result<()> {
        let Some(bytes) = self.b.function.as_constant(size) else {
            let count = self.b.resize(size, I64, false);
            self.copy_in_loop(target, source, count, I8, volatile);
            return Ok(());
        };
        let fitting = |id: &Id| self.uncast.get(id).filter(|ty| ty.size == bytes).map(Rc::clone);
        if let Some(ty) = pointers.iter().find_map(fitting) {
            return self.copy_object(target, source, &ty, volatile);
        }
        self.copy_bytes(target, source, bytes, alignment, volatile);
        Ok(())
    }

    pub(super) fn copy_object(
        &mut self,
        target: Value,
        source: Value,
        ty: &Type,
        volatile: bool,
    ) -> Result<()> {
        if ty.scalars > UNROLLED_VALUES {
            self.copy_bytes(target, source, ty.size, ty.align, volatile);
            return Ok(());
        }
        // Padding is copied too: in a union, it may be where another member's bytes are.
        let (members, mut runs, mut end) = (ty.runs()?, Vec::new(), 0);
        for &run in &members {
            cover(end, run.offset, 8, &mut runs);
            runs.push(ScalarRun { element: if run.element == Bool { I8 } else { run.element }, ..run });
            end = run.offset + run.element.bytes() * run.count as u64;
        }
        cover(end, ty.size, 8, &mut runs);
        let is_meant =
            |run: ScalarRun| members.iter().any(|it| it.offset == run.offset) && is_member(ty, run);
        self.copy_runs(target, source, &runs, volatile, is_meant);
        Ok(())
    }

    fn copy_bytes(&mut self, target: Value, source: Value, bytes: u64, alignment: u64, volatile: bool) {
        // Units of the data's own size keep a private array's accesses alike.
        let unit = if alignment == 4 { ir::Type::I32 } else { I64 };
        let (mut runs, mut done) = (Vec::new(), 0);
        if bytes / unit.bytes() > UNROLLED_VALUES {
            let count = self.b.constant(I64, bytes / unit.bytes());
            self.copy_in_loop(target, source, count, unit, volatile);
            done = bytes - bytes % unit.bytes();
        }
        cover(done, bytes, unit.bytes(), &mut runs);
        // Nothing starts with padding.
        self.copy_runs(target, source, &runs, volatile, |run| run.offset == 0);
    }

    fn copy_runs(
        &mut self,
        target: Value,
        source: Value,
        runs: &[ScalarRun],
        volatile: bool,
        is_member: impl Fn(ScalarRun) -> bool,
    ) {
        let filler = Style { volatile, role: AccessRole::Filler, ..Style::PLAIN };
        let parts = self.load_runs(source, runs, filler);
        let mut rest = &parts[..];
        for &run in runs {
            let role =
                if self.has_probes() && is_member(run) { AccessRole::Member } else { AccessRole::Filler };
            self.store_runs(target, &[run], rest, Style { role, ..filler });
            rest = &rest[run.count..];
        }
    }

    fn copy_in_loop(&mut self, target: Value, source: Value, count: Value, unit: ir::Type, volatile: bool) {
        let [zero, one] = [0, 1].map(|bits| self.b.constant(I64, bits));
        let style = self.has_probes().then_some(Style { role: AccessRole::Filler, ..Style::PLAIN });
        counted_loop(&mut self.b, [zero, count, one], &[], |b, index, _| {
            let [to, from] = [target, source].map(|start| b.element_address(start, index, unit.bytes()));
            style.inspect(|style| _ = b.emit(style.probe(false, unit.bytes()), &[from], &[]));
            let value = b.emit_one(ir::Op::Load { volatile }, &[from], unit);
            style.inspect(|style| _ = b.emit(style.probe(true, unit.bytes()), &[to], &[]));
            b.emit(ir::Op::Store { volatile }, &[to, value], &[]);
            Values::new()
        });
    }

    /// The work-items share the elements among them. Waiting for the event is a barrier.
    pub(super) fn async_copy(&mut self, words: Words<'m>) -> Result<Values> {
        let [_, target, source, count, stride, event] = words.first()?;
        let (target, source) = (self.operand(target)?, self.scalar(source)?);
        let (class, ty) = self.scope.pointee(&target.ty)?;
        let (count, stride) = (self.integer(count, I64, false)?, self.integer(stride, I64, false)?);
        let element = ty.element()?;
        let types = vec![element; (ty.size / element.bytes()) as usize];
        let (first, step) = (self.linear_local_id(), self.group_size());
        let role = AccessRole::Async { is_padded: ty.scalars == 3 };
        let style = self.has_probes().then_some(Style { role, ..Style::PLAIN });
        let event = match style {
            Some(_) => {
                let given = self.scalar(event)?;
                self.b.emit(ir::Op::Probe(Probe::CopyStarts), &[given], &[I64])
            }
            None => self.parts(event)?,
        };
        counted_loop(&mut self.b, [first, count, step], &[], |b, index, _| {
            let strided = b.arith(ir::Arith::Mul, &[index, stride]);
            let (to, from) =
                if class == StorageClass::Workgroup { (index, strided) } else { (strided, index) };
            let from = b.element_address(source, from, ty.size);
            let mut args: Values = smallvec![b.element_address(target.parts[0], to, ty.size)];
            style.inspect(|style| _ = b.emit(style.probe(false, ty.size), &[from], &[]));
            args.extend(b.emit(ir::Op::Load { volatile: false }, &[from], &types));
            style.inspect(|style| _ = b.emit(style.probe(true, ty.size), &args[..1], &[]));
            b.emit(ir::Op::Store { volatile: false }, &args, &[]);
            Values::new()
        });
        Ok(event)
    }
}

/// Adds naturally aligned integers of up to `widest` bytes that cover the bytes from `offset` to `end`.
fn cover(mut offset: u64, end: u64, widest: u64, runs: &mut Vec<ScalarRun>) {
    while offset < end {
        let fits = |bytes: &u64| *bytes <= widest.min(end - offset) && offset.is_multiple_of(*bytes);
        let element = [8, 4, 2].into_iter().find(fits).and_then(ir::Type::integer).unwrap_or(I8);
        runs.push(ScalarRun { offset, element, count: 1 });
        offset += element.bytes();
    }
}
