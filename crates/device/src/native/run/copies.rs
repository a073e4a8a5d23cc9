//! A thread's own copies of objects, in which native code combines its atomics without a lock.

use weftcl_builtins::Region;
use weftcl_exec::{AtomicOperation, AtomicWord};
use weftcl_ir::{Atomic, SubGroup, Type};
use weftcl_plan::Combinable;

/// Between runs, each word of a copy is the identity of its operation.
#[derive(Default)]
pub struct ThreadCopies(Vec<Vec<u64>>);

/// The identity, in each word of eight bytes.
fn blank(&Combinable { op, ty, .. }: &Combinable) -> u64 {
    SubGroup::identity(op, ty) * if ty == Type::I32 { 1 << 32 | 1 } else { 1 }
}

impl ThreadCopies {
    /// Returns the distance from the object, which is aligned, to its copy.
    pub fn prepare(&mut self, number: usize, combined: &Combinable, object: Region) -> u64 {
        self.0.resize(self.0.len().max(number + 1), Vec::new());
        self.0[number].resize(object.size().div_ceil(8) as usize, blank(combined));
        (self.0[number].as_mut_ptr().expose_provenance() as u64).wrapping_sub(object.start())
    }

    /// # Safety
    /// Each word of the object whose copy has changed must be writable.
    pub unsafe fn merge(&mut self, number: usize, combined: &Combinable, object: Region) {
        let (blank, action) =
            (blank(combined), AtomicOperation::new(Atomic::Update(combined.op), combined.ty));
        let words = (object.start()..).step_by(8).zip(&mut self.0[number]);
        for (address, word) in words.filter(|(_, word)| **word != blank) {
            let word = std::mem::replace(word, blank);
            // SAFETY: as the caller promises.
            unsafe {
                match combined.ty {
                    Type::I32 => (address..)
                        .step_by(4)
                        .zip([word as u32, (word >> 32) as u32])
                        .for_each(|(address, half)| apply(action, address, half, blank as u32)),
                    _ => apply(action, address, word, blank),
                }
            }
        }
    }

    pub fn footprint(&self) -> u64 {
        self.0.iter().map(|copy| 8 * copy.capacity() as u64).sum()
    }
}

/// # Safety
/// The address must be writable, unless the operand is the identity.
unsafe fn apply<T: AtomicWord>(action: AtomicOperation, address: u64, operand: T, identity: T) {
    if operand != identity {
        // SAFETY: as the caller promises.
        unsafe { action.run(address, [operand; 2]) };
    }
}
