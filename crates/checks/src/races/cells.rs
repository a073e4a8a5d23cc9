//! The last accesses to each word of a block of memory, or to each byte once part of a word has been accessed.

use weftcl_builtins::pointer;
use weftcl_interpreter::{Column, LaneAccess};

use super::stamp::Horizon;

pub const BLOCK_BYTES: u64 = 512;

/// The kinds of access, in the order of a block's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellAccess {
    Write,
    Read,
    AtomicWrite,
    AtomicRead,
}

impl CellAccess {
    /// The other kinds that it clashes with.
    fn rivals(self) -> &'static [CellAccess] {
        match self {
            CellAccess::Write => &[CellAccess::Read, CellAccess::AtomicWrite, CellAccess::AtomicRead],
            CellAccess::Read => &[CellAccess::Write, CellAccess::AtomicWrite],
            CellAccess::AtomicWrite => &[CellAccess::Write, CellAccess::Read],
            CellAccess::AtomicRead => &[CellAccess::Write],
        }
    }
}

/// One word or byte of each lane's access.
#[derive(Clone, Copy)]
pub struct CellVisit<'a> {
    pub kind: CellAccess,
    pub horizon: Horizon,
    /// The distance from a lane's address to the word or byte.
    pub offset: u64,
    pub width: u64,
    /// The address of the first block.
    pub start: u64,
    /// What a plain store writes.
    pub values: &'a [Column],
}

/// An earlier access that no barrier puts before a lane's.
pub struct RaceCandidate {
    pub earlier: u64,
    pub visit: LaneAccess,
}

#[derive(Default)]
pub struct ShadowBlock {
    /// For each kind of access, the latest stamp, and the stamp unordered with it from the least related work-item.
    /// Whatever races with any access of that kind races with one of those two. A row is empty until it is needed.
    rows: [[Box<[u64]>; 2]; 4],
    has_bytes: bool,
    counted: u32,
}

impl CellVisit<'_> {
    #[inline(always)]
    pub fn place(&self, visit: &LaneAccess) -> u64 {
        visit.address + self.offset - self.start
    }

    #[inline(always)]
    fn cell(&self, visit: &LaneAccess) -> usize {
        ((self.place(visit) % BLOCK_BYTES) >> self.width.trailing_zeros()) as usize
    }

    /// Stores a lane's bits ahead of the store itself, so that memory holds what the latest write wrote. Gives
    /// whether they differ from what was there.
    #[inline(always)]
    fn store(&self, visit: &LaneAccess, compares: bool) -> bool {
        let (bits, at) =
            (Column::piece(self.values, visit.lane, self.offset, self.width), visit.address + self.offset);
        // SAFETY: the lane was found to be allowed to write these bytes.
        unsafe {
            if self.width == 4 {
                let differs = compares && pointer::<u32>(at).read_unaligned() != bits;
                pointer::<u32>(at).write_unaligned(bits);
                differs
            } else {
                pointer::<u8>(at).replace(bits as u8) != bits as u8
            }
        }
    }
}

impl ShadowBlock {
    /// Returns the bytes allocated since the last call. The header counts twice, for the hash table's spare capacity.
    pub fn growth(&mut self) -> u64 {
        let rows: usize = self.rows.as_flattened().iter().map(|row| size_of_val(&**row)).sum();
        let bytes = (2 * size_of::<ShadowBlock>() + rows) as u32;
        (bytes - std::mem::replace(&mut self.counted, bytes)).into()
    }

    /// Compares and records the accesses of lanes that all lie in this block. Returns whether the block has grown.
    pub fn visit(
        &mut self,
        pass: &CellVisit,
        visits: &[LaneAccess],
        clashes: &mut Vec<RaceCandidate>,
    ) -> bool {
        if pass.width == 4 && self.has_bytes {
            let bytes = (0..4).map(|byte| CellVisit { offset: pass.offset + byte, width: 1, ..*pass });
            return bytes.fold(false, |has_grown, pass| self.visit(&pass, visits, clashes) | has_grown);
        }
        let is_refined = pass.width == 1 && !std::mem::replace(&mut self.has_bytes, true);
        if is_refined {
            let rows = self.rows.as_flattened_mut().iter_mut();
            rows.for_each(|row| *row = row.iter().flat_map(|&stamp| [stamp; 4]).collect());
        }
        for row in pass
            .kind
            .rivals()
            .iter()
            .flat_map(|&kind| &self.rows[kind as usize])
            .filter(|row| !row.is_empty())
        {
            for visit in visits {
                let earlier = row[pass.cell(visit)];
                if !pass.horizon.precedes(earlier, pass.horizon.stamp(visit.lane)) {
                    clashes.push(RaceCandidate { earlier, visit: *visit });
                }
            }
        }
        let has_grown = match pass.kind {
            CellAccess::Write => self.record::<true>(pass, visits, clashes),
            _ => self.record::<false>(pass, visits, clashes),
        };
        has_grown || is_refined
    }

    fn record<const IS_STORE: bool>(
        &mut self,
        pass: &CellVisit,
        visits: &[LaneAccess],
        clashes: &mut Vec<RaceCandidate>,
    ) -> bool {
        let ([latest, others], pass, mut has_grown) = (&mut self.rows[pass.kind as usize], *pass, false);
        let mut blank = || {
            has_grown = true;
            vec![0; (BLOCK_BYTES / pass.width) as usize].into_boxed_slice()
        };
        if latest.is_empty() {
            *latest = blank();
        }
        for visit in visits {
            let (cell, horizon) = (pass.cell(visit), &pass.horizon);
            let new = horizon.stamp(visit.lane);
            let old = std::mem::replace(&mut latest[cell], new);
            let is_open = !horizon.precedes(old, new);
            if IS_STORE {
                let other = others.get(cell).copied().filter(|&other| !horizon.precedes(other, new));
                if pass.store(visit, is_open || other.is_some()) {
                    let open = is_open.then_some(old).into_iter().chain(other);
                    clashes.extend(open.map(|earlier| RaceCandidate { earlier, visit: *visit }));
                }
            }
            if is_open {
                if others.is_empty() {
                    *others = blank();
                }
                let (other, distance) = (others[cell], |stamp: u64| (stamp ^ new) & horizon.maker);
                others[cell] = if horizon.precedes(other, new) | (distance(old) >= distance(other)) {
                    old
                } else {
                    other
                };
            }
        }
        has_grown
    }
}
