//! What one submission of a launch leaves behind, besides the memory it wrote.

use parking_lot::Mutex;

use super::{Footprint, PRINTF_BUFFER_SIZE};

/// Something that a kernel did wrong. The launch went on: a stray read gave zero, a write was dropped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// Shared by the threads that run one submission. It allocates only when there is something to keep.
#[derive(Debug, Default)]
pub struct Outcome {
    printed: Mutex<Vec<u8>>,
    fault: Mutex<Option<Box<Fault>>>,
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

    /// Keeps a fault if it is the first.
    pub(super) fn note_fault(&self, describe: impl FnOnce() -> String) {
        self.fault.lock().get_or_insert_with(|| Box::new(Fault(describe())));
    }

    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(self.printed.get_mut())
    }

    /// The first fault.
    pub fn take_fault(&mut self) -> Option<Box<Fault>> {
        self.fault.get_mut().take()
    }
}
