//! The driver computes with IEEE defaults, whatever mode the host has chosen for its thread.

use super::architecture::FloatState;

/// Rounds to nearest, keeps denormals and masks traps until dropped. Then the thread's mode and its
/// exception flags are back as they were.
pub struct DefaultFloatMode {
    saved: FloatState,
}

impl DefaultFloatMode {
    pub fn enter() -> DefaultFloatMode {
        let saved = FloatState::read();
        if !saved.is_default() {
            FloatState::DEFAULT.write();
        }
        DefaultFloatMode { saved }
    }

    /// The same, but with `flushes` denormal operands and results count as zero.
    #[inline]
    pub fn enter_flushing(flushes: bool) -> DefaultFloatMode {
        let mode = DefaultFloatMode::enter();
        if flushes {
            FloatState::FLUSHING.write();
        }
        mode
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if FloatState::read() != self.saved {
            self.saved.write();
        }
    }
}
