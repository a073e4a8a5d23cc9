//! Lays out a batch's private variables.
//!
//! Those that are reached by address lie in one frame for each work-item, and no pointer gets out of its own frame.
//! Interleaved arrays follow the frames, and are reached only by index.

use cranelift_entity::{EntitySet, PrimaryMap};
use serde::{Deserialize, Serialize};
use weftcl_ir::{Function, Op, Slot, SlotData};

use crate::Packer;

/// Lets every row of an interleaved array start on a vector's boundary.
const ARRAY_ALIGNMENT: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SlotPlace {
    /// The offset in the frame, or in one work-item's share of the interleaved arrays.
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PrivateLayout {
    frame: Packer,
    arrays: Packer,
}

impl PrivateLayout {
    /// A layout with room for either of the two. That suffices because only one chain of calls is active at a time.
    pub fn overlay(self, other: PrivateLayout) -> PrivateLayout {
        let larger = |a: Packer, b: Packer| Packer { size: a.size.max(b.size), align: a.align.max(b.align) };
        PrivateLayout { frame: larger(self.frame, other.frame), arrays: larger(self.arrays, other.arrays) }
    }

    pub fn place(&mut self, function: &Function) -> PrimaryMap<Slot, SlotPlace> {
        let mut interleaved = EntitySet::new();
        for inst in function.all_insts() {
            if let Op::LoadElement(slot) | Op::StoreElement(slot) = inst.op {
                interleaved.insert(slot);
            }
        }
        let places = function.slots.iter().map(|(slot, data)| {
            let offset = match interleaved.contains(slot) {
                true => self.arrays.place(data.size, ARRAY_ALIGNMENT),
                false => self.frame.place(data.size, data.align),
            };
            SlotPlace { offset, size: data.size }
        });
        places.collect()
    }

    /// Places slots with gaps, so that a pointer that overruns one variable does not land in the next at once.
    pub fn place_apart(&mut self, function: &Function) -> PrimaryMap<Slot, SlotPlace> {
        const GAP: u64 = 32;
        let place = |data: &SlotData| {
            self.frame.place(GAP, 1);
            SlotPlace { offset: self.frame.place(data.size, data.align), size: data.size }
        };
        function.slots.values().map(place).collect()
    }

    /// Gives the frame a second half, in which the checks mark what has been written of the first.
    pub fn doubled(mut self) -> PrivateLayout {
        self.frame.size = self.frame_stride().saturating_mul(2);
        self
    }

    pub fn align(&self) -> u64 {
        self.frame.align.max(ARRAY_ALIGNMENT)
    }

    /// The bytes from one work-item's frame to the next.
    pub fn frame_stride(&self) -> u64 {
        self.frame.size.checked_next_multiple_of(self.align()).unwrap_or(u64::MAX)
    }

    pub fn bytes_per_item(&self) -> u64 {
        self.frame_stride().saturating_add(self.arrays.size)
    }

    /// Where an interleaved array starts in the memory of a batch with room for `lanes` work-items.
    pub fn array_offset(&self, slot: &SlotPlace, lanes: u64) -> u64 {
        (self.frame_stride() + slot.offset) * lanes
    }
}
