//! Memory objects: buffers, sub-buffers and images. Host and device share one copy of each.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_builtins::{Intent, Region};
use weftcl_checks::written;
use weftcl_exec::Reach;

use super::observer::{Contents, Storage, bytes_at, observer};
use super::{ALIGNMENT, Allocation, Context, Destructors, IMAGE_TYPES, Identity, ImageLayout, SharedMemory};
use crate::sys::*;
use crate::{Result, error};

pub enum Backing {
    Own(Allocation),
    /// The application's memory, and the shared allocation that it lies in, if any.
    Host {
        address: usize,
        shared: Option<Arc<SharedMemory>>,
    },
    /// Part of a buffer or image.
    View {
        parent: Arc<Memory>,
        offset: usize,
    },
}

impl Backing {
    pub fn allocate(context: &Context, size: usize) -> Result<Backing> {
        Allocation::new(size, ALIGNMENT, &context.pool).map(Backing::Own)
    }

    /// Whether the bytes are no part of another object.
    fn is_root(&self) -> bool {
        matches!(self, Backing::Own(_) | Backing::Host { shared: None, .. })
    }

    fn address(&self) -> usize {
        match self {
            Backing::Own(allocation) => allocation.address(),
            Backing::Host { address, .. } => *address,
            Backing::View { parent, offset } => parent.address + offset,
        }
    }
}

pub struct Memory {
    pub identity: Identity,
    pub destructors: Destructors,
    pub backing: Backing,
    pub context: Arc<Context>,
    pub flags: cl_mem_flags,
    /// As the application gave them.
    pub properties: Vec<u64>,
    pub image: Option<ImageLayout>,
    address: usize,
    size: usize,
    /// The addresses that open maps have returned, and how often each.
    mappings: Mutex<FxHashMap<usize, usize>>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.context.allocations.remove_buffer(self);
        if let Some(observer) = observer().filter(|_| self.backing.is_root()) {
            observer.freed(bytes_at(self.address, self.size));
        }
    }
}

impl Memory {
    /// # Safety
    /// The backing must hold `size` bytes, and the image if there is one, for as long as the object lives.
    pub unsafe fn new(
        context: Arc<Context>,
        flags: cl_mem_flags,
        backing: Backing,
        size: usize,
        image: Option<ImageLayout>,
    ) -> Memory {
        if let Some(observer) = observer().filter(|_| backing.is_root()) {
            let kind = if image.is_some() { Storage::Image } else { Storage::Buffer };
            let contents = match backing {
                Backing::Own(_) if image.is_none() && flags & CL_MEM_COPY_HOST_PTR == 0 => Contents::Nothing,
                Backing::Own(_) if image.is_none() => Contents::Given,
                _ => Contents::Hidden,
            };
            observer.allocated(kind, bytes_at(backing.address(), size), contents);
        }
        Memory {
            identity: Identity::default(),
            destructors: Destructors::default(),
            address: backing.address(),
            backing,
            context,
            flags,
            properties: Vec::new(),
            image,
            size,
            mappings: Mutex::default(),
        }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn parent(&self) -> Option<&Arc<Memory>> {
        match &self.backing {
            Backing::View { parent, .. } => Some(parent),
            _ => None,
        }
    }

    pub fn object_type(&self) -> cl_mem_object_type {
        let known =
            IMAGE_TYPES.iter().find(|(_, shape)| self.image.is_some_and(|image| image.shape == *shape));
        known.map_or(CL_MEM_OBJECT_BUFFER, |&(object_type, _)| object_type)
    }

    pub fn is_in_svm(&self) -> bool {
        matches!(&self.backing, Backing::Host { shared: Some(memory), .. } if memory.unified.is_none())
            || self.parent().is_some_and(|parent| parent.is_in_svm())
    }

    /// Whether the host has an address for its bytes.
    pub(super) fn is_watchable(&self) -> bool {
        matches!(self.backing, Backing::Host { .. })
            || !self.mappings.lock().is_empty()
            || self.parent().is_some_and(|parent| parent.is_watchable())
    }

    /// What a kernel may touch. Whoever launches with it must hold this object.
    pub(super) fn region(&self) -> Region {
        // Programs do write to buffers that they declared read-only, and GPUs let them. The application's
        // own memory may really be read-only, though.
        let is_lenient = self.flags & CL_MEM_USE_HOST_PTR == 0;
        let is_writable =
            (self.flags & CL_MEM_READ_ONLY == 0 || is_lenient) && self.flags & CL_MEM_IMMUTABLE_EXT == 0;
        let intent = match self.flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY) {
            CL_MEM_READ_ONLY => Intent::ReadOnly,
            CL_MEM_WRITE_ONLY => Intent::WriteOnly,
            _ => Intent::Any,
        };
        // SAFETY: the bytes live as long as `self`, and nothing makes a reference to them.
        unsafe { Region::new(std::ptr::with_exposed_provenance_mut(self.address), self.size, is_writable) }
            .meant_as(intent)
    }

    /// What a kernel's accesses reach when they leave this buffer. A sub-buffer's own flags still decide about writes.
    pub(super) fn reach(&self) -> Reach {
        match self.parent().map(|parent| parent.region()) {
            None => Reach::Object,
            Some(parent) if self.region().is_writable() => Reach::Parent(parent),
            Some(parent) => Reach::Parent(parent.read_only()),
        }
    }

    /// Returns the address for a native kernel, and counts all bytes as written, since it may write any.
    pub fn lend(&self) -> usize {
        written::write(bytes_at(self.address, self.size));
        self.address
    }

    pub fn note_map(&self, address: usize) {
        *self.mappings.lock().entry(address).or_default() += 1;
    }

    pub fn note_unmap(&self, address: usize) -> Result<()> {
        let mut mappings = self.mappings.lock();
        let count = mappings.get_mut(&address);
        let count =
            count.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not a mapping of this object"))?;
        *count -= 1;
        if *count == 0 {
            mappings.remove(&address);
        }
        Ok(())
    }

    pub fn map_count(&self) -> usize {
        self.mappings.lock().values().sum()
    }
}
