//! Runs the graph's ready commands on a pool of workers, and on the threads that wait for them.
//!
//! One lock guards the graph, the ready lines and the counts of threads. It is held for a few dozen
//! instructions at a time: work is done outside it, in chunks that threads claim from an atomic counter.
//! Whoever lets go of the lock calls [`Scheduler::unlock`], which sees to it that startable work has a
//! thread on its way. Nothing that is dropped under the lock may take it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::graph::{Doom, Edge, Graph, NodeId};
use super::job::{Job, SMALL_NANOS, Work};
use super::ready::{ReadyLines, Route};
use super::sync::{self, AtomicU64, Condvar, Mutex, MutexGuard};

/// OpenCL's execution statuses. An error is negative.
pub const COMPLETE: i32 = 0;
pub const RUNNING: i32 = 1;
pub const SUBMITTED: i32 = 2;
/// `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST`
pub const PREDECESSOR_FAILED: i32 = -14;
/// What watchers get in its place for [`Doom::Broken`].
pub const PREDECESSOR_BROKE: i32 = i32::MIN;

struct Item<W: Work> {
    job: Option<Arc<Job<W>>>,
    watcher: Option<W::Watcher>,
    runners: u32,
    has_started: bool,
    is_awaited: bool,
}

impl<W: Work> Item<W> {
    fn notify(&self, status: i32) {
        if let Some(watcher) = &self.watcher {
            W::notify(watcher, status);
        }
    }
}

#[derive(Clone, Copy)]
struct Waiter {
    ticket: u64,
    /// It waits inside work. If it kept to its turn, each command ahead might block one more worker.
    is_inside: bool,
}

struct State<W: Work> {
    graph: Graph<Item<W>>,
    lines: ReadyLines,
    /// Nodes whose last predecessor has just ended.
    released: VecDeque<NodeId>,
    /// Threads that run work, waiters included.
    busy: usize,
    workers: usize,
    /// Workers that wait inside their work. Others are started in their place.
    blocked_workers: usize,
    sleeping_workers: usize,
    /// Workers that spin or are waking up, and so will see new work unprompted.
    alert_workers: usize,
    wake_tokens: usize,
    busy_waiters: usize,
    sleeping_waiters: usize,
    last_ticket: u64,
    awaited_node_ended: bool,
    /// The system refused to start even one worker.
    is_unstaffed: bool,
}

/// The low bits of [`Scheduler::offer`]. The others count the times that work was on offer.
const NOTHING: u64 = 0;
const SMALL_WORK: u64 = 1;
const LARGE_WORK: u64 = 2;
const OFFER_KIND: u64 = 3;

/// Keeps what idle threads poll away from the lock's cache line.
#[repr(align(128))]
struct Polled(AtomicU64);

pub struct Scheduler<W: Work> {
    state: Mutex<State<W>>,
    threads: usize,
    work_arrived: Condvar,
    node_ended: Condvar,
    offer: Polled,
    awaited_ends: Polled,
}

type Guard<'a, W> = MutexGuard<'a, State<W>>;

/// The graph, while its lock is held.
pub struct Editor<'a, W: Work>(&'a mut State<W>);

impl<W: Work> Editor<'_, W> {
    /// Adds a node that is held back until it is started. One with no job ends as soon as it is ready.
    pub fn add(&mut self, job: Option<Arc<Job<W>>>, watcher: Option<W::Watcher>) -> NodeId {
        self.0.graph.add(Item { job, watcher, runners: 0, has_started: false, is_awaited: false })
    }

    /// Tells whether `from` has yet to end. `to` must not be ready.
    pub fn link(&mut self, from: NodeId, to: NodeId, edge: Edge) -> bool {
        self.0.graph.link(from, to, edge)
    }

    /// Makes a node fail once its predecessors have ended.
    pub fn doom(&mut self, id: NodeId, doom: Doom) {
        if let Some(node) = self.0.graph.get_mut(id) {
            node.doom = node.doom.max(Some(doom));
        }
    }

    pub fn is_pending(&self, id: NodeId) -> bool {
        self.0.graph.get(id).is_some()
    }

    pub fn start(&mut self, id: NodeId) {
        if self.0.graph.unblock(id) {
            self.0.released.push_back(id);
            self.0.settle(false);
        }
    }
}

impl<W: Work> State<W> {
    fn available_workers(&self) -> usize {
        // Where there are no workers, it is a waiter that blocks.
        self.workers.saturating_sub(self.blocked_workers)
    }

    fn end(&mut self, id: NodeId, status: i32) {
        let doom = match status {
            COMPLETE => None,
            PREDECESSOR_FAILED => Some(Doom::Cancelled),
            _ => Some(Doom::Broken),
        };
        if let Some(item) = self.graph.remove(id, doom, &mut self.released) {
            item.notify(status);
            self.awaited_node_ended |= item.is_awaited;
        }
    }

    /// Lines up the released nodes, or ends those that have nothing to run. The first one to follow a
    /// large command probably works on the same data, so it goes ahead.
    fn settle(&mut self, mut follows_large_work: bool) {
        while let Some(id) = self.released.pop_front() {
            let Some(node) = self.graph.get(id) else { continue };
            if let Some(doom) = node.doom {
                self.end(id, if doom == Doom::Broken { PREDECESSOR_BROKE } else { PREDECESSOR_FAILED });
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

    fn first_ready(&mut self) -> Option<&Job<W>> {
        let job = |id| self.graph.get(id)?.payload.job.as_deref();
        job(self.lines.first(|id| job(id).is_some_and(Job::has_units_left))?)
    }

    /// A waiter gets only work that it waits for.
    fn claim(&mut self, waiter: Option<Waiter>) -> Option<(NodeId, Arc<Job<W>>)> {
        self.first_ready()?;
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
        let item = &mut self.graph.get_mut(id)?.payload;
        let job = item.job.take()?;
        if !job.size.is_whole() {
            item.job = Some(job.clone());
            item.runners += 1;
            self.lines.push(job.work.route(), id);
        }
        if !std::mem::replace(&mut item.has_started, true) {
            item.notify(RUNNING);
        }
        Some((id, job))
    }

    /// Gives the job back to the last thread that leaves it, once no unit is left.
    fn leave(&mut self, id: NodeId, job: Arc<Job<W>>) -> Option<Arc<Job<W>>> {
        let item = &mut self.graph.get_mut(id)?.payload;
        item.runners -= 1;
        (item.runners == 0 && !job.has_units_left()).then(|| item.job.take()).flatten()
    }
}

impl<W: Work> Scheduler<W> {
    pub fn new(threads: usize, first_serial: u64) -> Scheduler<W> {
        let state = State {
            graph: Graph::new(first_serial),
            lines: ReadyLines::default(),
            released: VecDeque::new(),
            busy: 0,
            workers: 0,
            blocked_workers: 0,
            sleeping_workers: 0,
            alert_workers: 0,
            wake_tokens: 0,
            busy_waiters: 0,
            sleeping_waiters: 0,
            last_ticket: 0,
            awaited_node_ended: false,
            is_unstaffed: false,
        };
        Scheduler {
            state: Mutex::new(state),
            threads,
            work_arrived: Condvar::new(),
            node_ended: Condvar::new(),
            offer: Polled(AtomicU64::new(NOTHING)),
            awaited_ends: Polled(AtomicU64::new(0)),
        }
    }

    pub fn edit<T>(&'static self, change: impl FnOnce(&mut Editor<'_, W>) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut Editor(&mut state));
        self.unlock(state);
        result
    }

    /// Changes the graph, then waits for the node that `change` gives, helping with what that needs.
    ///
    /// A thread that calls this from inside work gives that work's route. Its place is free while it waits,
    /// and it takes it back without asking, since the work may hold a lock that those in its place need.
    pub fn edit_and_wait(
        &'static self,
        inside: Option<&Route>,
        change: impl FnOnce(&mut Editor<'_, W>) -> Option<NodeId>,
    ) {
        let mut state = self.state.lock();
        let Some(target) = change(&mut Editor(&mut state)) else { return self.unlock(state) };
        if let Some(route) = inside {
            route.vacate();
            state.busy -= 1;
            state.blocked_workers += 1;
        }
        state = self.wait_for(state, target, inside.is_some());
        if let Some(route) = inside {
            route.occupy();
            state.busy += 1;
            state.blocked_workers -= 1;
            state.is_unstaffed &= state.available_workers() == 0;
        }
        self.unlock(state);
    }

    #[inline]
    fn wait_for(
        &'static self,
        mut state: Guard<'static, W>,
        target: NodeId,
        is_inside: bool,
    ) -> Guard<'static, W> {
        state.last_ticket += 1;
        let ticket = state.last_ticket;
        state.graph.mark_wanted(target, ticket);
        let mut polls = 0;
        while state.graph.get(target).is_some() {
            if let Some(claimed) = self.claim(&mut state, Some(Waiter { ticket, is_inside })) {
                state.busy_waiters += 1;
                state = self.run(state, claimed);
                state.busy_waiters -= 1;
                polls = 0;
                continue;
            }
            if let Some(node) = state.graph.get_mut(target) {
                node.payload.is_awaited = true;
            }
            self.announce(&mut state);
            if polls < sync::POLLS && state.busy < self.threads && self.threads > 1 {
                let news = || (self.awaited_ends.0.load(Relaxed), self.offer.0.load(Relaxed));
                let known = news();
                drop(state);
                while polls < sync::POLLS {
                    polls += 1;
                    sync::pause();
                    if news() != known {
                        break;
                    }
                }
                state = self.state.lock();
            } else if !(state.is_unstaffed && state.busy < self.threads && state.first_ready().is_some()) {
                state.sleeping_waiters += 1;
                state = sync::wait(&self.node_ended, state);
                state.sleeping_waiters -= 1;
            }
        }
        state
    }

    fn claim(&self, state: &mut State<W>, waiter: Option<Waiter>) -> Option<(NodeId, Arc<Job<W>>)> {
        // Without workers, a waiter has to run anything.
        let waiter = waiter.filter(|_| !state.is_unstaffed);
        (state.busy < self.threads).then(|| state.claim(waiter)).flatten()
    }

    fn run(
        &'static self,
        mut state: Guard<'static, W>,
        (id, job): (NodeId, Arc<Job<W>>),
    ) -> Guard<'static, W> {
        let route = job.work.route().clone();
        let is_large = !job.size.is_whole();
        route.occupy();
        state.busy += 1;
        self.unlock(state);
        let finish =
            |job: Arc<Job<W>>| Arc::into_inner(job).expect("the other runners have left").work.finish();
        let status = if job.size.is_whole() {
            job.work.run(0..job.size.units);
            let status = finish(job);
            state = self.state.lock();
            Some(status)
        } else {
            job.run_turn(self.threads);
            state = self.state.lock();
            match state.leave(id, job) {
                Some(job) => {
                    drop(state);
                    let status = finish(job);
                    state = self.state.lock();
                    Some(status)
                }
                None => None,
            }
        };
        route.vacate();
        state.busy -= 1;
        if let Some(status) = status {
            state.end(id, status);
            state.settle(is_large);
        }
        state
    }

    fn unlock(&'static self, mut state: Guard<'static, W>) {
        self.announce(&mut state);
    }

    /// Tells waiters of ended nodes, and idle workers of work that could start.
    fn announce(&'static self, state: &mut State<W>) {
        if std::mem::take(&mut state.awaited_node_ended) {
            self.awaited_ends.0.fetch_add(1, Relaxed);
            if state.sleeping_waiters > 0 {
                self.node_ended.notify_all();
            }
        }
        let has_room = state.busy < self.threads;
        let offered = state.first_ready().filter(|_| has_room).map(|job| job.size.nanos());
        let old = self.offer.0.load(Relaxed);
        let Some(nanos) = offered else {
            if old & OFFER_KIND != NOTHING {
                self.offer.0.store(old & !OFFER_KIND, Relaxed);
            }
            return;
        };
        let kind = if nanos <= SMALL_NANOS { SMALL_WORK } else { LARGE_WORK };
        self.offer.0.store((old | OFFER_KIND) + 1 + kind, Relaxed);
        if state.alert_workers > 0 {
            return;
        }
        if state.sleeping_workers > 0 {
            state.sleeping_workers -= 1;
            state.wake_tokens += 1;
            state.alert_workers += 1;
            self.work_arrived.notify_one();
        } else if state.available_workers() < self.threads {
            let has_started = sync::spawn(|| self.work());
            state.workers += usize::from(has_started);
            state.alert_workers += usize::from(has_started);
            state.is_unstaffed = !has_started && state.available_workers() == 0;
            if state.is_unstaffed {
                self.node_ended.notify_all();
            }
        }
    }

    fn work(&'static self) {
        let mut state = self.state.lock();
        loop {
            // Here this worker counts as alert.
            let mut has_waited_in_vain = false;
            if self.may_spin(&state) {
                drop(state);
                has_waited_in_vain = !self.spin();
                state = self.state.lock();
            }
            state.alert_workers -= 1;
            while let Some(claimed) = self.claim(&mut state, None) {
                state = self.run(state, claimed);
                has_waited_in_vain = false;
            }
            state.alert_workers += 1;
            self.announce(&mut state);
            if has_waited_in_vain || !self.may_spin(&state) {
                state.alert_workers -= 1;
                if state.available_workers() > self.threads {
                    // A blocked worker has come back.
                    state.workers -= 1;
                    return;
                }
                state.sleeping_workers += 1;
                while state.wake_tokens == 0 {
                    state = sync::wait(&self.work_arrived, state);
                }
                state.wake_tokens -= 1;
            }
        }
    }

    /// Spinning must leave a CPU to the application's thread.
    fn may_spin(&self, state: &State<W>) -> bool {
        state.busy.saturating_sub(state.busy_waiters) + state.alert_workers < self.threads
    }

    /// Tells whether there is work to take. Small work is left to a waiter while somebody is active.
    fn spin(&self) -> bool {
        let mut previous = self.offer.0.load(Relaxed);
        let (mut quiet_polls, mut polls_with_offer) = (0, 0);
        while previous & OFFER_KIND != LARGE_WORK {
            sync::pause();
            let offer = self.offer.0.load(Relaxed);
            quiet_polls = if offer == previous { quiet_polls + 1 } else { 0 };
            polls_with_offer = if offer & OFFER_KIND == NOTHING { 0 } else { polls_with_offer + 1 };
            if polls_with_offer > 0 && (quiet_polls > 0 || polls_with_offer > sync::POLLS) {
                break;
            }
            if quiet_polls >= sync::POLLS {
                return false;
            }
            previous = offer;
        }
        true
    }
}
