//! Finishes the accesses that hang over the edge of their memory.

use weftcl_exec::PartialAccess;

use super::batch::Batch;
use super::code::AccessStep;

/// A lane whose access failed its check, but has some bytes inside.
pub struct Overhang {
    pub lane: usize,
    pub part: PartialAccess,
}

impl Batch {
    /// Moves the bytes that are inside, after a load or store has dealt with all other lanes.
    #[inline(always)]
    pub fn finish_overhangs(&mut self, access: &AccessStep) {
        if !self.overhangs.is_empty() {
            self.move_overhanging_bytes(access);
        }
    }

    #[cold]
    fn move_overhanging_bytes(&mut self, access: &AccessStep) {
        let size = access.values[0].ty.bytes() as usize;
        for Overhang { lane, part } in std::mem::take(&mut self.overhangs) {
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
