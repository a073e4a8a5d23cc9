//! Memory objects: buffers, sub-buffers, images and pipes. Host and device share one copy of each, unless the profile
//! has separate memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weftcl_builtins::{Intent, Region};
use weftcl_checks::written;
use weftcl_exec::Reach;
use weftcl_host::config::settings;
use weftcl_profile::profile;

use super::custody::Custody;
use super::host_copy::HostCopy;
use super::observer::{Contents, Hazard, Storage, bytes_at, observer};
use super::{
    ALIGNMENT, Allocation, BoxOrigin, Context, Destructors, IMAGE_TYPES, Identity, ImageLayout, PipeShape,
    SharedMemory,
};
use crate::sys::*;
use crate::{Result, error};

pub enum Backing {
    Own(Allocation),
    /// The device's bytes, which the host sees only through a copy.
    Separate(Allocation, Box<HostCopy>),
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
    /// `application` is the address of `CL_MEM_USE_HOST_PTR`, and `shared` the allocation that it lies in.
    pub fn new(
        context: &Context,
        size: usize,
        application: Option<usize>,
        shared: Option<Arc<SharedMemory>>,
    ) -> Result<Backing> {
        let allocate = || Allocation::new(size, ALIGNMENT, &context.pool)?.charged_to(&context.devices);
        let is_separate = profile().is_stand_in() && profile().has_separate_memory();
        Ok(match application {
            Some(address) if shared.is_some() || !is_separate => Backing::Host { address, shared },
            _ if is_separate => Backing::Separate(allocate()?, Box::new(HostCopy::new(application))),
            _ => Backing::Own(allocate()?),
        })
    }

    /// Whether the bytes are no part of another object.
    fn is_root(&self) -> bool {
        matches!(self, Backing::Own(_) | Backing::Separate(..) | Backing::Host { shared: None, .. })
    }

    fn address(&self) -> usize {
        match self {
            Backing::Own(allocation) | Backing::Separate(allocation, _) => allocation.address(),
            Backing::Host { address, .. } => *address,
            Backing::View { parent, offset } => parent.address + offset,
        }
    }

    /// Where the host sees the first byte, if anywhere yet.
    pub fn host_address(&self) -> Option<usize> {
        match self {
            Backing::Separate(_, copy) => copy.address(),
            Backing::View { parent, offset } => Some(parent.backing.host_address()? + offset),
            _ => Some(self.address()),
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
    pub pipe: Option<PipeShape>,
    address: usize,
    size: usize,
    /// The open maps, by the address that each has returned.
    mappings: Mutex<FxHashMap<usize, SmallVec<[OpenMap; 1]>>>,
    custody: OnceCell<Arc<Custody>>,
    /// It has been released, and a fused launch has left its stores out.
    is_discarded: AtomicBool,
}

/// The box of an object's own bytes that is mapped.
#[derive(Clone, Copy)]
pub struct OpenMap {
    pub place: BoxOrigin,
    pub extent: [usize; 3],
    pub is_for_writing: bool,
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
                Backing::Own(_) | Backing::Separate(..) => {
                    match flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) {
                        0 => Contents::Nothing,
                        _ => Contents::Given,
                    }
                }
                _ => Contents::Hidden,
            };
            observer.allocated(kind, bytes_at(backing.address(), size), contents);
            if let Some(start) = backing
                .host_address()
                .filter(|_| flags & CL_MEM_USE_HOST_PTR != 0 && settings().checks.portability)
            {
                let (object, is_writable) = (backing.address() as u64, flags & CL_MEM_READ_ONLY == 0);
                observer.hazard(
                    &Arc::downgrade(&context),
                    Hazard::HostMemory { object, bytes: bytes_at(start, size), is_writable },
                );
            }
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
            pipe: None,
            size,
            mappings: Mutex::default(),
            custody: OnceCell::new(),
            is_discarded: AtomicBool::new(false),
        }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether its bytes can be reached only through the object. One with properties may have a device address.
    pub(super) fn may_be_discarded(&self) -> bool {
        matches!(self.backing, Backing::Own(_)) && self.properties.is_empty() && !self.is_watchable()
    }

    pub(super) fn set_discarded(&self, is_discarded: bool) {
        self.is_discarded.store(is_discarded, SeqCst);
        fence(SeqCst);
    }

    #[inline]
    pub(super) fn is_discarded(&self) -> bool {
        self.is_discarded.load(SeqCst) || self.parent().is_some_and(|parent| parent.is_discarded.load(SeqCst))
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
        let other = if self.pipe.is_some() { CL_MEM_OBJECT_PIPE } else { CL_MEM_OBJECT_BUFFER };
        known.map_or(other, |&(object_type, _)| object_type)
    }

    pub fn is_buffer(&self) -> bool {
        self.image.is_none() && self.pipe.is_none()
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
            .watched_if(self.flags & CL_MEM_USE_HOST_PTR != 0)
    }

    /// What a kernel's accesses reach when they leave this buffer. A sub-buffer's own flags still decide about writes.
    pub(super) fn reach(&self) -> Reach {
        match self.parent().map(|parent| parent.region()) {
            None => Reach::Object,
            Some(parent) if self.region().is_writable() => Reach::Parent(parent),
            Some(parent) => Reach::Parent(parent.read_only()),
        }
    }

    /// Returns the address for code that may write any of the bytes, and counts them all as written.
    pub fn lend(&self) -> usize {
        written::write(bytes_at(self.address, self.size));
        self.address
    }

    fn root(self: &Arc<Self>) -> &Arc<Memory> {
        self.parent().map_or(self, Memory::root)
    }

    /// Call it before a command is given the object.
    #[inline]
    pub(super) fn make_resident(self: &Arc<Self>) {
        if !matches!(self.backing, Backing::Own(_))
            && let Memory { backing: Backing::Separate(_, copy), address, size, .. } = &**self.root()
        {
            // SAFETY: those are the object's own bytes, and the application vouches for its memory.
            unsafe { copy.upload_once(*address, *size) };
        }
    }

    /// The address at which a map shows one of the object's own.
    pub fn shown_at(self: &Arc<Self>, address: usize) -> Result<usize> {
        let root = self.root();
        let Backing::Separate(_, copy) = &root.backing else { return Ok(address) };
        Ok(copy.make(&self.context, root.size)? + (address - root.address))
    }

    /// The `portability` check watches the bytes for which the host has been given an address.
    pub(super) fn custody(self: &Arc<Self>, is_being_mapped: bool) -> Option<&Arc<Custody>> {
        let root = self.root();
        if let Backing::Host { shared: Some(memory), .. } = &root.backing {
            return memory.custody();
        }
        if !settings().checks.portability || !is_being_mapped && root.flags & CL_MEM_USE_HOST_PTR == 0 {
            return root.custody.get();
        }
        let (start, owner) = (root.backing.host_address()?, Arc::downgrade(root));
        // SAFETY: it conceals nothing.
        Some(
            root.custody.get_or_init(|| unsafe {
                Custody::new(root.address, start..start + root.size, false, owner)
            }),
        )
    }

    /// Whether the custodian must let the host have a map's bytes. Concealed ones are shown to a reader too.
    fn gives_a_right(self: &Arc<Self>, map: &OpenMap) -> bool {
        map.is_for_writing || matches!(self.root().backing, Backing::Host { shared: Some(_), .. })
    }

    /// `address` is what the map returns.
    pub fn note_map(self: &Arc<Self>, address: usize, map: OpenMap) {
        if let Some(custody) = self.custody(true).filter(|_| self.gives_a_right(&map)) {
            let (BoxOrigin { row_pitch, slice_pitch, .. }, [width, height, depth]) = (map.place, map.extent);
            custody.note_map(address..address + (depth - 1) * slice_pitch + (height - 1) * row_pitch + width);
        }
        self.mappings.lock().entry(address).or_default().push(map);
    }

    pub fn note_unmap(self: &Arc<Self>, address: usize) -> Result<OpenMap> {
        let mut mappings = self.mappings.lock();
        let maps = mappings.get_mut(&address);
        let map = maps.and_then(SmallVec::pop);
        let map =
            map.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not a mapping of this object"))?;
        if mappings[&address].is_empty() {
            mappings.remove(&address);
        }
        self.custody(false)
            .filter(|_| self.gives_a_right(&map))
            .inspect(|custody| custody.note_unmap(address));
        Ok(map)
    }

    pub fn map_count(&self) -> usize {
        self.mappings.lock().values().map(SmallVec::len).sum()
    }
}
