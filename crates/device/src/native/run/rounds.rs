//! Runs a unit through its phases. Each lane may resume at a different phase.
//!
//! A phase names those that come after it in a [table](CodeLayout::row_start). Lanes that reach a barrier are recorded in
//! the table for the next round, which starts when no lane of this one can run.

use weftcl_codegen::{CodeLayout, FrameEntry};
use weftcl_ir::passes::Wait;

use super::frame::Frame;
use super::loader::LoadedCode;

/// Two tables, which are all zero between units, and a spare row.
pub struct Rounds(Vec<u64>);

fn table_words(layout: &CodeLayout) -> usize {
    layout.row_start(layout.waits.len() + 1)
}

impl Rounds {
    pub fn new(layout: &CodeLayout) -> Rounds {
        Rounds(vec![0; 2 * table_words(layout) + layout.batches])
    }

    pub fn footprint(&self) -> u64 {
        size_of_val(&self.0[..]) as u64
    }

    #[inline(always)]
    fn address(&mut self, word: usize) -> u64 {
        self.0.as_mut_ptr().wrapping_add(word).expose_provenance() as u64
    }

    /// # Safety
    /// The frame must be filled in for a unit that fits the code and its layout.
    pub unsafe fn run(&mut self, code: &LoadedCode, layout: &CodeLayout, frame: Frame) {
        let (mut now, mut next, mut phase) = (0, table_words(layout), 0);
        loop {
            frame.set(FrameEntry::ThisRound, self.address(now));
            frame.set(FrameEntry::NextRound, self.address(next));
            // SAFETY: as the caller promises.
            unsafe { code.phase(phase)(frame) };
            // The phases of a round take turns, since one may be waiting for another.
            let due = self
                .take_due(layout, now, phase + 1)
                .or_else(|| self.take_due(layout, now, 0))
                .or_else(|| {
                    (now, next) = (next, now);
                    self.take_due(layout, now, 0)
                });
            let Some(due) = due else { return };
            let row = match layout.waits[due - 1] {
                Wait::Regroup => self.free_sub_groups(layout, now, due),
                Wait::Barrier | Wait::Yield => now + layout.row_start(due),
            };
            frame.set(FrameEntry::Due, self.address(row));
            phase = due;
        }
    }

    /// Clears and returns the first flag of a table from that of `first` on.
    #[inline(always)]
    fn take_due(&mut self, layout: &CodeLayout, table: usize, first: usize) -> Option<usize> {
        let mut wanted = u64::MAX << (first % 64);
        for word in first / 64..layout.flag_words() {
            let flags = self.0[table + word] & std::mem::replace(&mut wanted, u64::MAX);
            if flags != 0 {
                self.0[table + word] ^= 1 << flags.trailing_zeros();
                return Some(word * 64 + flags.trailing_zeros() as usize);
            }
        }
        None
    }

    /// Moves to the spare row the sub-groups for which no further lane can still arrive. A batch is one sub-group.
    #[cold]
    fn free_sub_groups(&mut self, layout: &CodeLayout, now: usize, phase: usize) -> usize {
        let (own, spare) = (now + layout.row_start(phase), 2 * table_words(layout));
        for batch in 0..layout.batches {
            let may_come = |(other, &wait): (usize, &Wait)| {
                (wait != Wait::Regroup || other < phase) && self.0[now + layout.row_start(other) + batch] != 0
            };
            if !(1..).zip(&layout.waits).any(may_come) {
                self.0[spare + batch] = std::mem::take(&mut self.0[own + batch]);
            } else if self.0[own + batch] != 0 {
                self.0[now + phase / 64] |= 1 << (phase % 64);
            }
        }
        spare
    }
}
