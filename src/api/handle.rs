//! The handle table.
//!
//! A handle is the address of a slot in an arena that is never unmapped, since the loader reads the
//! dispatch pointer through it. It is checked by range, then by kind and liveness. A slot holds its object
//! while the application has references, and knows it for as long as the driver keeps it alive.

use std::any::Any;
use std::cell::Cell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use weftcl_runtime as runtime;
use weftcl_runtime::sys::*;
use weftcl_runtime::{
    CommandBuffer, Context, Device, Error, Event, Identity, Kernel, Memory, MutableCommand, Program, Queue,
    Result, SamplerObject, Semaphore, ensure, error,
};

use super::dispatch::{DispatchTable, TABLE};
use super::platform::Platform;

/// The arena grows by segments, each twice the size of the last.
const FIRST_SEGMENT_SLOTS: usize = 4096;
const SEGMENTS: usize = 16;
/// A freed slot waits behind this many others, so that a stale handle is still seen to be stale.
const QUARANTINE: usize = 2048;

pub trait Object: Any + Send + Sync + Sized {
    const NAME: &str;
    const INVALID: cl_int;

    fn identity(&self) -> &Identity;
    /// Whose callback hears of errors in calls on this object.
    fn owner(self: &Arc<Self>) -> Option<&Arc<Context>>;

    /// The handle of an object that has been published.
    fn handle(&self) -> Handle<Self> {
        Handle::from_address(self.identity().handle().unwrap_or(0))
    }

    /// Gives the object a handle, of which the application holds one reference.
    fn publish(self: Arc<Self>) -> Result<Handle<Self>> {
        let handle = self.name()?;
        handle.retain()?;
        Ok(handle)
    }

    /// Gives the object a handle that does not keep it alive.
    fn name(self: &Arc<Self>) -> Result<Handle<Self>> {
        let slot = take_slot()?;
        slot.dispatch_data.store(DISPATCH_DATA.load(Ordering::Relaxed), Ordering::Relaxed);
        let object: Weak<Self> = Arc::downgrade(self);
        lock(&slot.entry).object = Some(object);
        self.identity().assign(std::ptr::from_ref(slot).expose_provenance(), retire);
        weftcl_diagnose::note_handle(self.handle().0);
        Ok(self.handle())
    }
}

macro_rules! objects {
    ($($type:ty, $name:literal, $invalid:expr, $owner:expr;)*) => {$(
        impl Object for $type {
            const NAME: &str = $name;
            const INVALID: cl_int = $invalid;

            fn identity(&self) -> &Identity {
                &self.identity
            }

            fn owner(self: &Arc<Self>) -> Option<&Arc<Context>> {
                let owner: fn(&Arc<Self>) -> Option<&Arc<Context>> = $owner;
                owner(self)
            }
        }
    )*};
}

objects! {
    Platform, "platform", CL_INVALID_PLATFORM, |_| None;
    Device, "device", CL_INVALID_DEVICE, |_| None;
    Context, "context", CL_INVALID_CONTEXT, |context| Some(context);
    Queue, "command queue", CL_INVALID_COMMAND_QUEUE, |queue| Some(&queue.context);
    Memory, "memory object", CL_INVALID_MEM_OBJECT, |memory| Some(&memory.context);
    SamplerObject, "sampler", CL_INVALID_SAMPLER, |sampler| Some(&sampler.context);
    Program, "program", CL_INVALID_PROGRAM, |program| Some(&program.context);
    Kernel, "kernel", CL_INVALID_KERNEL, |kernel| Some(&kernel.program.context);
    Event, "event", CL_INVALID_EVENT, |event| Some(event.context());
    Semaphore, "semaphore", CL_INVALID_SEMAPHORE_KHR, |semaphore| Some(&semaphore.context);
    CommandBuffer, "command buffer", CL_INVALID_COMMAND_BUFFER_KHR, |buffer| Some(buffer.context());
    MutableCommand, "mutable command", CL_INVALID_MUTABLE_COMMAND_KHR, |_| None;
}

/// Any value at all: it is checked before anything is read through it.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Handle<T> {}

impl<T: Object> Default for Handle<T> {
    fn default() -> Self {
        Handle::NULL
    }
}

impl<T: Object> Handle<T> {
    pub const NULL: Handle<T> = Handle(0, PhantomData);

    pub fn from_address(address: usize) -> Handle<T> {
        Handle(address, PhantomData)
    }

    pub fn of(object: Option<&Arc<T>>) -> Handle<T> {
        object.map_or(Handle::NULL, |object| object.handle())
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn get(self) -> Result<Arc<T>> {
        self.get_or(T::INVALID)
    }

    pub fn get_or(self, code: cl_int) -> Result<Arc<T>> {
        let object = slot_at(self.0).and_then(|slot| lock(&slot.entry).object.as_ref()?.upgrade());
        object.and_then(|object| object.downcast().ok()).ok_or_else(|| self.dead(code))
    }

    /// Whose callback hears of errors in calls on it.
    pub fn owner(self) -> Option<Arc<Context>> {
        self.get().ok()?.owner().cloned()
    }

    #[cold]
    fn dead(self, code: cl_int) -> Error {
        error!(code, "{:#x} is not a live {}", self.0, T::NAME)
    }

    /// Holds the object for longer than the entry's lock, so that nothing is dropped under that.
    fn with_entry<R>(
        self,
        change: impl FnOnce(&mut HandleEntry, &Arc<dyn Any + Send + Sync>) -> R,
    ) -> Result<R> {
        let mut entry = lock(&slot_at(self.0).ok_or_else(|| self.dead(T::INVALID))?.entry);
        let object = entry.object.as_ref().and_then(Weak::upgrade);
        let result =
            object.as_ref().filter(|object| object.is::<T>()).map(|object| change(&mut entry, object));
        drop(entry);
        result.ok_or_else(|| self.dead(T::INVALID))
    }

    pub fn retain(self) -> Result<()> {
        self.with_entry(|entry, object| {
            entry.references += 1;
            entry.held.get_or_insert_with(|| object.clone());
        })
    }

    pub fn release(self) -> Result<()> {
        let last = self.with_entry(|entry, _| {
            ensure!(entry.references > 0, T::INVALID, "the {} {:#x} was released too often", T::NAME, self.0);
            entry.references -= 1;
            Ok(entry.held.take_if(|_| entry.references == 0))
        })??;
        runtime::with_destructors_inline(|| drop(last));
        Ok(())
    }

    /// The application's references, or 1 while only the driver keeps the object alive.
    pub fn references(self) -> Result<cl_uint> {
        self.with_entry(|entry, _| entry.references.clamp(1, cl_uint::MAX.into()) as cl_uint)
    }
}

#[repr(C, align(64))]
struct HandleSlot {
    dispatch: &'static DispatchTable,
    /// The loader's data, as cl_khr_icd 2.0 defines it.
    dispatch_data: AtomicUsize,
    entry: Mutex<HandleEntry>,
}

#[derive(Default)]
struct HandleEntry {
    references: u64,
    object: Option<Weak<dyn Any + Send + Sync>>,
    held: Option<Arc<dyn Any + Send + Sync>>,
}

static SEGMENT_STARTS: [AtomicUsize; SEGMENTS] = [const { AtomicUsize::new(0) }; SEGMENTS];
static FREE_SLOTS: Mutex<VecDeque<&'static HandleSlot>> = Mutex::new(VecDeque::new());
static DISPATCH_DATA: AtomicUsize = AtomicUsize::new(0);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each segment's first address and number of slots.
fn segments() -> impl Iterator<Item = (usize, usize)> {
    let starts =
        SEGMENT_STARTS.iter().map(|start| start.load(Ordering::Acquire)).take_while(|&start| start != 0);
    starts.enumerate().map(|(index, start)| (start, FIRST_SEGMENT_SLOTS << index))
}

/// Whether an address is or was a handle of any kind.
pub fn is_handle(address: usize) -> bool {
    slot_at(address).is_some()
}

fn slot_at(address: usize) -> Option<&'static HandleSlot> {
    let is_place = |offset: usize, slots: usize| {
        offset.is_multiple_of(size_of::<HandleSlot>()) && offset / size_of::<HandleSlot>() < slots
    };
    let is_slot = segments().any(|(start, slots)| is_place(address.wrapping_sub(start), slots));
    // SAFETY: segments are arrays of initialised slots, and are never freed.
    is_slot.then(|| unsafe { &*std::ptr::with_exposed_provenance::<HandleSlot>(address) })
}

fn take_slot() -> Result<&'static HandleSlot> {
    let mut free = lock(&FREE_SLOTS);
    if free.len() <= QUARANTINE {
        grow(&mut free);
    }
    free.pop_front().ok_or_else(|| error!(CL_OUT_OF_HOST_MEMORY, "there is no room for another object"))
}

#[cold]
fn grow(free: &mut VecDeque<&'static HandleSlot>) {
    let index = segments().count();
    let count = FIRST_SEGMENT_SLOTS << index;
    let mut slots = Vec::new();
    if index == SEGMENTS || slots.try_reserve_exact(count).is_err() || free.try_reserve(2 * count).is_err() {
        return;
    }
    if index == 0 {
        hold_free_slots_across_forks();
    }
    slots.resize_with(count, || HandleSlot {
        dispatch: &TABLE,
        dispatch_data: AtomicUsize::new(0),
        entry: Mutex::default(),
    });
    let slots: &'static [HandleSlot] = slots.leak();
    SEGMENT_STARTS[index].store(slots.as_ptr().expose_provenance(), Ordering::Release);
    slots.iter().rev().for_each(|slot| free.push_front(slot));
}

/// Workers retire handles, and a child must not inherit the lock from one of them.
fn hold_free_slots_across_forks() {
    thread_local! {
        static HELD: Cell<Option<MutexGuard<'static, VecDeque<&'static HandleSlot>>>> = const { Cell::new(None) };
    }
    extern "C" fn before() {
        let _ = HELD.try_with(|held| held.set(Some(lock(&FREE_SLOTS))));
    }
    extern "C" fn after() {
        let _ = HELD.try_with(Cell::take);
    }
    weftcl_host::os::on_fork(Some(before), Some(after), Some(after));
}

fn retire(handle: usize) {
    if let Some(slot) = slot_at(handle) {
        lock(&slot.entry).object = None;
        lock(&FREE_SLOTS).push_back(slot);
    }
}

/// The objects of which the application holds a reference, each after its handle.
pub fn held() -> Vec<(usize, Arc<dyn Any + Send + Sync>)> {
    let addresses =
        segments().flat_map(|(start, slots)| (start..).step_by(size_of::<HandleSlot>()).take(slots));
    addresses.filter_map(|address| Some((address, lock(&slot_at(address)?.entry).held.clone()?))).collect()
}

/// Puts the loader's pointer into these handles, and into all future ones.
pub fn set_dispatch_data<'a>(data: usize, existing: impl Iterator<Item = &'a Identity>) {
    DISPATCH_DATA.store(data, Ordering::Relaxed);
    for slot in existing.filter_map(|identity| slot_at(identity.handle()?)) {
        slot.dispatch_data.store(data, Ordering::Relaxed);
    }
}
