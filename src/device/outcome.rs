//! What one submission of a launch leaves behind, besides the memory it wrote.

use parking_lot::Mutex;

use super::{Footprint, PRINTF_BUFFER_SIZE};
use crate::ir::SourceLine;

/// The most faults of one kind that a submission keeps, so that no kind can hide another.
const MAX_FAULTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    Write,
    Read,
    Barrier,
    /// Output of `printf` found no room.
    LostOutput,
}

/// Something that went wrong in a kernel. The launch went on: a stray read gave zero, a write was dropped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {what}")]
pub struct Fault {
    pub kind: FaultKind,
    /// The kernel, and its line if that is known.
    pub place: String,
    pub what: String,
}

impl Fault {
    pub fn is_mistake(&self) -> bool {
        self.kind != FaultKind::LostOutput
    }
}

/// Faults that agree in this are one, whichever work-items have them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FaultSource {
    pub kind: FaultKind,
    /// The kernel's address.
    pub kernel: usize,
    pub line: SourceLine,
    pub object: Option<usize>,
}

/// Shared by the threads that run one submission. It allocates only when there is something to keep.
#[derive(Debug, Default)]
pub struct Outcome {
    printed: Mutex<Vec<u8>>,
    faults: Mutex<Vec<(FaultSource, Fault)>>,
    footprint: Option<Box<Footprint>>,
}

impl Outcome {
    /// Keeps the launch in the interpreter, which fills in the footprint, and also checks barriers.
    pub fn watched(footprint: Footprint) -> Outcome {
        Outcome { footprint: Some(Box::new(footprint)), ..Outcome::default() }
    }

    pub fn footprint(&self) -> Option<&Footprint> {
        self.footprint.as_deref()
    }

    /// Keeps the text of one `printf` in one piece, if there is room for it.
    pub fn print(&self, text: &[u8]) -> bool {
        let mut printed = self.printed.lock();
        let fits =
            printed.len() + text.len() <= PRINTF_BUFFER_SIZE && printed.try_reserve(text.len()).is_ok();
        if fits {
            printed.extend_from_slice(text);
        }
        fits
    }

    pub(super) fn note_fault(&self, source: FaultSource, describe: impl FnOnce() -> Fault) {
        let mut faults = self.faults.lock();
        let alike = faults.iter().filter(|(known, _)| known.kind == source.kind).count();
        if alike < MAX_FAULTS && faults.iter().all(|(known, _)| *known != source) {
            let mut fault = describe();
            fault.what +=
                if alike + 1 == MAX_FAULTS { "; further faults of this kind are not listed" } else { "" };
            faults.push((source, fault));
        }
    }

    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(self.printed.get_mut())
    }

    pub fn take_faults(&mut self) -> Vec<Fault> {
        self.faults.get_mut().drain(..).map(|(_, fault)| fault).collect()
    }
}
