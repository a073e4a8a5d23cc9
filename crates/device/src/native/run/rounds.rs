//! Runs a unit through its phases. Each lane may resume at a different phase.
//!
//! Each phase has a row: a flag that says whether any lane waits to run it, then a mask of those lanes for each batch.
//! Lanes that reach a barrier are recorded for the next round, which starts when no lane of this one can run.

use weftcl_codegen::{CodeLayout, FrameEntry};
use weftcl_ir::Op;

use super::frame::Frame;
use super::loader::LoadedCode;

pub struct Rounds {
    /// Two tables of rows, which are all zero between units, and a spare row.
    words: Vec<u64>,
    row: usize,
    phases: usize,
}

impl Rounds {
    pub fn new(layout: &CodeLayout) -> Rounds {
        let (row, phases) = (layout.batches + 1, layout.waits.len() + 1);
        Rounds { words: vec![0; (2 * phases + 1) * row], row, phases }
    }

    pub fn footprint(&self) -> u64 {
        size_of_val(&self.words[..]) as u64
    }

    fn address(&mut self, row: usize) -> u64 {
        self.words.as_mut_ptr().wrapping_add(row * self.row).expose_provenance() as u64
    }

    /// # Safety
    /// The frame must be filled in for a unit that fits the code and its layout.
    pub unsafe fn run(&mut self, code: &LoadedCode, layout: &CodeLayout, frame: Frame) {
        let (mut now, mut next) = (0, self.phases);
        frame.set(FrameEntry::ThisRound, self.address(now));
        frame.set(FrameEntry::NextRound, self.address(next));
        // SAFETY: as the caller promises.
        unsafe { code.phase(0)(frame) };
        let mut is_new_round = false;
        loop {
            let mut has_run = false;
            for (phase, &wait) in (1..).zip(&layout.waits) {
                if std::mem::take(&mut self.words[(now + phase) * self.row]) != 0 {
                    let row = if wait == Op::Regroup {
                        self.free_sub_groups(layout, now, phase)
                    } else {
                        now + phase
                    };
                    frame.set(FrameEntry::Due, self.address(row));
                    // SAFETY: as the caller promises.
                    unsafe { code.phase(phase)(frame) };
                    has_run = true;
                }
            }
            if is_new_round && !has_run {
                return;
            }
            is_new_round = !has_run || !layout.waits.contains(&Op::Yield);
            if is_new_round {
                (now, next) = (next, now);
                frame.set(FrameEntry::ThisRound, self.address(now));
                frame.set(FrameEntry::NextRound, self.address(next));
            }
        }
    }

    /// Moves to the spare row the sub-groups for which no further lane can still arrive. A batch is one sub-group.
    #[cold]
    fn free_sub_groups(&mut self, layout: &CodeLayout, now: usize, phase: usize) -> usize {
        let (own, spare) = ((now + phase) * self.row, 2 * self.phases);
        for batch in 1..self.row {
            let may_come = |(other, &wait): (usize, &Op)| {
                (wait != Op::Regroup || other < phase) && self.words[(now + other) * self.row + batch] != 0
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
