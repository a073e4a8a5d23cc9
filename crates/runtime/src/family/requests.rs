//! Carries out what a member's kernel has asked for.

use std::sync::Arc;

use smallvec::SmallVec;
use weftcl_device::{DeviceKernel, Launch};
use weftcl_exec::{Argument, NdRange};
use weftcl_plan::OutOfResources;

use super::batch::{BATCH_SIZE, Batch};
use super::placing::Placement;
use super::{Family, Member};
use crate::device_queue::Room;
use crate::observer::observer;
use crate::operands::Held;
use crate::sys::*;
use crate::{Action, Command, EnqueueRequest, Event, QueueFence, scheduler};

/// The scheduler's lock is released after so many nodes.
const NODES_AT_ONCE: usize = 64;

pub(super) enum Request {
    Enqueue(Children),
    /// An event was made with this handle.
    Created(u64),
    ChangeReferences(u64, i64),
    SetStatus(Arc<Event>, cl_int),
}

/// Commands that differ only in their blocks. One with an event is alone.
pub(super) struct Children {
    pub count: usize,
    /// A marker has none.
    pub kernel: Option<BlockLaunches>,
    pub wait_list: SmallVec<[Arc<Event>; 2]>,
    pub event: Option<Arc<Event>>,
    pub room: Room,
}

pub(super) struct BlockLaunches {
    pub code: Arc<DeviceKernel>,
    pub range: NdRange,
    pub local_sizes: Box<[u64]>,
    pub block_bytes: usize,
    pub blocks: SmallVec<[u8; 32]>,
}

/// A child or a batch that is ready for the graph.
struct PendingNode {
    command: Command,
    command_type: cl_command_type,
    wait_list: SmallVec<[Arc<Event>; 2]>,
    event: Option<Arc<Event>>,
}

/// Makes launches. Those in a row that differ only in their arguments share the rest.
pub(super) struct Launcher<'a> {
    family: &'a Family,
    last: Option<Launch>,
}

pub(super) fn command_type(is_launch: bool) -> cl_command_type {
    if is_launch { CL_COMMAND_NDRANGE_KERNEL } else { CL_COMMAND_MARKER }
}

impl BlockLaunches {
    pub fn block(&self, index: usize) -> &[u8] {
        &self.blocks[index * self.block_bytes..][..self.block_bytes]
    }
}

impl Launcher<'_> {
    pub fn new(family: &Family) -> Launcher<'_> {
        Launcher { family, last: None }
    }

    /// Gives nothing for a marker or an empty range.
    pub fn launch(&mut self, children: &Children, index: usize) -> Result<Option<&Launch>, OutOfResources> {
        let Some(kernel) = children.kernel.as_ref().filter(|kernel| !kernel.range.global.contains(&0)) else {
            return Ok(None);
        };
        let (code, range, block) = (&kernel.code, kernel.range, kernel.block(index));
        self.last.take_if(|last| !Arc::ptr_eq(last.kernel(), code) || *last.range() != range);
        match &mut self.last {
            Some(last) if kernel.local_sizes.is_empty() => last.set_bytes(0, block),
            last => {
                let arguments = std::iter::once(Argument::Bytes(SmallVec::from_slice(block)))
                    .chain(kernel.local_sizes.iter().map(|&size| Argument::Local(size as usize)))
                    .chain(self.family.inherited.iter().cloned());
                let directory = Some(self.family.directory.clone());
                *last = Some(Launch::new(code.clone(), arguments.collect(), directory, range)?);
            }
        }
        Ok(self.last.as_ref())
    }
}

impl Member {
    fn node_of_batch(&self, children: Vec<(Launch, Children)>) -> PendingNode {
        let member = Arc::new(Member::new(self.family.clone(), None));
        let action = Action::Children(Arc::new(Batch { children, member: member.clone() }));
        let command = Command { action, held: Held::of_member(member) };
        PendingNode { command, command_type: command_type(true), wait_list: SmallVec::new(), event: None }
    }

    fn node_of_child(&self, children: &Children, launch: Option<Launch>, room: Room) -> PendingNode {
        let held = Held::of_member(Arc::new(Member::new(self.family.clone(), Some(room))));
        PendingNode {
            command: Command { action: launch.map_or(Action::Nothing, Action::Launch), held },
            command_type: command_type(children.kernel.is_some()),
            wait_list: children.wait_list.clone(),
            event: children.event.clone(),
        }
    }

    /// Call it when the launch has run, and before its node ends.
    pub fn submit_requests(&self) -> Result<(), OutOfResources> {
        let requests = std::mem::take(&mut *self.requests.lock());
        let Some(position) = self.position.get() else { return Ok(()) };
        let (mut nodes, mut batch, mut batched) = (Vec::new(), Vec::new(), 0);
        let (mut launcher, mut statuses, mut result) = (Launcher::new(&self.family), Vec::new(), Ok(()));
        // Its event must still end, so a launch that cannot be made becomes a marker.
        let mut launch = |children: &Children, index| {
            launcher.launch(children, index).map_err(|problem| result = Err(problem)).ok()?.cloned()
        };
        for request in requests {
            match request {
                Request::Enqueue(mut children) => match launch(&children, 0) {
                    Some(first) if children.may_join_batch(&first) => {
                        batched += children.count;
                        batch.push((first, children));
                        if batched >= BATCH_SIZE {
                            nodes.push(self.node_of_batch(std::mem::take(&mut batch)));
                            batched = 0;
                        }
                    }
                    mut first => nodes.extend((0..children.count).map(|index| {
                        let room = children.room.take_share(children.count - index);
                        self.node_of_child(&children, first.take().or_else(|| launch(&children, index)), room)
                    })),
                },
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
        nodes.extend((batched > 0).then(|| self.node_of_batch(batch)));
        let mut nodes = nodes.into_iter().peekable();
        while nodes.peek().is_some() {
            scheduler().edit(|graph| {
                for PendingNode { command, command_type, wait_list, event } in
                    nodes.by_ref().take(NODES_AT_ONCE)
                {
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
}
