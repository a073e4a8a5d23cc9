//! Tracks the unfinished commands, and which of them threads may take. The scheduler's lock guards all of it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::followers::{ChainRole, MAX_MEMBERS, followers};
use super::graph::{Dependency, Graph, Node, NodeId, SkipCause};
use super::job::{Job, Work};
use super::ready::ReadyLines;

/// OpenCL's execution statuses. An error is negative.
pub const COMPLETE: i32 = 0;
pub const RUNNING: i32 = 1;
pub const SUBMITTED: i32 = 2;
/// `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST`
pub const PREDECESSOR_FAILED: i32 = -14;
/// Replaces [`PREDECESSOR_FAILED`] as the status that watchers get for [`SkipCause::Broken`].
pub const PREDECESSOR_BROKE: i32 = i32::MIN;

struct NodeState<W: Work> {
    job: Option<Arc<Job<W>>>,
    watcher: Option<W::Watcher>,
    runners: u32,
    has_started: bool,
    /// One thread has taken the job, to fuse it with its followers before any thread runs it.
    is_fusing: bool,
    is_awaited: bool,
}

impl<W: Work> NodeState<W> {
    fn notify(&self, status: i32) {
        if let Some(watcher) = &self.watcher {
            W::notify(watcher, status);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Waiter {
    ticket: u64,
    /// The thread waits from inside a command. It may jump the queue, since each command ahead might block another
    /// worker.
    is_inside: bool,
    /// Its stack is large enough for it to run work.
    can_help: bool,
}

/// A job that a thread has taken. Several threads may claim a job that is divided.
pub type Claim<W> = (NodeId, Arc<Job<W>>);

pub struct Agenda<W: Work> {
    graph: Graph<NodeState<W>>,
    lines: ReadyLines,
    /// Nodes whose last predecessor has just ended.
    released: VecDeque<NodeId>,
    last_ticket: u64,
    /// Changes that the scheduler has yet to announce to other threads.
    pub awaited_node_ended: bool,
    pub large_job_arrived: bool,
}

/// Gives access to the graph while the scheduler's lock is held.
pub struct Editor<'a, W: Work>(pub &'a mut Agenda<W>);

impl<W: Work> Editor<'_, W> {
    /// Whether all nodes have ended.
    pub fn is_empty(&self) -> bool {
        self.0.graph.is_empty()
    }

    /// Adds a node that is held back until it is started. One with no job ends as soon as it is ready.
    pub fn add(&mut self, job: Option<Arc<Job<W>>>, watcher: Option<W::Watcher>) -> NodeId {
        self.0.large_job_arrived |= job.as_ref().is_some_and(|job| !job.size.is_whole());
        self.0.graph.add(NodeState {
            job,
            watcher,
            runners: 0,
            has_started: false,
            is_fusing: false,
            is_awaited: false,
        })
    }

    /// Makes `to`, which must not be ready, wait for `from`. Returns false if `from` has already ended.
    pub fn link(&mut self, from: NodeId, to: NodeId, edge: Dependency) -> bool {
        self.0.graph.link(from, to, edge)
    }

    /// Makes a node fail once its predecessors have ended.
    pub fn skip(&mut self, id: NodeId, skip_cause: SkipCause) {
        if let Some(node) = self.0.graph.get_mut(id) {
            node.skip_cause = node.skip_cause.max(Some(skip_cause));
        }
    }

    pub fn is_pending(&self, id: NodeId) -> bool {
        self.0.is_pending(id)
    }

    pub fn start(&mut self, id: NodeId) {
        if self.0.graph.unblock(id) {
            self.0.released.push_back(id);
            self.0.queue_released(false);
        }
    }
}

impl<W: Work> Agenda<W> {
    pub fn new(first_serial: u64) -> Agenda<W> {
        Agenda {
            graph: Graph::new(first_serial),
            lines: ReadyLines::default(),
            released: VecDeque::new(),
            last_ticket: 0,
            awaited_node_ended: false,
            large_job_arrived: false,
        }
    }

    pub fn is_pending(&self, id: NodeId) -> bool {
        self.graph.get(id).is_some()
    }

    /// Marks `target` and its predecessors as the work that this waiter may help with.
    pub fn begin_wait(&mut self, target: NodeId, is_inside: bool, can_help: bool) -> Waiter {
        self.last_ticket += 1;
        self.graph.mark_wanted(target, self.last_ticket);
        Waiter { ticket: self.last_ticket, is_inside, can_help }
    }

    pub fn notify_on_end(&mut self, id: NodeId) {
        if let Some(node) = self.graph.get_mut(id) {
            node.payload.is_awaited = true;
        }
    }

    pub fn finish(&mut self, id: NodeId, status: i32, was_large: bool) {
        self.end(id, status);
        self.queue_released(was_large);
    }

    fn end(&mut self, id: NodeId, status: i32) {
        let skip_cause = match status {
            COMPLETE => None,
            PREDECESSOR_FAILED => Some(SkipCause::Cancelled),
            _ => Some(SkipCause::Broken),
        };
        if let Some(item) = self.graph.remove(id, skip_cause, &mut self.released) {
            item.notify(status);
            self.awaited_node_ended |= item.is_awaited;
        }
    }

    /// Queues the released nodes, or ends those that have nothing to run. The first successor of a large command
    /// probably uses the same data, so it goes to the front.
    fn queue_released(&mut self, mut follows_large_work: bool) {
        while let Some(id) = self.released.pop_front() {
            let Some(node) = self.graph.get(id) else { continue };
            if let Some(skip_cause) = node.skip_cause {
                self.end(
                    id,
                    if skip_cause == SkipCause::Broken { PREDECESSOR_BROKE } else { PREDECESSOR_FAILED },
                );
                continue;
            }
            node.payload.notify(SUBMITTED);
            if let Some(job) = node.payload.job.as_ref().filter(|job| job.size.units > 0) {
                match std::mem::take(&mut follows_large_work) {
                    true => self.lines.push_ahead(job.work.route(), id),
                    false => self.lines.push(job.work.route(), id),
                }
            } else {
                node.payload.notify(RUNNING);
                self.end(id, COMPLETE);
            }
        }
    }

    pub fn first_ready(&mut self) -> Option<&Job<W>> {
        let job = |id| self.graph.get(id)?.payload.job.as_deref();
        job(self.lines.first(|id| job(id).is_some_and(Job::has_units_left))?)
    }

    /// Takes a ready job. A waiter gets only work that it waits for.
    pub fn claim(&mut self, waiter: Option<Waiter>) -> Option<Claim<W>> {
        self.first_ready().filter(|_| waiter.is_none_or(|waiter| waiter.can_help))?;
        let accepts = |id| {
            let Some(node) = self.graph.get(id) else { return false };
            let Some(job) = &node.payload.job else { return false };
            job.has_units_left()
                && waiter.is_none_or(|waiter| node.wanted_by == waiter.ticket && !job.work.needs_worker())
        };
        let id = match waiter {
            Some(Waiter { is_inside: true, .. }) => self.lines.take_out_of_turn(accepts)?,
            _ => self.lines.take(accepts)?,
        };
        self.start_job(id)
    }

    /// Takes this very job, if it is tiny and no other is ready before it.
    pub fn claim_if_tiny(&mut self, id: NodeId) -> Option<Claim<W>> {
        let node = self.graph.get(id).filter(|node| node.is_ready())?;
        let job = node
            .payload
            .job
            .as_deref()
            .filter(|job| job.size.is_tiny() && !job.work.needs_worker() && W::can_run_here())?;
        let job = std::ptr::from_ref(job);
        self.first_ready().filter(|&first| std::ptr::eq(first, job))?;
        self.lines.take(|other| other == id).and_then(|id| self.start_job(id))
    }

    #[inline]
    fn start_job(&mut self, id: NodeId) -> Option<Claim<W>> {
        let item = &mut self.graph.get_mut(id)?.payload;
        let job = item.job.take()?;
        item.is_fusing = job.may_fuse() && !item.has_started && item.runners == 0;
        if !job.size.is_whole() && !item.is_fusing {
            item.job = Some(job.clone());
            item.runners += 1;
            self.lines.push(job.work.route(), id);
        }
        if !std::mem::replace(&mut item.has_started, true) {
            item.notify(RUNNING);
        }
        Some((id, job))
    }

    /// Also claims the jobs whose chunks might run ahead while `head` runs. None can end until its claim is released.
    pub fn join_followers(&mut self, (id, head): &Claim<W>) -> Vec<Claim<W>> {
        let wanted_by = self.graph.get(*id).map_or(0, |node| node.wanted_by);
        let role_of = |node: &Node<NodeState<W>>| match &node.payload.job {
            // Whoever waits for the head should not wait for this too.
            _ if node.wanted_by < wanted_by => ChainRole::Stop,
            None if node.payload.has_started => ChainRole::Stop,
            None => ChainRole::Link,
            Some(job) if job.size.units == 0 => ChainRole::Link,
            Some(job) if job.size.is_whole() && node.is_ready() => ChainRole::Stop,
            Some(job) if job.has_units_left() && job.work.route().is_same(head.work.route()) => {
                ChainRole::Member
            }
            Some(_) => ChainRole::Stop,
        };
        let found = followers(&self.graph, *id, role_of);
        let join = |id| {
            let item = &mut self.graph.get_mut(id)?.payload;
            item.runners += 1;
            Some((id, item.job.clone()?))
        };
        found.into_iter().filter_map(join).collect()
    }

    pub fn is_fusing(&self, id: NodeId) -> bool {
        self.graph.get(id).is_some_and(|node| node.payload.is_fusing)
    }

    /// Returns the jobs that could be fused with `head`, and whether later commands might still join them. They all
    /// depend on the head, so no other thread can take them meanwhile.
    pub fn fusible_followers(&self, (id, head): &Claim<W>) -> (Vec<Claim<W>>, bool) {
        let wanted_by = self.graph.get(*id).map_or(0, |node| node.wanted_by);
        let is_open = Cell::new(wanted_by == 0);
        let role_of = |node: &Node<NodeState<W>>| {
            let is_free = node.wanted_by >= wanted_by && !node.is_ready() && node.payload.runners == 0;
            match &node.payload.job {
                None if is_free => ChainRole::Link,
                Some(job) if is_free && job.may_fuse() && job.work.route().is_same(head.work.route()) => {
                    ChainRole::Member
                }
                _ => {
                    is_open.set(false);
                    ChainRole::Stop
                }
            }
        };
        let found = followers(&self.graph, *id, role_of);
        let is_open = is_open.get() && found.len() + 1 < MAX_MEMBERS;
        let claim = |id| Some((id, self.graph.get(id)?.payload.job.clone()?));
        (found.into_iter().filter_map(claim).collect(), is_open)
    }

    /// Puts a job that was taken for fusing back at the front of its line. The `absorbed` nodes lose their jobs, which
    /// are returned, and will end as soon as they are ready.
    pub fn end_fusing(&mut self, (id, job): Claim<W>, absorbed: &[NodeId]) -> Vec<Arc<Job<W>>> {
        self.lines.push_ahead(job.work.route(), id);
        if let Some(node) = self.graph.get_mut(id) {
            (node.payload.job, node.payload.is_fusing) = (Some(job), false);
        }
        absorbed.iter().filter_map(|&id| self.graph.get_mut(id)?.payload.job.take()).collect()
    }

    pub fn has_successor(&self, id: NodeId) -> bool {
        let has_job = |later| self.graph.get(later).is_some_and(|node| node.payload.job.is_some());
        self.graph.successors(id).take(4).any(has_job)
    }

    /// Releases a claim. Once no unit is left, the last thread to leave gets the job back and must finish it.
    pub fn leave(&mut self, (id, job): Claim<W>) -> Option<Claim<W>> {
        let item = &mut self.graph.get_mut(id)?.payload;
        item.runners -= 1;
        (item.runners == 0 && !job.has_units_left()).then(|| Some((id, item.job.take()?))).flatten()
    }
}
