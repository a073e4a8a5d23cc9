//! Command buffers: recording, updating and remapping. [`ReplayPlan`] is what runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::observer::observer;
use super::plan::{Predecessors, RecordedCommand, ReplayPlan};
use super::{
    Arguments, Command, Context, Device, EnqueueRequest, Event, Geometry, Identity, Kernel, Memory, Queue,
};
use crate::sys::*;
use crate::{Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordingState {
    Recording,
    /// Finalised, but a kernel still lacks an argument.
    Incomplete,
    Executable,
}

/// A recorded launch in the form in which it can be updated.
#[derive(Clone)]
pub struct Dispatch {
    pub kernel: Arc<Kernel>,
    pub device: Arc<Device>,
    pub arguments: Arguments,
    pub geometry: Geometry,
    /// The `CL_MUTABLE_DISPATCH_*` fields that may change.
    pub updatable: cl_bitfield,
    /// As the application gave them.
    pub properties: Vec<u64>,
}

struct RecordedDispatch {
    dispatch: Dispatch,
    /// Holds the arguments while there is no command to do so.
    _memory: SmallVec<[Arc<Memory>; 4]>,
    handle: Option<Arc<MutableCommand>>,
}

impl Dispatch {
    fn command(&mut self) -> Result<Command> {
        let code = self.kernel.on(&self.device)?;
        let range = code.range(&self.geometry)?;
        ensure!(
            !code.code.enqueues(),
            CL_INVALID_OPERATION,
            "a command buffer cannot hold a kernel that enqueues others"
        );
        if self.updatable & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0 && !self.arguments.are_all_set() {
            return Ok(Command::marker());
        }
        self.kernel.launch(code, &mut self.arguments, range)
    }

    /// Moves the launch to a device. Returns a new command if that device has another build of the kernel.
    fn move_to(&mut self, device: &Arc<Device>) -> Result<Option<Command>> {
        let is_same = Arc::ptr_eq(&self.kernel.on(&self.device)?.code, &self.kernel.on(device)?.code);
        self.device = device.clone();
        (!is_same).then(|| self.command()).transpose()
    }

    fn recorded(self, handle: Option<Arc<MutableCommand>>) -> RecordedDispatch {
        RecordedDispatch { _memory: self.arguments.memory(), dispatch: self, handle }
    }
}

/// The application's name for a recorded launch. It lives as long as its command buffer.
pub struct MutableCommand {
    pub identity: Identity,
    pub buffer: Weak<CommandBuffer>,
    pub step: usize,
}

/// The order that recording to one queue implies.
#[derive(Clone, Default)]
struct RecordedOrder {
    barrier: Option<usize>,
    /// The steps since the last barrier that waited for everything.
    unfenced: Vec<usize>,
}

#[derive(Default)]
struct Recording {
    steps: Vec<RecordedCommand>,
    dispatches: BTreeMap<usize, RecordedDispatch>,
    orders: Vec<RecordedOrder>,
    is_finalized: bool,
    incomplete_dispatches: usize,
    /// Rebuilt by the next submission if an update has invalidated it. Submissions in flight keep their commands.
    plan: Option<Arc<ReplayPlan>>,
    /// Kept only for the old ABI's pending state. Not the events, which would hold their queues.
    submissions: Vec<Weak<Event>>,
}

impl Recording {
    fn set_dispatch(&mut self, step: usize, recorded: RecordedDispatch) {
        let lacks_argument = |it: &RecordedDispatch| usize::from(!it.dispatch.arguments.are_all_set());
        self.incomplete_dispatches += lacks_argument(&recorded);
        self.incomplete_dispatches -=
            self.dispatches.insert(step, recorded).as_ref().map_or(0, lacks_argument);
    }

    fn stage(&self) -> RecordingState {
        match self {
            Recording { is_finalized: false, .. } => RecordingState::Recording,
            Recording { incomplete_dispatches: 1.., .. } => RecordingState::Incomplete,
            _ => RecordingState::Executable,
        }
    }

    fn plan(&mut self) -> Option<Arc<ReplayPlan>> {
        (self.stage() == RecordingState::Executable)
            .then(|| self.plan.get_or_insert_with(|| Arc::new(ReplayPlan::new(self.steps.clone()))).clone())
    }
}

pub struct CommandBuffer {
    pub identity: Identity,
    pub queues: Vec<Arc<Queue>>,
    pub flags: cl_bitfield,
    pub asserts: cl_bitfield,
    /// As the application gave them.
    pub properties: Vec<u64>,
    contents: Mutex<Recording>,
}

impl CommandBuffer {
    pub fn new(
        queues: Vec<Arc<Queue>>,
        flags: cl_bitfield,
        asserts: cl_bitfield,
        properties: Vec<u64>,
    ) -> CommandBuffer {
        let contents =
            Recording { orders: vec![RecordedOrder::default(); queues.len()], ..Recording::default() };
        CommandBuffer {
            identity: Identity::default(),
            queues,
            flags,
            asserts,
            properties,
            contents: Mutex::new(contents),
        }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.queues[0].context
    }

    pub fn stage(&self) -> RecordingState {
        self.contents.lock().stage()
    }

    /// Gives the command's sync point.
    pub fn record(
        &self,
        queue: usize,
        command: Command,
        sync_points: &[u32],
        is_barrier: bool,
    ) -> Result<u32> {
        self.append(&mut self.contents.lock(), queue, command, sync_points, is_barrier).map(sync_point)
    }

    pub fn record_dispatch(
        self: &Arc<Self>,
        queue: usize,
        mut dispatch: Dispatch,
        sync_points: &[u32],
        wants_handle: bool,
    ) -> Result<(u32, Option<Arc<MutableCommand>>)> {
        let command = dispatch.command()?;
        let mut contents = self.contents.lock();
        let step = self.append(&mut contents, queue, command, sync_points, false)?;
        let handle = wants_handle.then(|| self.name_step(step));
        contents.set_dispatch(step, dispatch.recorded(handle.clone()));
        Ok((sync_point(step), handle))
    }

    fn name_step(self: &Arc<Self>, step: usize) -> Arc<MutableCommand> {
        Arc::new(MutableCommand { identity: Identity::default(), buffer: Arc::downgrade(self), step })
    }

    fn append(
        &self,
        contents: &mut Recording,
        queue: usize,
        command: Command,
        sync_points: &[u32],
        is_barrier: bool,
    ) -> Result<usize> {
        ensure!(!contents.is_finalized, CL_INVALID_OPERATION, "the command buffer has been finalized");
        let step = contents.steps.len();
        let mut predecessors = Predecessors::new();
        for &point in sync_points {
            ensure!(
                (1..=step).contains(&(point as usize)),
                CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
                "{point} is not a sync point of this command buffer"
            );
            predecessors.push(point as usize - 1);
        }
        let order = &mut contents.orders[queue];
        let is_in_order = self.queues[queue].is_in_order();
        predecessors.extend(order.barrier);
        if is_barrier && sync_points.is_empty() {
            predecessors.extend(order.unfenced.drain(..));
        }
        if is_barrier || is_in_order {
            order.barrier = Some(step);
        } else {
            order.unfenced.push(step);
        }
        contents.steps.push(RecordedCommand {
            command,
            queue,
            predecessors,
            site: observer().map(|it| it.site()),
        });
        Ok(step)
    }

    pub fn finalize(&self) -> Result<()> {
        let mut contents = self.contents.lock();
        ensure!(!contents.is_finalized, CL_INVALID_OPERATION, "the command buffer was finalized before");
        contents.is_finalized = true;
        contents.plan();
        Ok(())
    }

    /// `queues` stand in for those that the buffer was recorded to.
    pub fn submit(&self, queues: &[Arc<Queue>], request: EnqueueRequest<'_>) -> Result<()> {
        let Some(plan) = self.contents.lock().plan() else {
            bail!(
                CL_INVALID_OPERATION,
                "the command buffer is not finalized, or a kernel in it lacks an argument"
            );
        };
        plan.submit(queues, request);
        Ok(())
    }

    /// Makes [`CommandBuffer::is_pending`] count the submission that will have this event.
    pub fn track(&self, event: &Arc<Event>) {
        let submissions = &mut self.contents.lock().submissions;
        submissions.retain(is_unfinished);
        submissions.push(Arc::downgrade(event));
    }

    pub fn is_pending(&self) -> bool {
        self.contents.lock().submissions.iter().any(is_unfinished)
    }

    /// A recorded launch, and the queue that it was recorded to.
    pub fn dispatch(&self, command: &MutableCommand) -> (Dispatch, Arc<Queue>) {
        let contents = self.contents.lock();
        (
            contents.dispatches[&command.step].dispatch.clone(),
            self.queues[contents.steps[command.step].queue].clone(),
        )
    }

    /// Replaces launches, by their steps: all of them, or none.
    pub fn update(&self, mut changed: BTreeMap<usize, Dispatch>) -> Result<()> {
        let commands = changed.values_mut().map(Dispatch::command).collect::<Result<Vec<_>>>()?;
        let mut contents = self.contents.lock();
        for ((step, dispatch), command) in changed.into_iter().zip(commands) {
            contents.plan.take_if(|plan| !Arc::make_mut(plan).replace(step, command.clone()));
            contents.steps[step].command = command;
            let handle = contents.dispatches[&step].handle.clone();
            contents.set_dispatch(step, dispatch.recorded(handle));
        }
        Ok(())
    }

    /// Returns a copy for other queues, with the same dependencies, and the copy's handles for `commands`. If there are
    /// fewer queues than before, they are used in turn.
    pub fn remap(
        &self,
        queues: Vec<Arc<Queue>>,
        commands: &[Arc<MutableCommand>],
    ) -> Result<(Arc<CommandBuffer>, Vec<Arc<MutableCommand>>)> {
        let copy = Arc::new(CommandBuffer::new(queues, self.flags, self.asserts, self.properties.clone()));
        let names: BTreeMap<_, _> =
            commands.iter().map(|command| (command.step, copy.name_step(command.step))).collect();
        {
            let (old, mut new) = (self.contents.lock(), copy.contents.lock());
            let moved = |queue: usize| queue % copy.queues.len();
            new.steps = old
                .steps
                .iter()
                .map(|step| RecordedCommand { queue: moved(step.queue), ..step.clone() })
                .collect();
            for (queue, order) in old.orders.iter().enumerate() {
                let merged = &mut new.orders[moved(queue)];
                merged
                    .unfenced
                    .extend(order.unfenced.iter().copied().chain(merged.barrier.min(order.barrier)));
                merged.barrier = merged.barrier.max(order.barrier);
            }
            for (&step, recorded) in &old.dispatches {
                let mut dispatch = recorded.dispatch.clone();
                if let Some(command) = dispatch.move_to(&copy.queues[new.steps[step].queue].device)? {
                    new.steps[step].command = command;
                }
                new.set_dispatch(step, dispatch.recorded(names.get(&step).cloned()));
            }
            new.is_finalized = old.is_finalized;
        }
        Ok((copy, commands.iter().map(|command| names[&command.step].clone()).collect()))
    }
}

/// Zero is never a sync point.
fn sync_point(step: usize) -> u32 {
    step as u32 + 1
}

fn is_unfinished(event: &Weak<Event>) -> bool {
    event.upgrade().is_some_and(|event| event.status() > CL_COMPLETE)
}
