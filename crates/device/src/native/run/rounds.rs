//! Takes a unit through its regions. Each lane has its own place to go on from.
//!
//! For each region there is a row: a flag that says whether any lane waits for it, and then those lanes for each
//! batch. Lanes that reach a barrier are noted for the next round, which starts when no lane of this one can run.

use weftcl_codegen::{Entry, Layout};
use weftcl_ir::Op;

use super::frame::Frame;
use super::loader::LoadedCode;

pub struct Rounds {
    /// Two tables of rows, which are all zero between units, and a spare row.
    words: Vec<u64>,
    row: usize,
    regions: usize,
}

impl Rounds {
    pub fn new(layout: &Layout) -> Rounds {
        let (row, regions) = (layout.batches + 1, layout.waits.len() + 1);
        Rounds { words: vec![0; (2 * regions + 1) * row], row, regions }
    }

    pub fn footprint(&self) -> u64 {
        size_of_val(&self.words[..]) as u64
    }

    fn address(&mut self, row: usize) -> u64 {
        self.words.as_mut_ptr().wrapping_add(row * self.row).expose_provenance() as u64
    }

    /// # Safety
    /// The frame must be filled in for a unit that fits the code and its layout.
    pub unsafe fn run(&mut self, code: &LoadedCode, layout: &Layout, frame: Frame) {
        let (mut now, mut next) = (0, self.regions);
        frame.set(Entry::ThisRound, self.address(now));
        frame.set(Entry::NextRound, self.address(next));
        // SAFETY: as the caller promises.
        unsafe { code.region(0)(frame) };
        let mut is_new_round = false;
        loop {
            let mut has_run = false;
            for (region, &wait) in (1..).zip(&layout.waits) {
                if std::mem::take(&mut self.words[(now + region) * self.row]) != 0 {
                    let row = if wait == Op::Regroup {
                        self.free_sub_groups(layout, now, region)
                    } else {
                        now + region
                    };
                    frame.set(Entry::Due, self.address(row));
                    // SAFETY: as the caller promises.
                    unsafe { code.region(region)(frame) };
                    has_run = true;
                }
            }
            if is_new_round && !has_run {
                return;
            }
            is_new_round = !has_run || !layout.waits.contains(&Op::GiveWay);
            if is_new_round {
                (now, next) = (next, now);
                frame.set(Entry::ThisRound, self.address(now));
                frame.set(Entry::NextRound, self.address(next));
            }
        }
    }

    /// Moves to the spare row the lanes whose sub-groups have nobody who may still come. A batch is one sub-group.
    #[cold]
    fn free_sub_groups(&mut self, layout: &Layout, now: usize, region: usize) -> usize {
        let (own, spare) = ((now + region) * self.row, 2 * self.regions);
        for batch in 1..self.row {
            let may_come = |(other, &wait): (usize, &Op)| {
                (wait != Op::Regroup || other < region) && self.words[(now + other) * self.row + batch] != 0
            };
            if (1..).zip(&layout.waits).any(may_come) {
                self.words[own] |= self.words[own + batch];
            } else {
                self.words[spare * self.row + batch] = std::mem::take(&mut self.words[own + batch]);
            }
        }
        spare
    }
}
