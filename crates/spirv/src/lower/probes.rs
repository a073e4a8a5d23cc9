//! Tells the checks what the IR would otherwise forget: orders, scopes, alignments, padding and the bounds of arrays.

use smallvec::{SmallVec, smallvec};
use spirv::{MemoryAccess, MemorySemantics};
use weftcl_ir as ir;
use weftcl_ir::Type::I64;
use weftcl_ir::{AccessRole, Fence, MemoryOrder, Ordering, Probe, ProbedAccess, Value};

use super::Lowerer;
use crate::binary::{Id, Words};
use crate::expand::{Emit, counted_loop};
use crate::types::{ScalarRun, Type, TypeKind};

/// How a load or store came about.
#[derive(Clone, Copy)]
pub struct Style {
    pub volatile: bool,
    pub alignment: u64,
    pub role: AccessRole,
}

impl Style {
    pub const PLAIN: Style = Style { volatile: false, alignment: 1, role: AccessRole::Plain };
    pub const INTERNAL: Style = Style { role: AccessRole::Internal, ..Style::PLAIN };

    /// From the optional memory operands that start here. Without an alignment among them, only a vector's is
    /// certain: a scalar may lie in a packed struct.
    pub fn of(ty: &Type, words: Words<'_>) -> Style {
        let natural = if matches!(ty.kind, TypeKind::Vector(_)) { ty.align } else { 1 };
        let alignment = stated_alignment(words).filter(|_| !ty.is_aggregate()).unwrap_or(natural);
        Style {
            volatile: super::memory::is_volatile(words),
            alignment: alignment.min(ty.align),
            ..Style::PLAIN
        }
    }

    pub fn probe(self, writes: bool, size: u64) -> ir::Op {
        let alignment = 1 << (self.alignment | size.next_power_of_two()).trailing_zeros();
        ir::Op::Probe(Probe::Access(ProbedAccess { writes, size: size as u8, alignment, role: self.role }))
    }
}

pub fn stated_alignment(words: Words<'_>) -> Option<u64> {
    match words.0 {
        &[mask, alignment, ..] if mask & MemoryAccess::ALIGNED.bits() != 0 => Some(alignment.into()),
        _ => None,
    }
}

/// Whether a run of a struct is certain to be a member that the program means.
pub fn is_member(mut ty: &Type, run: ScalarRun) -> bool {
    let mut offset = run.offset;
    loop {
        match &ty.kind {
            TypeKind::Array(element, _) => (ty, offset) = (element, offset % element.size.max(1)),
            // A union arrives as a struct of its largest member, and perhaps some bytes more.
            TypeKind::Struct(members)
                if members.len() == 1 || members.len() == 2 && is_bytes(&members[1].ty) =>
            {
                return offset == 0 && run.count == 1;
            }
            TypeKind::Struct(members) => match members.iter().rfind(|member| member.offset <= offset) {
                // Clang also writes the padding before an aligned member as bytes.
                Some(member) if !is_bytes(&member.ty) => (ty, offset) = (&member.ty, offset - member.offset),
                _ => return false,
            },
            _ => return true,
        }
    }
}

fn is_bytes(ty: &Type) -> bool {
    matches!(&ty.kind, TypeKind::Array(element, _) if element.size == 1)
}

/// The indices that led to an address, each with the length of its array.
pub type Subscripts = SmallVec<[(Value, u64); 2]>;

impl Lowerer<'_, '_> {
    pub(super) fn has_probes(&self) -> bool {
        self.program.options.probes
    }

    pub(super) fn probe(&mut self, probe: Probe, operands: &[Value]) {
        if self.has_probes() {
            self.b.emit(ir::Op::Probe(probe), operands, &[]);
        }
    }

    pub(super) fn probe_access(&mut self, address: Value, writes: bool, size: u64, style: Style) {
        if self.has_probes() {
            self.b.emit(style.probe(writes, size), &[address], &[]);
        }
    }

    pub(super) fn probe_variable(&mut self, id: Id, address: Value, size: u64) {
        if self.has_probes() {
            self.program.names.push(self.scope.module.debug_name(id).unwrap_or_default());
            let name = self.program.names.len() as u64 - 1;
            let [size, name] = [size, name].map(|number| self.b.constant(I64, number));
            self.declared.insert(id, [address, size, name]);
            self.probe_restart(id);
        }
    }

    pub(super) fn probe_restart(&mut self, variable: Id) {
        if let Some(operands) = self.declared.get(&variable).copied() {
            self.probe(Probe::Declare, &operands);
        }
    }

    /// An access is checked against a whole variable anyway.
    pub(super) fn is_variable(&self, address: Value, size: u64) -> bool {
        let function = &self.b.function;
        let op = function.producer(address).map(|inst| inst.op);
        matches!(op, Some(ir::Op::SlotAddress(slot)) if function.slots[slot].size == size)
    }

    /// `address` is made from `base`, perhaps by a step into an array.
    pub(super) fn follow_subscripts(&mut self, base: Value, address: Value, step: Option<(Value, u64)>) {
        if self.has_probes() && (step.is_some() || self.subscripts.contains_key(&base)) {
            let known = self.subscripts.get(&base).into_iter().flatten().copied();
            let all = step.into_iter().chain(known).take(4).collect();
            self.subscripts.insert(address, all);
        }
    }

    pub(super) fn probe_subscripts(&mut self, address: Value) {
        for (index, length) in self.subscripts.get(&address).cloned().unwrap_or_default() {
            let operands = [self.b.resize(index, I64, true), self.b.constant(I64, length)];
            self.probe(Probe::Subscript, &operands);
        }
    }

    pub(super) fn probe_events(&mut self, count: Value, list: Value) {
        let [zero, one] = [0, 1].map(|bits| self.b.constant(I64, bits));
        counted_loop(&mut self.b, [zero, count, one], &[], |b, index, _| {
            let place = b.element_address(list, index, 8);
            b.emit(Style::PLAIN.probe(false, 8), &[place], &[]);
            let event = b.load(place, I64);
            b.emit(ir::Op::Probe(Probe::CopyAwaited), &[event], &[]);
            smallvec![]
        });
    }

    /// What is not constant counts as the strongest.
    pub(super) fn fence_of(&self, scope: Id, semantics: Id) -> Fence {
        use MemorySemantics as Bits;
        let bits = Bits::from_bits_retain(self.scope.integer(semantics).unwrap_or(u64::MAX) as u32);
        let has = |side| bits.intersects(side | Bits::ACQUIRE_RELEASE | Bits::SEQUENTIALLY_CONSISTENT);
        let order = match (has(Bits::ACQUIRE), has(Bits::RELEASE)) {
            (true, true) => MemoryOrder::Both,
            (true, false) => MemoryOrder::Acquire,
            (false, true) => MemoryOrder::Release,
            _ if bits.is_empty() => MemoryOrder::Unstated,
            _ => MemoryOrder::Relaxed,
        };
        Fence {
            ordering: Ordering { order, is_wide: self.reaches_other_groups(scope) },
            local: bits.contains(Bits::WORKGROUP_MEMORY),
            global: bits.intersects(Bits::CROSS_WORKGROUP_MEMORY | Bits::IMAGE_MEMORY),
        }
    }
}
