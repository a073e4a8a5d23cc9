//! Holds ready commands back until the host needs a result, then runs them one at a time in a seeded order.
//!
//! The order is adversarial. Only what the host needs is run, so that all else can still be overtaken, and a command
//! mostly lets its [rivals](super::rivals) go first.
//!
//! Each choice depends only on the seed, on the commands enqueued before the demand that it serves, and on
//! the choices before it.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use rustc_hash::FxHashSet;
use weftcl_host::config::warn;
use weftcl_host::os;
use weftcl_runtime::Command;
use weftcl_runtime::observer::Gate;

use super::operation::Operation;
use super::past::Past;
use super::rivals::Rivals;
use super::state;

/// A host that is silent this long may be waiting in a way that no driver sees.
const PATIENCE: Duration = Duration::from_secs(1);
/// A host that has set a callback or asked once for a status, and is silent this long, may be waiting for that.
const SHORT_PATIENCE: Duration = Duration::from_millis(20);
/// With more hints than this, all become demands.
const MOST_HINTS: usize = 256;
/// One command in this many does not let its rivals go first, for variety.
const KEEP_TURN_PERIOD: u64 = 8;
/// The most commands in a row that each let a rival go first.
const MOST_PASSED: usize = 16;

/// A command's seeded random rank, and its number.
type Ticket = (u64, u64);

struct Demand {
    /// The awaited operations, and all that precede them. With `None`, the demand lasts until nothing is ready.
    awaited: Option<(Vec<Arc<Operation>>, Past)>,
    /// The number of the last command that may run to meet the demand.
    horizon: u64,
}

#[derive(Default)]
pub struct Shuffle {
    seed: u64,
    held: BTreeMap<Ticket, (Arc<Operation>, Gate)>,
    rivals: Rivals,
    /// The commands, by number, that have a callback or were polled once. The host may or may not be waiting for them.
    hints: BTreeMap<u64, Arc<Operation>>,
    /// The running commands. There is more than one only while the others are blocked.
    running: Vec<u64>,
    /// What each blocked command waits for. These are native kernels in blocking calls.
    inner_waits: Vec<Vec<Arc<Operation>>>,
    demands: VecDeque<Demand>,
    /// Wakes the thread that opens gates, once there is one.
    waker: Option<SyncSender<()>>,
}

impl Shuffle {
    pub fn new(seed: u64) -> Shuffle {
        Shuffle { seed, ..Shuffle::default() }
    }

    fn ticket(&self, operation: &Operation) -> Ticket {
        let (number, mut rank) = (operation.label.number, DefaultHasher::new());
        (self.seed, number).hash(&mut rank);
        (rank.finish(), number)
    }

    pub fn submitted(&mut self, operation: &Arc<Operation>, command: &Command) {
        self.rivals.submitted(operation, command);
        self.wake();
    }

    pub fn hold(&mut self, operation: Arc<Operation>, gate: Gate) {
        self.held.insert(self.ticket(&operation), (operation, gate));
        self.wake();
    }

    pub fn ended(&mut self, operation: &Operation) {
        self.running.retain(|&number| number != operation.label.number);
        self.rivals.ended(operation.label.number);
        self.hints.remove(&operation.label.number);
        self.wake();
    }

    /// Notes that the host may want the operation to end. Returns false if that was already noted.
    pub fn hint(&mut self, operation: &Arc<Operation>) -> bool {
        self.wake();
        operation.has_ended() || self.hints.insert(operation.label.number, operation.clone()).is_none()
    }

    pub fn polled(&mut self, operation: &Arc<Operation>, horizon: u64) {
        if !self.hint(operation) {
            self.demand(std::slice::from_ref(operation), horizon);
        }
    }

    pub fn demand(&mut self, awaited: &[Arc<Operation>], horizon: u64) {
        let is_same = |(known, _): &(Vec<Arc<Operation>>, _)| {
            known.iter().map(Arc::as_ptr).eq(awaited.iter().map(Arc::as_ptr))
        };
        // A loop that polls asks again and again.
        if !self.demands.iter().any(|known| known.awaited.as_ref().is_some_and(is_same)) {
            let needed = Past::union(awaited.iter().map(|each| each.past()));
            self.demands.push_back(Demand { awaited: Some((awaited.to_vec(), needed)), horizon });
            self.wake();
        }
    }

    fn demand_hinted(&mut self, horizon: u64) {
        for operation in std::mem::take(&mut self.hints).into_values() {
            self.demand(&[operation], horizon);
        }
    }

    /// A running command cannot go on until these have ended.
    pub fn wait_inside(&mut self, awaited: &[Arc<Operation>]) {
        self.inner_waits.push(awaited.to_vec());
        self.wake();
    }

    /// The first held command that an inner wait needs. Any other might block on a lock that the waiter has.
    fn first_needed(&self) -> Option<Ticket> {
        let (mut worklist, mut needed) = (self.inner_waits.concat(), FxHashSet::default());
        while let Some(operation) = worklist.pop() {
            if needed.insert(operation.label.number) {
                worklist.extend(operation.predecessors());
            }
        }
        self.held
            .keys()
            .take_while(|_| !needed.is_empty())
            .find(|(_, number)| needed.contains(number))
            .copied()
    }

    fn wake(&mut self) {
        let waker = self.waker.get_or_insert_with(|| {
            let (waker, wakeups) = sync_channel(1);
            if let Err(problem) = os::spawn("shuffle", move || open_gates(&wakeups)) {
                warn(format_args!("no command will run, since the shuffle has no thread: {problem}"));
            }
            waker
        });
        let _ = waker.try_send(());
    }

    fn first_for(&self, demand: &Demand) -> Option<Ticket> {
        let is_needed = |operation| demand.awaited.as_ref().is_none_or(|(_, needed)| needed.has(operation));
        let is_in_reach = |operation: &Operation| operation.of_host().label.number <= demand.horizon;
        let first = self
            .held
            .iter()
            .find(|(_, (operation, _))| is_in_reach(operation) && is_needed(operation.of_host()))?;
        let mut passed = vec![*first.0];
        loop {
            let (rank, number) = passed[passed.len() - 1];
            let rivals = self.rivals.of(number).filter(|rival| is_in_reach(rival));
            let defers = !rank.is_multiple_of(KEEP_TURN_PERIOD) && passed.len() < MOST_PASSED;
            match rivals.filter(|_| defers).find_map(|rival| self.step_towards(rival, &passed)) {
                Some(next) => passed.push(next),
                None => return Some((rank, number)),
            }
        }
    }

    /// The goal itself if it is ready, or else a held command that it waits for.
    fn step_towards(&self, goal: &Operation, passed: &[Ticket]) -> Option<Ticket> {
        let (own, needed) = (self.ticket(goal), goal.past());
        let mut steps =
            self.held.iter().filter(|(_, (operation, _))| needed.has(operation)).map(|(&ticket, _)| ticket);
        if self.held.contains_key(&own) {
            Some(own).filter(|it| !passed.contains(it))
        } else {
            steps.find(|it| !passed.contains(it))
        }
    }

    /// Chooses the next command to run. `horizon` is the number of the last command so far.
    fn choose(&mut self, horizon: u64) -> Option<Gate> {
        self.inner_waits.retain(|awaited| !awaited.iter().all(|each| each.has_ended()));
        if self.running.len() > self.inner_waits.len() {
            return None;
        }
        let mut demands = std::mem::take(&mut self.demands);
        demands.retain_mut(|demand| match &mut demand.awaited {
            Some((awaited, _)) => {
                while awaited.pop_if(|last| last.has_ended()).is_some() {}
                !awaited.is_empty()
            }
            None => self.first_for(demand).is_some(),
        });
        self.demands = demands;
        let next = |all: &Shuffle| {
            all.first_needed().or_else(|| all.demands.iter().find_map(|it| all.first_for(it)))
        };
        // What is demanded may wait for a user event that a callback sets.
        if self.hints.len() > MOST_HINTS || !self.demands.is_empty() && next(self).is_none() {
            self.demand_hinted(horizon);
        }
        let chosen = next(self)?;
        self.running.push(chosen.1);
        self.held.remove(&chosen).map(|(_, gate)| gate)
    }
}

fn open_gates(waker: &Receiver<()>) {
    let mut has_hints = false;
    loop {
        let is_silent = waker.recv_timeout(if has_hints { SHORT_PATIENCE } else { PATIENCE }).is_err();
        Gate::open(|| {
            let state = &mut *state();
            let shuffle = state.shuffle.as_mut()?;
            if is_silent && has_hints {
                shuffle.demand_hinted(state.count);
            } else if is_silent && shuffle.running.len() <= shuffle.inner_waits.len() {
                shuffle.demands.push_back(Demand { awaited: None, horizon: state.count });
            }
            let gate = shuffle.choose(state.count);
            has_hints = !shuffle.hints.is_empty();
            gate
        });
    }
}
