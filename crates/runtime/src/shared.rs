//! Memory that the application knows by its address alone: SVM, and unified shared memory.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use weftcl_builtins::Region;
use weftcl_profile::profile;

use super::custody::{Custodian, Custody};
use super::observer::{Contents, Storage};
use super::users::Users;
use super::{Allocation, Device};
use crate::sys::*;

pub struct SharedMemory {
    bytes: Allocation,
    /// SVM has none.
    pub unified: Option<Unified>,
    /// The host may use it without a map or a copy.
    pub(super) is_watchable: bool,
    custody: OnceCell<Arc<Custody>>,
}

/// What the application said of a unified allocation. All kinds are plain memory of the process.
pub struct Unified {
    /// A `CL_MEM_TYPE_*_INTEL`.
    pub kind: cl_uint,
    pub device: Option<Arc<Device>>,
    pub flags: cl_bitfield,
    pub(super) users: Users,
}

impl Unified {
    pub fn new(kind: cl_uint, device: Option<Arc<Device>>, flags: cl_bitfield) -> Unified {
        Unified { kind, device, flags, users: Users::default() }
    }
}

impl SharedMemory {
    pub fn svm(bytes: Allocation, flags: cl_bitfield) -> SharedMemory {
        SharedMemory {
            bytes,
            unified: None,
            is_watchable: flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0,
            custody: OnceCell::new(),
        }
    }

    pub fn unified(bytes: Allocation, unified: Unified) -> SharedMemory {
        SharedMemory {
            bytes,
            is_watchable: unified.kind != CL_MEM_TYPE_DEVICE_INTEL,
            unified: Some(unified),
            custody: OnceCell::new(),
        }
    }

    pub fn address(&self) -> usize {
        self.bytes.address()
    }

    pub fn size(&self) -> usize {
        self.bytes.size()
    }

    /// Returns the number of bytes from an address inside the allocation to its end.
    pub fn left_from(&self, address: usize) -> usize {
        self.address() + self.size() - address
    }

    pub fn custody(self: &Arc<Self>) -> Option<&Arc<Custody>> {
        let (start, owner) = (self.address(), Arc::downgrade(self));
        // SAFETY: the bytes are this allocation's own.
        let new =
            || unsafe { Custody::new(start, start..start + self.size(), profile().is_stand_in(), owner) };
        (!self.is_watchable && Custodian::is_needed()).then(|| self.custody.get_or_init(new))
    }

    pub fn storage(&self) -> Storage {
        if self.unified.is_some() { Storage::Unified } else { Storage::Svm }
    }

    pub(super) fn contents(&self) -> Contents {
        if self.is_watchable { Contents::Hidden } else { Contents::Nothing }
    }

    /// Whoever launches with the region must hold this object.
    pub(super) fn region(&self) -> Region {
        // SAFETY: the bytes live as long as `self`, and nothing makes a reference to them.
        unsafe { Region::new(std::ptr::with_exposed_provenance_mut(self.address()), self.size(), true) }
            .watched_if(self.is_watchable)
    }
}
