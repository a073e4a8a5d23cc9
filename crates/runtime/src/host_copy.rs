//! The host's copy of a buffer or image, on a device whose memory is separate.

use once_cell::sync::OnceCell;

use super::{ALIGNMENT, Allocation, BoxOrigin, Context, Transfer};
use crate::Result;

/// It has the object's layout, so a map copies to the same offset.
pub enum HostCopy {
    /// That of `CL_MEM_USE_HOST_PTR`. A GPU reads it when the object is first used.
    Application { address: usize, is_uploaded: OnceCell<()> },
    /// It is made by the first map, and outlives each unmap.
    Staging(OnceCell<Allocation>),
}

impl HostCopy {
    pub fn new(application: Option<usize>) -> HostCopy {
        let lent = |address| HostCopy::Application { address, is_uploaded: OnceCell::new() };
        application.map_or_else(|| HostCopy::Staging(OnceCell::new()), lent)
    }

    pub fn address(&self) -> Option<usize> {
        match self {
            HostCopy::Application { address, .. } => Some(*address),
            HostCopy::Staging(bytes) => bytes.get().map(Allocation::address),
        }
    }

    pub fn make(&self, context: &Context, size: usize) -> Result<usize> {
        match self {
            HostCopy::Application { address, .. } => Ok(*address),
            HostCopy::Staging(bytes) => bytes
                .get_or_try_init(|| Allocation::new(size, ALIGNMENT, &context.pool))
                .map(Allocation::address),
        }
    }

    /// # Safety
    /// The object's `size` bytes must be at `target`, and the application's at their address.
    pub unsafe fn upload_once(&self, target: usize, size: usize) {
        if let HostCopy::Application { address, is_uploaded } = self {
            is_uploaded.get_or_init(|| {
                let [from, to] = [*address, target].map(|address| BoxOrigin {
                    address,
                    row_pitch: size,
                    slice_pitch: size,
                });
                // SAFETY: as the caller promises.
                unsafe { Transfer::copy(from, to, [size, 1, 1]) }.run_all();
            });
        }
    }
}
