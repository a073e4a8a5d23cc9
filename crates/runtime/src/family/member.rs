//! One launch of a family, or a batch of them. It checks and records what the kernels ask for.

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_builtins::{ChildCommand, ChildKernel, ChildRange, DeviceQueues, EnqueueError};
use weftcl_checks::written;
use weftcl_device::DeviceKernel;
use weftcl_exec::NdRange;
use weftcl_host::config::{Topic, log};
use weftcl_ir::KernelRole;

use super::Family;
use super::placing::Position;
use super::requests::{BlockLaunches, Children, Request, command_type};
use crate::device_queue::Room;
use crate::sys::*;
use crate::{Event, Geometry, limits};

/// What a command takes of its queue's size, besides its block and its wait list.
const COMMAND_BYTES: usize = 128;

pub struct Member {
    pub(super) family: Arc<Family>,
    pub(super) position: OnceLock<Position>,
    pub(super) requests: Mutex<Vec<Request>>,
    _room: Option<Room>,
}

impl Member {
    pub(super) fn new(family: Arc<Family>, room: Option<Room>) -> Member {
        Member { family, position: OnceLock::new(), requests: Mutex::default(), _room: room }
    }

    fn block(&self, index: usize) -> Option<&Arc<DeviceKernel>> {
        self.family.program.executable.kernels().get(index).filter(|it| it.info().role == KernelRole::Block)
    }

    fn range(&self, code: &DeviceKernel, range: ChildRange) -> Option<NdRange> {
        let dimensions = Some(range.dimensions).filter(|it| (1..=3).contains(it))?;
        let used = |sizes: [usize; 3], unused| {
            [0, 1, 2].map(|d| if d < dimensions as usize { sizes[d] } else { unused })
        };
        let local = Some(used(range.local, 1)).filter(|_| used(range.local, 0) != [0; 3]);
        let geometry =
            Geometry { dimensions, offset: used(range.offset, 0), global: used(range.global, 1), local };
        geometry.range(code, self.family.program.uniform_groups).ok()
    }

    fn launches(&self, child: &ChildKernel<'_>) -> Result<BlockLaunches, EnqueueError> {
        let (code, blocks) = self.block(child.kernel).zip(child.blocks).ok_or(EnqueueError::Failure)?;
        let range = self.range(code, child.range).ok_or(EnqueueError::InvalidRange)?;
        if child.local_sizes.contains(&0) || child.local_sizes.len() + 1 != code.info().parameters.len() {
            return Err(EnqueueError::InvalidArgumentSize);
        }
        let local_bytes = child
            .local_sizes
            .iter()
            .fold(code.local_memory_size(), |sum, &size| sum.saturating_add(size as usize));
        limits::check_local_memory(code.info(), local_bytes).map_err(|_| EnqueueError::OutOfResources)?;
        Ok(BlockLaunches {
            code: code.clone(),
            range,
            local_sizes: child.local_sizes.into(),
            block_bytes: child.block_bytes,
            blocks: SmallVec::from_slice(blocks),
        })
    }

    fn record(&self, command: &ChildCommand<'_>) -> Result<u64, EnqueueError> {
        let family = &*self.family;
        let queue = family.device_queues.iter().find(|queue| queue.number == command.queue);
        let queue = queue.ok_or(EnqueueError::InvalidQueue)?;
        let kernel = command.kernel.as_ref().map(|kernel| self.launches(kernel)).transpose()?;
        let handles = command.wait_list.filter(|handles| kernel.is_some() || !handles.is_empty());
        let mut wait_list = SmallVec::new();
        for &handle in handles.ok_or(EnqueueError::InvalidWaitList)? {
            wait_list.push(family.events.lock().get(handle).ok_or(EnqueueError::InvalidWaitList)?);
        }
        let (count, block_bytes) = (command.count, kernel.as_ref().map_or(0, |kernel| kernel.block_bytes));
        let bytes = count * (COMMAND_BYTES + block_bytes + size_of_val(&wait_list[..]));
        let room = queue.take_room(bytes as u64).ok_or(EnqueueError::QueueFull)?;
        let event = command.wants_event.then(|| Event::for_command(queue, command_type(kernel.is_some())));
        let handle =
            event.clone().map(|event| self.publish(event).ok_or(EnqueueError::EventAllocationFailure));
        let handle = handle.transpose()?.unwrap_or(0);
        self.requests.lock().push(Request::Enqueue(Children { count, kernel, wait_list, event, room }));
        Ok(handle)
    }

    fn publish(&self, event: Arc<Event>) -> Option<u64> {
        let handle = self.family.events.lock().add(event)?;
        self.requests.lock().push(Request::Created(handle));
        Some(handle)
    }
}

impl DeviceQueues for Member {
    fn default_queue(&self) -> u64 {
        self.family.default_queue
    }

    fn enqueue(&self, command: ChildCommand<'_>) -> Result<u64, EnqueueError> {
        self.record(&command).map_err(|error| {
            let name = &self.family.root.kernel().info().name;
            log(
                Topic::Errors,
                format_args!("a command that descends from kernel {name} is not enqueued: {error:?}"),
            );
            if self.family.program.detailed_errors { error } else { EnqueueError::Failure }
        })
    }

    fn group_size(&self, kernel: usize, range: ChildRange) -> usize {
        self.block(kernel).map_or(0, |code| match range.dimensions {
            0 => code.max_group_size(),
            _ => self.range(code, range).map_or(0, |range| range.local.iter().product()),
        })
    }

    fn create_user_event(&self) -> u64 {
        self.publish(Event::outside_queues(self.family.queue.context.clone(), CL_COMMAND_USER)).unwrap_or(0)
    }

    fn change_references(&self, event: u64, change: i64) {
        if self.is_event(event) {
            self.requests.lock().push(Request::ChangeReferences(event, change));
        }
    }

    fn is_event(&self, event: u64) -> bool {
        self.family.events.lock().entries.contains_key(&event)
    }

    fn set_user_event_status(&self, event: u64, status: i32) {
        let event = self.family.events.lock().get(event);
        if let Some(event) =
            event.filter(|event| event.command_type == CL_COMMAND_USER && status <= CL_COMPLETE)
        {
            self.requests.lock().push(Request::SetStatus(event, status));
        }
    }

    fn capture_profiling(&self, event: u64, address: u64) {
        let (family, event) = (self.family.clone(), self.family.events.lock().get(event));
        let Some(event) = event.filter(|event| event.command_type != CL_COMMAND_USER) else { return };
        event.before_successors(Box::new(move |event, _| {
            let (Ok(start), Ok(end), Ok(complete)) =
                (event.time_of(CL_RUNNING), event.own_end(), event.time_of(CL_COMPLETE))
            else {
                return;
            };
            let times = [end, complete].map(|time| time.saturating_sub(start).max(1).to_le_bytes());
            if family.root.invocation().write_global(address, times.as_flattened()) {
                written::write(address..address + size_of_val(&times) as u64);
            }
        }));
    }

    fn checkpoint(&self) -> usize {
        self.requests.lock().len()
    }

    fn rewind(&self, checkpoint: usize) {
        let forgotten = self.requests.lock().split_off(checkpoint);
        for request in forgotten {
            if let Request::Created(handle) = request {
                self.family.events.lock().entries.remove(&handle);
            }
        }
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Member").finish_non_exhaustive()
    }
}
