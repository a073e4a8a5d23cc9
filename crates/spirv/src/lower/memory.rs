//! Variables, loads, stores and address arithmetic.

use std::rc::Rc;

use smallvec::smallvec;
use spirv::{MemoryAccess, Op, StorageClass};
use weftcl_ir as ir;
use weftcl_ir::Type::{Bool, I8, I64};
use weftcl_ir::{AddressSpace, Arith, Service, Value, Values};

use super::Lowerer;
use super::probes::Style;
use crate::binary::{Id, Words};
use crate::constants::InitialBytes;
use crate::error::{Result, refuse};
use crate::expand::Emit;
use crate::types::{ScalarRun, Type, TypeKind};

/// Whether the optional memory operands that start here say so.
pub fn is_volatile(words: Words<'_>) -> bool {
    words.0.first().is_some_and(|mask| mask & MemoryAccess::VOLATILE.bits() != 0)
}

impl<'m> Lowerer<'_, 'm> {
    /// The address in a pointer, and the type that is there.
    pub(super) fn pointer(&mut self, id: Id) -> Result<(Value, Rc<Type>)> {
        let operand = self.operand(id)?;
        let (_, pointee) = self.scope.pointee(&operand.ty)?;
        Ok((operand.parts[0], pointee))
    }

    /// The address of a new private variable.
    pub(super) fn allocate(&mut self, ty: &Type, alignment: u64) -> Value {
        let slot = self.b.function.add_slot(ty.size.max(1), ty.align.max(alignment));
        self.b.emit_one(ir::Op::SlotAddress(slot), &[], I64)
    }

    pub(super) fn variable(&mut self, id: Id, pointer: &Type, words: Words<'m>) -> Result<Values> {
        let (StorageClass::Function, ty) = self.scope.pointee(pointer)? else {
            refuse!("a variable in a function must be in the Function storage class");
        };
        let address = self.allocate(&ty, self.scope.module.decorations(id).alignment);
        self.probe_variable(id, address, ty.size);
        if let Ok(initial) = words.get(1) {
            let initial = self.operand(initial)?;
            self.store_runs(address, &initial.ty.runs()?, &initial.parts, Style::PLAIN);
        }
        Ok(smallvec![address])
    }

    pub(super) fn load_instruction(&mut self, ty: &Type, words: Words<'m>) -> Result<Values> {
        let id = words.get(0)?;
        if !self.values.contains_key(&id)
            && let InitialBytes::BuiltIn(name) = self.scope.constant(id)?.contents
        {
            return self.built_in(name, ty);
        }
        let address = self.scalar(id)?;
        Ok(self.load_runs(address, &ty.runs()?, Style::of(ty, words.skip(1))))
    }

    pub(super) fn store_instruction(&mut self, words: Words<'m>) -> Result<()> {
        let (address, object) = (self.scalar(words.get(0)?)?, self.operand(words.get(1)?)?);
        self.store_runs(address, &object.ty.runs()?, &object.parts, Style::of(&object.ty, words.skip(2)));
        Ok(())
    }

    pub(super) fn load_runs(&mut self, address: Value, runs: &[ScalarRun], style: Style) -> Values {
        let volatile = style.volatile;
        self.probe_subscripts(address);
        let mut parts = Values::new();
        for run in runs.iter().flat_map(|run| run.accesses()) {
            let at = self.b.offset_by(address, run.offset);
            let stored = if run.element == Bool { I8 } else { run.element };
            self.probe_access(at, false, stored.bytes() * run.count as u64, style);
            for part in
                self.b.emit(ir::Op::Load { volatile }, &[at], &[stored; ScalarRun::LONGEST][..run.count])
            {
                parts.push(if run.element == Bool { self.b.with_constant(Arith::Ne, part, 0) } else { part });
            }
        }
        parts
    }

    pub(super) fn store_runs(&mut self, address: Value, runs: &[ScalarRun], parts: &[Value], style: Style) {
        self.probe_subscripts(address);
        let mut parts = parts.iter();
        for run in runs.iter().flat_map(|run| run.accesses()) {
            let mut args: Values = smallvec![self.b.offset_by(address, run.offset)];
            for &part in parts.by_ref().take(run.count) {
                args.push(if run.element == Bool { self.b.resize(part, I8, false) } else { part });
            }
            self.probe_access(args[0], true, run.element.bytes() * run.count as u64, style);
            self.b.emit(ir::Op::Store { volatile: style.volatile }, &args, &[]);
        }
    }

    /// With `steps_first`, the first index moves over whole objects, as C's pointer arithmetic does.
    pub(super) fn access_chain(
        &mut self,
        steps_first: bool,
        result: &Type,
        words: Words<'m>,
    ) -> Result<Values> {
        let (mut address, mut ty) = self.pointer(words.get(0)?)?;
        let is_private = matches!(result.kind, TypeKind::Pointer(StorageClass::Function, _));
        // llvm-spirv 17 to 19 steps over bytes without casting the base. Only the result's type shows it.
        if let (true, [_, _], Ok((_, pointee))) = (steps_first, words.0, self.scope.pointee(result))
            && pointee.size == 1
        {
            ty = pointee;
        }
        for (position, &index) in words.skip(1).0.iter().enumerate() {
            let (base, is_inside) = (address, !steps_first || position > 0);
            let length = match ty.kind {
                TypeKind::Array(_, length @ 1..)
                    if is_inside && is_private && !self.is_variable(base, ty.size) =>
                {
                    Some(length)
                }
                _ => None,
            };
            ty = match &ty.kind {
                _ if !is_inside => ty,
                TypeKind::Array(element, _) | TypeKind::Vector(element) => element.clone(),
                _ => {
                    let member = ty.member(self.scope.integer(index)?)?;
                    (address, ty) = (self.b.offset_by(address, member.offset), member.ty);
                    self.follow_subscripts(base, address, None);
                    continue;
                }
            };
            let index = self.scalar(index)?;
            address = self.b.element_address(address, index, ty.size);
            if address != base {
                self.follow_subscripts(base, address, length.map(|length| (index, length)));
            }
        }
        Ok(smallvec![address])
    }

    pub(super) fn pointer_query(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        const LOCAL_MEMORY: u64 = 0x100;
        const GLOBAL_MEMORY: u64 = 0x200;
        let ((address, pointee), to) = (self.pointer(words.get(0)?)?, ty.element()?);
        let result = match op {
            Op::SizeOf => self.b.constant(to, pointee.size),
            Op::PtrDiff => {
                let other = self.scalar(words.get(1)?)?;
                let bytes = self.b.arith(Arith::Sub, &[address, other]);
                let count = self.b.with_constant(Arith::SDiv, bytes, pointee.size);
                self.b.resize(count, to, true)
            }
            Op::GenericPtrMemSemantics => {
                let is_local = self.points_into(address, AddressSpace::Local);
                let [local, global] = [LOCAL_MEMORY, GLOBAL_MEMORY].map(|bits| self.b.constant(to, bits));
                self.b.select(is_local, local, global)
            }
            // Its type has told the space, even if it points into another work-item's or group's memory.
            _ if self
                .named_classes
                .get(&words.get(0)?)
                .is_some_and(|&class| words.get(1).is_ok_and(|asked| asked == class as u32)) =>
            {
                address
            }
            _ => {
                let space = match StorageClass::from_u32(words.get(1)?) {
                    Some(StorageClass::CrossWorkgroup) => AddressSpace::Global,
                    Some(StorageClass::Workgroup) => AddressSpace::Local,
                    Some(StorageClass::Function) => AddressSpace::Private,
                    _ => refuse!("a generic pointer cannot point into this storage class"),
                };
                let (is_inside, null) = (self.points_into(address, space), self.b.constant(I64, 0));
                self.b.select(is_inside, address, null)
            }
        };
        Ok(smallvec![result])
    }

    fn points_into(&mut self, address: Value, space: AddressSpace) -> Value {
        self.b.emit_one(ir::Op::Service(Service::PointsInto(space)), &[address], Bool)
    }
}
