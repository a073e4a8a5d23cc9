//! Holds ready commands back until the host needs a result, then runs them one at a time in a seeded order.
//!
//! The order is the worst that it can think of. Only what the host needs is run, so that all else stays open to be
//! overtaken, and a command mostly lets its [rivals](super::rivals) go first.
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
/// More wishes than this count as demands.
const MOST_WISHES: usize = 256;
/// One command in so many keeps its turn, for variety.
const STUBBORN: u64 = 8;
/// The most commands in a row that each give way to the next.
const MOST_PASSED: usize = 16;

/// A command's lot, and its number.
type Ticket = (u64, u64);

struct Demand {
    /// With all that they follow. Without a list, it lasts until nothing is ready.
    awaited: Option<(Vec<Arc<Operation>>, Past)>,
    /// The last command that may run for it.
    horizon: u64,
}

#[derive(Default)]
pub struct Shuffle {
    seed: u64,
    held: BTreeMap<Ticket, (Arc<Operation>, Gate)>,
    rivals: Rivals,
    /// By number, what the host may want to end, or may only be curious about.
    wishes: BTreeMap<u64, Arc<Operation>>,
    /// There is more than one only while the others wait.
    running: Vec<u64>,
    /// What each of those waits for: they are native kernels in blocking calls.
    inner_waits: Vec<Vec<Arc<Operation>>>,
    demands: VecDeque<Demand>,
    /// Wakes the thread that opens gates, once there is one.
    bell: Option<SyncSender<()>>,
}

impl Shuffle {
    pub fn new(seed: u64) -> Shuffle {
        Shuffle { seed, ..Shuffle::default() }
    }

    fn ticket(&self, operation: &Operation) -> Ticket {
        let (number, mut lot) = (operation.label.number, DefaultHasher::new());
        (self.seed, number).hash(&mut lot);
        (lot.finish(), number)
    }

    pub fn submitted(&mut self, operation: &Arc<Operation>, command: &Command) {
        self.rivals.submitted(operation, command);
        self.ring();
    }

    pub fn hold(&mut self, operation: Arc<Operation>, gate: Gate) {
        self.held.insert(self.ticket(&operation), (operation, gate));
        self.ring();
    }

    pub fn ended(&mut self, operation: &Operation) {
        self.running.retain(|&number| number != operation.label.number);
        self.rivals.ended(operation.label.number);
        self.wishes.remove(&operation.label.number);
        self.ring();
    }

    /// Tells whether the wish is a new one.
    pub fn wish(&mut self, operation: &Arc<Operation>) -> bool {
        self.ring();
        operation.has_ended() || self.wishes.insert(operation.label.number, operation.clone()).is_none()
    }

    pub fn polled(&mut self, operation: &Arc<Operation>, horizon: u64) {
        if !self.wish(operation) {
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
            self.ring();
        }
    }

    fn grant_wishes(&mut self, horizon: u64) {
        for operation in std::mem::take(&mut self.wishes).into_values() {
            self.demand(&[operation], horizon);
        }
    }

    /// A running command cannot go on until these have ended.
    pub fn wait_inside(&mut self, awaited: &[Arc<Operation>]) {
        self.inner_waits.push(awaited.to_vec());
        self.ring();
    }

    /// The first held command that an inner wait needs. Any other might block on a lock that the waiter has.
    fn first_needed(&self) -> Option<Ticket> {
        let (mut trail, mut needed) = (self.inner_waits.concat(), FxHashSet::default());
        while let Some(operation) = trail.pop() {
            if needed.insert(operation.label.number) {
                trail.extend(operation.predecessors());
            }
        }
        self.held
            .keys()
            .take_while(|_| !needed.is_empty())
            .find(|(_, number)| needed.contains(number))
            .copied()
    }

    fn ring(&mut self) {
        let bell = self.bell.get_or_insert_with(|| {
            let (bell, rung) = sync_channel(1);
            if let Err(problem) = os::spawn("shuffle", move || conduct(&rung)) {
                warn(format_args!("no command will run, since the shuffle has no thread: {problem}"));
            }
            bell
        });
        let _ = bell.try_send(());
    }

    fn first_for(&self, demand: &Demand) -> Option<Ticket> {
        let is_needed = |operation| demand.awaited.as_ref().is_none_or(|(_, needed)| needed.has(operation));
        let first = self
            .held
            .iter()
            .find(|(ticket, (operation, _))| ticket.1 <= demand.horizon && is_needed(operation))?;
        let mut passed = vec![*first.0];
        loop {
            let (lot, number) = passed[passed.len() - 1];
            let rivals = self.rivals.of(number).filter(|rival| rival.label.number <= demand.horizon);
            let gives_way = !lot.is_multiple_of(STUBBORN) && passed.len() < MOST_PASSED;
            match rivals.filter(|_| gives_way).find_map(|rival| self.step_towards(rival, &passed)) {
                Some(next) => passed.push(next),
                None => return Some((lot, number)),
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

    /// `horizon` is the last command so far.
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
        if self.wishes.len() > MOST_WISHES || !self.demands.is_empty() && next(self).is_none() {
            self.grant_wishes(horizon);
        }
        let chosen = next(self)?;
        self.running.push(chosen.1);
        self.held.remove(&chosen).map(|(_, gate)| gate)
    }
}

fn conduct(bell: &Receiver<()>) {
    let mut has_wishes = false;
    loop {
        let is_silent = bell.recv_timeout(if has_wishes { SHORT_PATIENCE } else { PATIENCE }).is_err();
        Gate::open(|| {
            let state = &mut *state();
            let shuffle = state.shuffle.as_mut()?;
            if is_silent && has_wishes {
                shuffle.grant_wishes(state.count);
            } else if is_silent && shuffle.running.len() <= shuffle.inner_waits.len() {
                shuffle.demands.push_back(Demand { awaited: None, horizon: state.count });
            }
            let gate = shuffle.choose(state.count);
            has_wishes = !shuffle.wishes.is_empty();
            gate
        });
    }
}
