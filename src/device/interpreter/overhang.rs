//! Finishes the accesses that hang over the edge of their memory.

use std::ops::Range;

use super::batch::Batch;
use super::code::Access;
use crate::device::memory::pointer;

/// A lane whose access failed its check, but has these bytes inside.
pub struct Overhang {
    pub lane: usize,
    pub address: u64,
    pub inside: Range<u64>,
}

impl Batch {
    /// Moves the bytes that are inside, after the access has dealt with all other lanes.
    #[inline(always)]
    pub fn finish_overhangs(&mut self, access: &Access) {
        if !self.overhangs.is_empty() {
            self.move_overhanging_bytes(access);
        }
    }

    #[cold]
    fn move_overhanging_bytes(&mut self, access: &Access) {
        let size = access.values[0].ty.bytes() as usize;
        for Overhang { lane, address, inside } in std::mem::take(&mut self.overhangs) {
            for byte in inside {
                let view = self.registers.view(access.values[byte as usize / size]);
                let own = view.start.wrapping_add((lane & view.lane_mask) * size + byte as usize % size);
                let memory = pointer::<u8>(address.wrapping_add(byte));
                // SAFETY: the byte was found to be allowed. A load's results are in their own storage.
                unsafe {
                    if access.is_write {
                        memory.write(own.read())
                    } else {
                        own.cast_mut().write(memory.read())
                    }
                };
            }
        }
    }
}
