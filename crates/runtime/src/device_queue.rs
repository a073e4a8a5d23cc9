//! What sets a device-side queue apart: it has a size, and may be its device's default.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Device, Queue};
use crate::sys::*;
use crate::{Result, ensure};

/// A context's device-side queues. The default of a device is the last one that is marked.
#[derive(Default)]
pub struct QueueRegistry(Mutex<Vec<(Weak<Queue>, bool)>>);

/// A part of a queue's size, which a command has until it has run.
pub(super) struct Room {
    queue: Arc<Queue>,
    bytes: u64,
}

impl QueueRegistry {
    /// Makes a queue known, unless its device has `limit` already. The default one does not count.
    pub fn add(&self, queue: &Arc<Queue>, limit: usize) -> Result<()> {
        let is_default = |queue: &Queue| queue.flags & CL_QUEUE_ON_DEVICE_DEFAULT != 0;
        ensure!(
            is_default(queue)
                || self.of(&queue.device).iter().filter(|(other, _)| !is_default(other)).count() < limit,
            CL_OUT_OF_RESOURCES,
            "the device has {limit} device-side queues already"
        );
        let all = &mut *self.0.lock();
        all.retain(|(known, _)| known.strong_count() > 0);
        all.push((Arc::downgrade(queue), is_default(queue)));
        Ok(())
    }

    pub fn make_default(&self, queue: &Arc<Queue>) {
        let all = &mut *self.0.lock();
        all.retain(|(known, _)| known.as_ptr() != Arc::as_ptr(queue));
        all.push((Arc::downgrade(queue), true));
    }

    /// Lists the queues of a device, and whether each has been made its default.
    pub(super) fn of(&self, device: &Arc<Device>) -> Vec<(Arc<Queue>, bool)> {
        let all = self.0.lock().clone();
        let alive = all.into_iter().filter_map(|(queue, is_default)| Some((queue.upgrade()?, is_default)));
        alive.filter(|(queue, _)| Arc::ptr_eq(&queue.device, device)).collect()
    }

    pub fn default_of(&self, device: &Arc<Device>) -> Option<Arc<Queue>> {
        self.of(device).into_iter().rev().find_map(|(queue, is_default)| is_default.then_some(queue))
    }
}

impl Queue {
    pub fn is_on_device(&self) -> bool {
        self.flags & CL_QUEUE_ON_DEVICE != 0
    }

    pub(super) fn take_room(self: &Arc<Queue>, bytes: u64) -> Option<Room> {
        let take = |taken: u64| Some(taken + bytes).filter(|&total| total <= self.size.into());
        self.taken.fetch_update(Relaxed, Relaxed, take).ok().map(|_| Room { queue: self.clone(), bytes })
    }
}

impl Room {
    /// Takes one of so many equal parts out of it.
    pub fn take_share(&mut self, parts: usize) -> Room {
        let bytes = self.bytes / parts as u64;
        self.bytes -= bytes;
        Room { queue: self.queue.clone(), bytes }
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.queue.taken.fetch_sub(self.bytes, Relaxed);
    }
}
