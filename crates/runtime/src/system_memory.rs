//! Under system SVM, a kernel may reach whatever the process has mapped.

use weftcl_builtins::{Region, pointer};
use weftcl_profile::profile;

/// The mapping that holds an address.
pub fn mapping_at(address: u64) -> Option<Region> {
    profile().limits.has_system_svm.then_some(())?;
    let mut mapping =
        region::query(pointer::<u8>(address)).ok().filter(|it| it.is_readable() && !it.is_guarded())?;
    let (size, is_writable) = (mapping.len(), mapping.is_writable());
    // SAFETY: by turning the setting on, the user has vouched that kernels touch only what stays mapped.
    Some(unsafe { Region::new(mapping.as_mut_ptr(), size, is_writable) }.watched_if(true))
}
