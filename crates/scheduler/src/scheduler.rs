//! Runs the graph's ready commands on a pool of workers, and on the threads that wait for them.
//!
//! One lock guards the agenda and the counts of threads. It is held for a few dozen
//! instructions at a time: work is done outside it, in pieces that threads take from their own partitions of a job.
//! Whoever lets go of the lock calls [`Scheduler::unlock`], which sees to it that startable work has a
//! thread on its way. Nothing that is dropped under the lock may take it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::agenda::{Agenda, Claim, Editor, Waiter};
use super::chain::Chain;
use super::graph::NodeId;
use super::job::{Job, SMALL_NANOS, TURN_NANOS, Work, analyse};
use super::ready::Route;
use super::sync::{self, AtomicU64, Condvar, Mutex, MutexGuard};

/// Spawning is slow and happens under the lock, so only a few threads start at once. Each new one starts others.
const MAX_SPAWNS_AT_ONCE: usize = 2;

/// A job that may fuse waits this fraction of its time for another follower, but no longer than the limit.
const PATIENCE_DIVISOR: u64 = 8;
const MAX_PATIENCE_NANOS: u64 = 300_000;

struct SchedulerState<W: Work> {
    agenda: Agenda<W>,
    /// Which worker slots are taken. A slot maps to the same partition of every large job, and so to the same data.
    slots: Vec<bool>,
    /// The slot that the last waiting thread used.
    waiter_slot: usize,
    /// Threads that run work, waiters included.
    busy: usize,
    workers: usize,
    /// Workers that are in a blocking call inside a command. Others are started to replace them.
    blocked_workers: usize,
    sleeping_workers: usize,
    /// Workers that spin or are waking up, and so will see new work unprompted.
    alert_workers: usize,
    wake_tokens: usize,
    busy_waiters: usize,
    sleeping_waiters: usize,
    /// The system refused to start even one worker.
    has_no_workers: bool,
}

/// The values of the two low bits of [`Scheduler::offer`]. The higher bits count how often work was offered.
const NOTHING: u64 = 0;
const SMALL_WORK: u64 = 1;
const LARGE_WORK: u64 = 2;
const OFFER_KIND: u64 = 3;

/// Keeps what idle threads poll away from the lock's cache line.
#[repr(align(128))]
struct Polled(AtomicU64);

pub struct Scheduler<W: Work> {
    state: Mutex<SchedulerState<W>>,
    threads: usize,
    work_arrived: Condvar,
    node_ended: Condvar,
    offer: Polled,
    awaited_ends: Polled,
    /// Counts the times that large jobs were added.
    arrivals: Polled,
}

type Guard<'a, W> = MutexGuard<'a, SchedulerState<W>>;

impl<W: Work> SchedulerState<W> {
    fn available_workers(&self) -> usize {
        // Without workers, the blocked thread is a waiter, so the difference may be negative.
        self.workers.saturating_sub(self.blocked_workers)
    }

    fn take_slot(&mut self, usual: usize) -> usize {
        let mut ring = (0..self.slots.len()).map(|step| (usual + step) % self.slots.len());
        let slot = ring.find(|&slot| !self.slots[slot]).expect("fewer threads are busy than there are slots");
        self.slots[slot] = true;
        slot
    }
}

impl<W: Work> Scheduler<W> {
    pub fn new(threads: usize, first_serial: u64) -> Scheduler<W> {
        let state = SchedulerState {
            agenda: Agenda::new(first_serial),
            slots: vec![false; threads],
            waiter_slot: threads - 1,
            busy: 0,
            workers: 0,
            blocked_workers: 0,
            sleeping_workers: 0,
            alert_workers: 0,
            wake_tokens: 0,
            busy_waiters: 0,
            sleeping_waiters: 0,
            has_no_workers: false,
        };
        Scheduler {
            state: Mutex::new(state),
            threads,
            work_arrived: Condvar::new(),
            node_ended: Condvar::new(),
            offer: Polled(AtomicU64::new(NOTHING)),
            awaited_ends: Polled(AtomicU64::new(0)),
            arrivals: Polled(AtomicU64::new(0)),
        }
    }

    pub fn edit<T>(&'static self, change: impl FnOnce(&mut Editor<'_, W>) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut Editor(&mut state.agenda));
        self.unlock(state);
        result
    }

    /// Changes the graph. If the node that `change` gives is next and tiny, this thread runs it at once, since handing it
    /// to another would cost more.
    pub fn edit_and_run_tiny(&'static self, change: impl FnOnce(&mut Editor<'_, W>) -> Option<NodeId>) {
        let mut state = self.state.lock();
        let node = change(&mut Editor(&mut state.agenda)).filter(|_| state.busy < self.threads);
        if let Some(claim) = node.and_then(|node| state.agenda.claim_if_tiny(node)) {
            state.busy_waiters += 1;
            state = self.run(state, claim, &mut 0);
            state.busy_waiters -= 1;
        }
        self.unlock(state);
    }

    /// Changes the graph, then waits for the node that `change` gives, helping with what that needs.
    ///
    /// A thread that calls this from inside a command passes that command's route. It does not count as busy while it
    /// waits. It then resumes even above the thread limit, since it may hold a lock that its replacements need.
    pub fn edit_and_wait(
        &'static self,
        inside: Option<&Route>,
        change: impl FnOnce(&mut Editor<'_, W>) -> Option<NodeId>,
    ) {
        let can_help = W::can_run_here();
        let mut state = self.state.lock();
        let Some(target) = change(&mut Editor(&mut state.agenda)) else { return self.unlock(state) };
        if let Some(route) = inside {
            route.vacate();
            state.busy -= 1;
            state.blocked_workers += 1;
        }
        let waiter = state.agenda.begin_wait(target, inside.is_some(), can_help);
        state = self.wait_for(state, target, waiter);
        if let Some(route) = inside {
            route.occupy();
            state.busy += 1;
            state.blocked_workers -= 1;
            state.has_no_workers &= state.available_workers() == 0;
        }
        self.unlock(state);
    }

    #[inline]
    fn wait_for(
        &'static self,
        mut state: Guard<'static, W>,
        target: NodeId,
        waiter: Waiter,
    ) -> Guard<'static, W> {
        let (mut polls, mut slot) = (0, state.waiter_slot);
        while state.agenda.is_pending(target) {
            if let Some(claimed) = self.claim(&mut state, Some(waiter)) {
                state.busy_waiters += 1;
                state = self.run(state, claimed, &mut slot);
                state.waiter_slot = slot;
                state.busy_waiters -= 1;
                polls = 0;
                continue;
            }
            state.agenda.notify_on_end(target);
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
            } else if !(state.has_no_workers
                && state.busy < self.threads
                && state.agenda.first_ready().is_some())
            {
                state.sleeping_waiters += 1;
                state = sync::wait(&self.node_ended, state);
                state.sleeping_waiters -= 1;
            }
        }
        state
    }

    fn claim(&self, state: &mut SchedulerState<W>, waiter: Option<Waiter>) -> Option<Claim<W>> {
        // Without workers, a waiter has to run anything.
        let waiter = waiter.filter(|_| !state.has_no_workers);
        (state.busy < self.threads).then(|| state.agenda.claim(waiter)).flatten()
    }

    /// `slot` is the thread's usual one, and becomes the one that it got.
    #[inline]
    fn run(
        &'static self,
        mut state: Guard<'static, W>,
        claim: Claim<W>,
        slot: &mut usize,
    ) -> Guard<'static, W> {
        let route = claim.1.work.route().clone();
        route.occupy();
        state.busy += 1;
        state = if claim.1.size.is_whole() {
            self.unlock(state);
            claim.1.work.run(0..claim.1.size.units);
            self.finish(claim)
        } else if state.agenda.is_fusing(claim.0) {
            self.fuse(state, claim)
        } else {
            self.run_turn(state, claim, slot)
        };
        route.vacate();
        state.busy -= 1;
        state
    }

    /// Replaces a job that has not begun by one that also does the work of its followers, if there is such a one.
    #[cold]
    fn fuse(&'static self, mut state: Guard<'static, W>, head: Claim<W>) -> Guard<'static, W> {
        // The application is probably still enqueueing the rest of an expression.
        let patience = (head.1.size.nanos() / PATIENCE_DIVISOR).min(MAX_PATIENCE_NANOS);
        let (mut waited, mut count) = (0, 0);
        let followers = loop {
            let (followers, is_open) = state.agenda.fusible_followers(&head);
            if std::mem::replace(&mut count, followers.len()) != count {
                waited = 0;
            }
            self.unlock(state);
            if !is_open || self.threads == 1 || waited >= patience {
                break followers;
            }
            waited += sync::linger();
            state = self.state.lock();
        };
        let works = Vec::from_iter(followers.iter().map(|(_, job)| &job.work));
        let (job, count) = match analyse(|| head.1.work.fuse(&works)) {
            Ok(Some((work, count))) => (Job::new(work), count),
            _ => (head.1.clone(), 0),
        };
        let (id, absorbed) = (head.0, Vec::from_iter(followers.into_iter().map(|(id, _)| id).take(count)));
        drop(head);
        let mut state = self.state.lock();
        let replaced = state.agenda.end_fusing((id, job), &absorbed);
        if !replaced.is_empty() {
            self.unlock(state);
            drop(replaced);
            state = self.state.lock();
        }
        state
    }

    fn run_turn(
        &'static self,
        mut state: Guard<'static, W>,
        head: Claim<W>,
        slot: &mut usize,
    ) -> Guard<'static, W> {
        *slot = state.take_slot(*slot);
        if !head.1.is_divided() {
            // Dividing may analyse the work, which must not hold up the other threads.
            self.unlock(state);
            head.1.divide();
            state = self.state.lock();
        }
        let obstacle = head.1.chunks().err();
        let is_obstructed = obstacle.is_some() && state.agenda.has_successor(head.0);
        let followers = if obstacle.is_none() { state.agenda.join_followers(&head) } else { Vec::new() };
        self.announce(&mut state);
        let arrivals = self.arrivals.0.load(Relaxed);
        drop(state);

        obstacle.filter(|_| is_obstructed).inspect(|&obstacle| head.1.work.note_obstacle(obstacle));
        // A job that has just arrived may be able to follow.
        let is_outdated = || obstacle.is_none() && self.arrivals.0.load(Relaxed) != arrivals;
        work_on(&head.1, &followers, *slot, is_outdated);

        state = self.state.lock();
        state.slots[*slot] = false;
        let ended: Vec<_> =
            followers.into_iter().chain([head]).filter_map(|claim| state.agenda.leave(claim)).collect();
        for claim in ended {
            self.unlock(state);
            state = self.finish(claim);
        }
        state
    }

    /// Ends a job whose units have all run, and takes the lock.
    #[inline]
    fn finish(&'static self, (id, job): Claim<W>) -> Guard<'static, W> {
        let was_large = !job.size.is_whole();
        let status = Arc::into_inner(job).expect("the other runners have left").work.finish();
        let mut state = self.state.lock();
        state.agenda.finish(id, status, was_large);
        state
    }

    fn unlock(&'static self, mut state: Guard<'static, W>) {
        self.announce(&mut state);
    }

    /// Tells waiters of ended nodes, and idle workers of work that could start.
    fn announce(&'static self, state: &mut SchedulerState<W>) {
        if std::mem::take(&mut state.agenda.awaited_node_ended) {
            self.awaited_ends.0.fetch_add(1, Relaxed);
            if state.sleeping_waiters > 0 {
                self.node_ended.notify_all();
            }
        }
        if std::mem::take(&mut state.agenda.large_job_arrived) {
            self.arrivals.0.fetch_add(1, Relaxed);
        }
        let room = self.threads.saturating_sub(state.busy);
        let old = self.offer.0.load(Relaxed);
        let Some(job) = state.agenda.first_ready().filter(|_| room > 0) else {
            if old & OFFER_KIND != NOTHING {
                self.offer.0.store(old & !OFFER_KIND, Relaxed);
            }
            return;
        };
        let (kind, takers) = match job.size.nanos() {
            ..=SMALL_NANOS => (SMALL_WORK, 1),
            nanos => {
                let useful = job.size.units.min(nanos / SMALL_NANOS) as usize;
                (LARGE_WORK, useful.min(job.work.route().threads(room)))
            }
        };
        self.offer.0.store((old | OFFER_KIND) + 1 + kind, Relaxed);
        if state.alert_workers < takers {
            self.alert(state, takers - state.alert_workers);
        }
    }

    /// Wakes this many workers, or else starts some.
    fn alert(&'static self, state: &mut SchedulerState<W>, wanted: usize) {
        let woken = wanted.min(state.sleeping_workers);
        state.sleeping_workers -= woken;
        state.wake_tokens += woken;
        state.alert_workers += woken;
        match (woken, state.sleeping_workers) {
            (2.., 0) => self.work_arrived.notify_all(),
            _ => (0..woken).for_each(|_| self.work_arrived.notify_one()),
        }
        let missing = self.threads.saturating_sub(state.available_workers());
        for _ in 0..(wanted - woken).min(missing).min(MAX_SPAWNS_AT_ONCE) {
            let slot = state.workers;
            let has_started = sync::spawn(move || self.work(slot));
            state.workers += usize::from(has_started);
            state.alert_workers += usize::from(has_started);
            state.has_no_workers = !has_started && state.available_workers() == 0;
            if state.has_no_workers {
                self.node_ended.notify_all();
            }
        }
    }

    fn work(&'static self, mut slot: usize) {
        sync::stay_near(slot, self.threads);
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
                state = self.run(state, claimed, &mut slot);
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
    fn may_spin(&self, state: &SchedulerState<W>) -> bool {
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

/// Runs a part of a large job, and of those that can follow it.
fn work_on<W: Work>(job: &Job<W>, followers: &[Claim<W>], slot: usize, is_outdated: impl Fn() -> bool) {
    let jobs = std::iter::once(job).chain(followers.iter().map(|(_, job)| &**job));
    let start = (!followers.is_empty()).then(Instant::now);
    let mut chain = start.and_then(|_| analyse(|| Chain::new(jobs)).ok().flatten());
    let cost = start.map(|start| start.elapsed().as_nanos() as u64);
    let (mut spent, mut home) = (0, slot);
    let mut run_some = || match chain.as_ref().map(|chain| analyse(|| chain.run_some(&mut home))) {
        Some(Ok(nanos)) => nanos,
        Some(Err(_)) | None => {
            chain = None;
            job.run_some(&mut home)
        }
    };
    while let Some(nanos) = run_some() {
        spent += nanos;
        if spent >= TURN_NANOS || is_outdated() {
            break;
        }
    }
    cost.inspect(|&cost| job.work.note_chain(cost, chain.map_or(0, |chain| chain.nanos_ahead())));
}
