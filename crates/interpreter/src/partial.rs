//! Finishes accesses that are partly out of bounds, by moving the bytes that are inside.

use weftcl_exec::PartialAccess;

use super::batch::Batch;
use super::code::AccessStep;

/// A lane whose access failed its check, but has some bytes inside.
pub struct PartialLane {
    pub lane: usize,
    pub part: PartialAccess,
}

impl Batch {
    /// Moves the bytes that are inside, after a load or store has dealt with all other lanes.
    #[inline(always)]
    pub fn finish_partial_lanes(&mut self, access: &AccessStep) {
        if !self.partial_lanes.is_empty() {
            self.move_partial_bytes(access);
        }
    }

    #[cold]
    fn move_partial_bytes(&mut self, access: &AccessStep) {
        let size = access.values[0].ty.bytes() as usize;
        for PartialLane { lane, part } in std::mem::take(&mut self.partial_lanes) {
            for (index, &value) in access.values.iter().enumerate() {
                let view = self.registers.view(value);
                let own = view.start.wrapping_add((lane & view.lane_mask) * size);
                // SAFETY: the bytes were found to be allowed. A load's results are in their own storage.
                unsafe {
                    match access.is_write {
                        true => part.store(index, size, own),
                        false => part.load(index, size, own.cast_mut()),
                    }
                }
            }
        }
    }
}
