//! An access in 64 bits. From the top: one more than its unit, a flag for an asynchronous copy, the unit's time or
//! the copy's number, the work-item's place in the unit, and the site. Zero is no access.

/// Where the fields start. A launch gives each the bits that it needs, and the time all the rest.
#[derive(Clone, Copy, Default)]
pub struct StampFormat {
    item: u32,
    time: u32,
    copy: u32,
}

#[derive(Clone, Copy)]
pub struct Stamp {
    pub unit: u64,
    pub is_copy: bool,
    pub time: u64,
    pub item: u32,
    pub site: u32,
}

/// A fast test that proves, for most earlier accesses, that they happen before those of a batch.
#[derive(Clone, Copy)]
pub struct Horizon {
    /// The stamp of the batch's first lane.
    first: u64,
    item: u32,
    /// The stamps in `floor..floor + span` precede the last barrier.
    floor: u64,
    span: u64,
    /// The bits that tell who made an access.
    pub maker: u64,
}

fn bits_for(count: u64) -> u32 {
    u64::BITS - count.leading_zeros()
}

impl StampFormat {
    pub fn new(sites: u64, items: u64, units: u64) -> Option<StampFormat> {
        let (item, copy) = (bits_for(sites), 63u32.checked_sub(bits_for(units + 1))?);
        let time = item + bits_for(items);
        (time < copy).then_some(StampFormat { item, time, copy })
    }

    pub fn last_time(&self) -> u64 {
        (1 << (self.copy - self.time)) - 1
    }

    fn pack(&self, Stamp { unit, is_copy, time, item, site }: Stamp) -> u64 {
        ((unit + 1) << 1 | u64::from(is_copy)) << self.copy
            | time << self.time
            | u64::from(item) << self.item
            | u64::from(site)
    }

    pub fn unpack(&self, bits: u64) -> Stamp {
        let field = |from: u32, to: u32| (bits % (1 << to)) >> from;
        Stamp {
            unit: (bits >> (self.copy + 1)) - 1,
            is_copy: bits >> self.copy & 1 != 0,
            time: field(self.time, self.copy),
            item: field(self.item, self.time) as u32,
            site: field(0, self.item) as u32,
        }
    }

    /// `first` is the access of the batch's first lane. What earlier units left in local memory does not count.
    pub fn horizon(&self, first: Stamp, barrier: u64, is_local: bool) -> Horizon {
        let at = |time| self.pack(Stamp { is_copy: false, time, item: 0, site: 0, ..first });
        let floor = if is_local { 0 } else { at(0) };
        let (all_but_site, time) = (u64::MAX << self.item, self.last_time() << self.time);
        let maker = if first.is_copy { all_but_site } else { all_but_site & !time };
        Horizon { first: self.pack(first), item: self.item, floor, span: at(barrier) - floor, maker }
    }
}

impl Horizon {
    #[inline(always)]
    pub fn stamp(&self, lane: u32) -> u64 {
        self.first + (u64::from(lane) << self.item)
    }

    #[inline(always)]
    pub fn precedes(&self, old: u64, new: u64) -> bool {
        (old.wrapping_sub(self.floor) < self.span) | (old == 0) | ((old ^ new) & self.maker == 0)
    }
}
