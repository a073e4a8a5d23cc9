//! Gives the checks a view of a value's lanes that does not depend on its type.

/// Any lane of the batch can be read. Those that are not active hold anything.
#[derive(Clone, Copy)]
pub struct Column {
    start: *const u8,
    /// Applied to a lane's number. It is zero if all lanes have the same value.
    lane_mask: u32,
    pub bytes: u8,
}

impl Column {
    pub const ZERO: Column = Column { start: std::ptr::from_ref(&0u64).cast(), lane_mask: 0, bytes: 8 };

    /// # Safety
    /// While the column is used, `lane_mask + 1` lanes of this size must be readable at `start`.
    pub unsafe fn new(start: *const u8, lane_mask: u32, bytes: u8) -> Column {
        Column { start, lane_mask, bytes }
    }

    /// The zero-extended bits.
    #[inline(always)]
    pub fn get(self, lane: u32) -> u64 {
        let lane = (lane & self.lane_mask) as usize;
        // SAFETY: the mask keeps the lane among those that are readable.
        unsafe {
            match self.bytes {
                4 => self.start.cast::<u32>().add(lane).read_unaligned().into(),
                8 => self.start.cast::<u64>().add(lane).read_unaligned(),
                2 => self.start.cast::<u16>().add(lane).read_unaligned().into(),
                _ => self.start.add(lane).read().into(),
            }
        }
    }

    /// Whether the column is uniform and zero.
    pub fn is_zero(self) -> bool {
        self.lane_mask == 0 && self.get(0) == 0
    }

    /// Returns `width` bytes at `offset` of the values, laid out adjacently as in memory. `width` is 1 or 4, and
    /// divides `offset`.
    #[inline(always)]
    pub fn piece(values: &[Column], lane: u32, offset: u64, width: u64) -> u32 {
        let size = u64::from(values[0].bytes);
        let from = |offset: u64| {
            values[(offset >> size.trailing_zeros()) as usize].get(lane) >> (8 * (offset & (size - 1)))
        };
        let mut bits = from(offset);
        for step in (size..width).step_by(size as usize) {
            bits |= from(offset + step) << (8 * step);
        }
        bits as u32 & u32::MAX >> (32 - 8 * width)
    }
}
