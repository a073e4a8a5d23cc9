//! A command that the driver could not carry out leaves stale data, so its queue's next blocking call fails.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::sys::CL_OUT_OF_RESOURCES;
use crate::{Result, error};

/// The first failure of a queue since its last blocking call.
#[derive(Default)]
pub struct UnreportedFailure {
    /// Lets the usual case skip the lock.
    is_pending: AtomicBool,
    message: Mutex<Option<String>>,
}

impl UnreportedFailure {
    #[cold]
    pub fn note(&self, message: &str) {
        let mut first = self.message.lock();
        first.get_or_insert_with(|| message.into());
        self.is_pending.store(true, Ordering::Release);
    }

    pub fn is_pending(&self) -> bool {
        self.is_pending.load(Ordering::Acquire)
    }

    /// Returns the pending failure as an error, to one caller only.
    #[inline]
    pub fn report(&self) -> Result<()> {
        if !self.is_pending() {
            return Ok(());
        }
        let mut first = self.message.lock();
        self.is_pending.store(false, Ordering::Release);
        first.take().map_or(Ok(()), |message| Err(error!(CL_OUT_OF_RESOURCES, "{message}")))
    }
}
