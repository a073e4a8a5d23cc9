//! The private memory of a batch's work-items.

use weftcl_builtins::Region;

/// The frames of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Frames {
    pub all: Region,
    pub stride: u64,
}

impl Frames {
    pub const NONE: Frames = Frames { all: Region::EMPTY, stride: 0 };

    #[inline]
    pub fn of_lane(&self, lane: usize) -> Region {
        self.all.part(lane as u64 * self.stride, self.stride)
    }

    /// The frame that an address is in, if any.
    #[inline]
    pub fn around(&self, address: u64) -> Region {
        let lane = address.wrapping_sub(self.all.start()).checked_div(self.stride);
        lane.map_or(Region::EMPTY, |lane| self.of_lane(lane as usize))
    }
}
