//! Enqueues commands when there is an observer.
//!
//! The graph forgets what has ended, but an observer must know that a command follows those too. So each
//! queue also keeps its order in terms of records.

use std::sync::Arc;

use weftcl_scheduler::{Dependency, NodeId};

use super::command::Task;
use super::observer::{Activity, Gate, Kinship, Observer, Record, Submission};
use super::plan::RecordedCommand;
use super::watcher::{Watcher, shown};
use super::{Command, EnqueueRequest, Event, GraphEditor, Queue, QueueFence, waiting};
use crate::scheduler;
use crate::sys::*;

/// A queue's records are summarised when there are at least this many.
const LONG_HISTORY: usize = 256;

#[derive(Default)]
pub struct History {
    barrier: Option<Record>,
    /// The commands of an out-of-order queue that no marker or barrier has collected.
    loose: Vec<Record>,
}

impl History {
    pub fn predecessors(&mut self, fence: QueueFence) -> Vec<Record> {
        let mut earlier = if fence.waits_for_earlier { std::mem::take(&mut self.loose) } else { Vec::new() };
        earlier.extend(self.barrier.clone());
        earlier
    }

    pub fn push(&mut self, observer: &dyn Observer, record: &Record, holds_later: bool) {
        if holds_later {
            self.barrier = Some(record.clone());
            return;
        }
        if self.loose.len() >= LONG_HISTORY && self.loose.len() == self.loose.capacity() {
            observer.summarize(&mut self.loose);
            self.loose.reserve(self.loose.len());
        }
        self.loose.push(record.clone());
    }

    pub fn all(&mut self, observer: &dyn Observer) -> Vec<Record> {
        observer.summarize(&mut self.loose);
        self.loose.iter().chain(&self.barrier).cloned().collect()
    }
}

/// A watcher that reports to the observer.
pub struct Reporter {
    observer: &'static dyn Observer,
    record: Record,
    role: NodeRole,
}

enum NodeRole {
    /// Watches the command's node, and tells the observer before the event.
    Command(Option<Watcher>),
    /// Watches an empty node that becomes ready in place of the given one, which the observer holds back.
    Placeholder(NodeId),
}

impl Reporter {
    pub fn notify(&self, status: cl_int) {
        match self.role {
            NodeRole::Command(ref event) => {
                self.observer.reached(&self.record, shown(status));
                event.iter().for_each(|event| event.notify(status));
            }
            NodeRole::Placeholder(node) if status <= CL_COMPLETE => {
                self.observer.held(&self.record, Gate(node))
            }
            NodeRole::Placeholder(_) => {}
        }
    }
}

/// A command in the graph. Predecessors go before `first`, which has yet to be started.
pub struct Placed {
    pub record: Record,
    pub first: NodeId,
    pub last: NodeId,
}

/// Adds one enqueue's commands to the graph.
pub struct Placer<'a, 'g> {
    pub observer: &'static dyn Observer,
    pub graph: &'a mut GraphEditor<'g>,
    pub request: &'a EnqueueRequest<'a>,
    pub site: &'a Record,
    /// Taken by the first command that is placed.
    pub wait_list: &'a [Arc<Event>],
    pub kinship: Option<Kinship<'a>>,
}

impl Placer<'_, '_> {
    pub fn place(
        &mut self,
        (queue, command, step): (&Arc<Queue>, Command, Option<(usize, &Record)>),
        after: Vec<Record>,
        watcher: Option<Watcher>,
    ) -> Placed {
        let (observer, &EnqueueRequest { command_type, event, is_blocking, .. }) =
            (self.observer, self.request);
        let context = &queue.context;
        let (site, wait_list) =
            (step.map_or(self.site, |(_, site)| site), std::mem::take(&mut self.wait_list));
        let step = step.map(|(point, _)| point);
        let submission = Submission {
            context,
            queue: Some(queue),
            command_type,
            command: &command,
            step,
            event,
            site,
            is_blocking,
            wait_list,
            after,
            kinship: self.kinship,
        };
        let record = observer.submitted(submission);
        let reporter =
            |role| Some(Watcher::Observer(Box::new(Reporter { observer, record: record.clone(), role })));
        let job = Task::observed_job(command, queue, &record);
        let is_held = job.as_ref().is_some_and(|job| job.size.units > 0) && observer.holds_commands();
        let last = self.graph.add(job, reporter(NodeRole::Command(watcher)));
        let mut first = last;
        if is_held {
            first = self.graph.add(None, reporter(NodeRole::Placeholder(last)));
            self.graph.link(first, last, Dependency::Result);
        }
        Placed { record, first, last }
    }

    /// Places a command that waits for others of the same enqueue.
    fn place_after(
        &mut self,
        what: (&Arc<Queue>, Command, Option<(usize, &Record)>),
        earlier: &[&Placed],
        watcher: Option<Watcher>,
    ) -> Placed {
        let placed =
            self.place(what, earlier.iter().map(|earlier| earlier.record.clone()).collect(), watcher);
        earlier
            .iter()
            .for_each(|earlier| _ = self.graph.link(earlier.last, placed.first, Dependency::Result));
        self.graph.start(placed.first);
        placed
    }

    fn predecessors(&self, queues: &[&Arc<Queue>]) -> Vec<Record> {
        let listed = self.request.wait_list.iter().filter_map(|event| event.record().cloned());
        queues
            .iter()
            .flat_map(|queue| queue.history.lock().predecessors(self.request.fence))
            .chain(listed)
            .collect()
    }

    /// Appends the commands from `head` to `tail` to the queues, and starts `head`.
    fn commit(&mut self, queues: &[&Arc<Queue>], head: &Placed, tail: &Placed, event: Option<&Arc<Event>>) {
        let EnqueueRequest { fence, wait_list, .. } = *self.request;
        for queue in queues {
            queue.append(self.graph, head.first, tail.last, fence);
            queue.history.lock().push(self.observer, &tail.record, fence.holds_later || queue.is_in_order());
        }
        wait_list.iter().for_each(|earlier| earlier.precede(self.graph, head.first));
        if let Some(event) = event {
            event.attach(tail.last);
            event.attach_record(tail.record.clone());
        }
        self.graph.start(head.first);
    }
}

#[cold]
pub fn enqueue(
    observer: &'static dyn Observer,
    queue: &Arc<Queue>,
    command: Command,
    request: &EnqueueRequest<'_>,
    event: Option<&Arc<Event>>,
) {
    let site = &observer.site();
    let placed = scheduler().edit(|graph| {
        let mut placer =
            Placer { observer, graph, request, site, wait_list: request.wait_list, kinship: None };
        let after = placer.predecessors(&[queue]);
        let watcher = Watcher::of_end(Watcher::Whole, event, queue, true);
        let placed = placer.place((queue, command, None), after, watcher);
        placer.commit(&[queue], &placed, &placed, event);
        placed
    });
    if request.is_blocking {
        let _span = observer.began(Activity::Wait("a blocking call", vec![placed.record]));
        waiting::edit_and_wait(|_| Some(placed.last));
    }
}

/// A command buffer's steps stand between two empty commands.
#[cold]
pub fn submit(
    observer: &'static dyn Observer,
    steps: &[RecordedCommand],
    queues: &[Arc<Queue>],
    request: &EnqueueRequest<'_>,
) {
    let mut distinct: Vec<_> = queues.iter().collect();
    distinct.sort_by_key(|queue| queue.number);
    distinct.dedup_by_key(|queue| queue.number);
    let watcher = |kind: fn(_) -> Watcher| request.event.cloned().map(kind);
    let site = &observer.site();
    scheduler().edit(|graph| {
        let mut placer =
            Placer { observer, graph, request, site, wait_list: request.wait_list, kinship: None };
        let after = placer.predecessors(&distinct);
        let head = placer.place((&queues[0], Command::marker(), None), after, watcher(Watcher::Ready));
        let (mut placed, mut is_last) = (Vec::<Placed>::new(), vec![true; steps.len()]);
        for (index, step) in steps.iter().enumerate() {
            step.predecessors.iter().for_each(|&earlier| is_last[earlier] = false);
            let earlier = step.predecessors.iter().map(|&earlier| &placed[earlier]);
            let earlier: Vec<_> = earlier.chain(step.predecessors.is_empty().then_some(&head)).collect();
            let what = (
                &queues[step.queue],
                step.command.clone(),
                Some((index + 1, step.site.as_ref().unwrap_or(site))),
            );
            placed.push(placer.place_after(
                what,
                &earlier,
                watcher(Watcher::Start).filter(|_| step.has_work()),
            ));
        }
        let ends = placed.iter().zip(is_last).filter_map(|(placed, is_last)| is_last.then_some(placed));
        let ends: Vec<_> = ends.chain(steps.is_empty().then_some(&head)).collect();
        let tail = placer.place_after((&queues[0], Command::marker(), None), &ends, watcher(Watcher::End));
        distinct.iter().for_each(|queue| queue.inherit_failure(placer.graph, tail.last));
        placer.commit(&distinct, &head, &tail, request.event);
    });
}
