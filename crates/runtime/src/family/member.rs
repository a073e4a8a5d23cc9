//! One launch of a family: it checks and records what its kernel asks for, and carries that out when it has run.

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_builtins::{ChildCommand, ChildKernel, ChildRange, DeviceQueues, EnqueueError};
use weftcl_checks::written;
use weftcl_device::{DeviceKernel, Launch};
use weftcl_exec::{Argument, NdRange};
use weftcl_host::config::{Topic, log};
use weftcl_ir::KernelRole;
use weftcl_plan::OutOfResources;

use super::Family;
use super::placing::{Placement, Position};
use crate::device_queue::Room;
use crate::observer::observer;
use crate::operands::Held;
use crate::sys::*;
use crate::{Action, Command, EnqueueRequest, Event, Geometry, QueueFence, limits, scheduler};

type ChildLaunch = (Arc<DeviceKernel>, Arc<[Argument]>, NdRange);

/// What a command takes of its queue's size, besides its block and its wait list.
const COMMAND_BYTES: usize = 128;
/// The scheduler's lock is released after so many children.
const CHILDREN_AT_ONCE: usize = 64;

pub struct Member {
    family: Arc<Family>,
    pub(super) position: OnceLock<Position>,
    requests: Mutex<Vec<Request>>,
    _room: Option<Room>,
}

enum Request {
    Enqueue(Box<Child>),
    /// An event was made with this handle.
    Created(u64),
    ChangeReferences(u64, i64),
    SetStatus(Arc<Event>, cl_int),
}

struct Child {
    /// A marker has none.
    launch: Option<(Arc<DeviceKernel>, Arc<[Argument]>, NdRange)>,
    wait_list: SmallVec<[Arc<Event>; 2]>,
    event: Option<Arc<Event>>,
    room: Room,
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

    fn launch(&self, child: &ChildKernel<'_>) -> Result<ChildLaunch, EnqueueError> {
        let (code, block) = self.block(child.kernel).zip(child.block).ok_or(EnqueueError::Failure)?;
        let range = self.range(code, child.range).ok_or(EnqueueError::InvalidRange)?;
        if child.local_sizes.contains(&0) || child.local_sizes.len() + 1 != code.info().parameters.len() {
            return Err(EnqueueError::InvalidArgumentSize);
        }
        let local_bytes =
            child.local_sizes.iter().copied().fold(code.local_memory_size(), usize::saturating_add);
        limits::check_local_memory(code.info(), local_bytes).map_err(|_| EnqueueError::OutOfResources)?;
        let arguments = std::iter::once(Argument::Bytes(SmallVec::from_slice(block)))
            .chain(child.local_sizes.iter().map(|&size| Argument::Local(size)))
            .chain(self.family.inherited.iter().cloned());
        Ok((code.clone(), arguments.collect(), range))
    }

    fn record(&self, command: &ChildCommand<'_>) -> Result<u64, EnqueueError> {
        let family = &*self.family;
        let queue = family.device_queues.iter().find(|queue| queue.number == command.queue);
        let queue = queue.ok_or(EnqueueError::InvalidQueue)?;
        let launch = command.kernel.as_ref().map(|kernel| self.launch(kernel)).transpose()?;
        let handles = command.wait_list.filter(|handles| launch.is_some() || !handles.is_empty());
        let wait_list: SmallVec<_> = handles
            .and_then(|handles| handles.iter().map(|&handle| family.events.lock().get(handle)).collect())
            .ok_or(EnqueueError::InvalidWaitList)?;
        let block = command.kernel.as_ref().and_then(|kernel| kernel.block).unwrap_or_default();
        let bytes = COMMAND_BYTES + block.len() + size_of_val(&wait_list[..]);
        let room = queue.take_room(bytes as u64).ok_or(EnqueueError::QueueFull)?;
        let event = command.wants_event.then(|| Event::for_command(queue, command_type(launch.is_some())));
        let handle =
            event.clone().map(|event| self.publish(event).ok_or(EnqueueError::EventAllocationFailure));
        let handle = handle.transpose()?.unwrap_or(0);
        self.requests.lock().push(Request::Enqueue(Box::new(Child { launch, wait_list, event, room })));
        Ok(handle)
    }

    fn publish(&self, event: Arc<Event>) -> Option<u64> {
        let handle = self.family.events.lock().add(event)?;
        self.requests.lock().push(Request::Created(handle));
        Some(handle)
    }

    /// Carries out the requests. Call it when the launch has run, and before its node ends.
    pub fn submit_requests(&self) -> Result<(), OutOfResources> {
        let (requests, mut children) = (std::mem::take(&mut *self.requests.lock()), Vec::new());
        let Some(position) = self.position.get() else { return Ok(()) };
        let (mut statuses, mut result) = (Vec::new(), Ok(()));
        for request in requests {
            match request {
                Request::Enqueue(child) => {
                    let Child { launch, wait_list, event, room } = *child;
                    let command_type = command_type(launch.is_some());
                    // Its event must still end, so a launch that cannot be made becomes a marker.
                    let action = self.action(launch).map_err(|problem| result = Err(problem));
                    let member = Some(Arc::new(Member::new(self.family.clone(), Some(room))));
                    let command =
                        Command { action: action.unwrap_or(Action::Nothing), held: Held::of_member(member) };
                    children.push((command, command_type, wait_list, event));
                }
                Request::Created(_) => {}
                Request::SetStatus(event, status) => statuses.push((event, status)),
                // Nobody can set a user event that has gone, so what waits for it is cancelled.
                Request::ChangeReferences(handle, change) => {
                    let gone = self.family.events.lock().change_references(handle, change);
                    let unset = gone.filter(|event| event.command_type == CL_COMMAND_USER);
                    statuses.extend(unset.map(|event| (event, CL_INVALID_EVENT)));
                }
            }
        }
        let mut children = children.into_iter().peekable();
        while children.peek().is_some() {
            scheduler().edit(|graph| {
                for (command, command_type, wait_list, event) in children.by_ref().take(CHILDREN_AT_ONCE) {
                    let (fence, event) = (QueueFence::default(), event.as_ref());
                    let request = &EnqueueRequest {
                        command_type,
                        wait_list: &wait_list,
                        fence,
                        is_blocking: false,
                        event,
                    };
                    Placement { family: &self.family, graph, request, parent: Some(position) }.add(command);
                }
            });
        }
        for (event, status) in statuses.into_iter().filter(|(event, _)| event.status() > CL_COMPLETE) {
            if let (Some(observer), Some(later), Some(earlier)) =
                (observer(), event.record(), &position.run.record)
            {
                observer.follows(later, earlier);
            }
            // Only the first status counts.
            _ = event.set_user_status(status);
        }
        result
    }

    fn action(
        &self,
        launch: Option<(Arc<DeviceKernel>, Arc<[Argument]>, NdRange)>,
    ) -> Result<Action, OutOfResources> {
        let Some((code, arguments, range)) = launch.filter(|(.., range)| !range.global.contains(&0)) else {
            return Ok(Action::Nothing);
        };
        Launch::new(code, arguments, Some(self.family.directory.clone()), range).map(Action::Launch)
    }
}

fn command_type(is_launch: bool) -> cl_command_type {
    if is_launch { CL_COMMAND_NDRANGE_KERNEL } else { CL_COMMAND_MARKER }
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
