//! Holds ready commands back until the host needs a result, then runs them one at a time in a seeded order.
//!
//! Each choice depends only on the seed, on the commands enqueued before the demand that it serves, and on
//! the choices before it. So timing plays no part.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use rustc_hash::FxHashSet;

use super::operation::Operation;
use super::state;
use crate::config::warn;
use crate::os;
use crate::runtime::observer::Gate;

/// A host that is silent this long may be waiting in a way that no driver sees.
const PATIENCE: Duration = Duration::from_secs(1);

struct Demand {
    /// Without a list, it lasts until nothing is ready.
    awaited: Option<Vec<Arc<Operation>>>,
    /// The last command that may run for it.
    horizon: u64,
}

pub struct Shuffle {
    seed: u64,
    /// By lot, then number.
    held: BTreeMap<(u64, u64), Gate>,
    /// There is more than one only while the others wait.
    running: Vec<u64>,
    /// What each of those waits for: they are native kernels in blocking calls.
    inner_waits: Vec<Vec<Arc<Operation>>>,
    demands: VecDeque<Demand>,
    /// Wakes the thread that opens gates, once there is one.
    bell: Option<Sender<()>>,
}

impl Shuffle {
    pub fn new(seed: u64) -> Shuffle {
        Shuffle {
            seed,
            held: BTreeMap::new(),
            running: Vec::new(),
            inner_waits: Vec::new(),
            demands: VecDeque::new(),
            bell: None,
        }
    }

    pub fn hold(&mut self, operation: Arc<Operation>, gate: Gate) {
        let (number, mut lot) = (operation.label.number, DefaultHasher::new());
        (self.seed, number).hash(&mut lot);
        self.held.insert((lot.finish(), number), gate);
        self.ring();
    }

    pub fn ended(&mut self, operation: &Operation) {
        self.running.retain(|&number| number != operation.label.number);
        self.ring();
    }

    pub fn demand(&mut self, awaited: &[Arc<Operation>], horizon: u64) {
        let is_same =
            |known: &[Arc<Operation>]| known.iter().map(Arc::as_ptr).eq(awaited.iter().map(Arc::as_ptr));
        // A loop that polls asks again and again.
        if !self.demands.iter().any(|known| known.awaited.as_deref().is_some_and(is_same)) {
            self.demands.push_back(Demand { awaited: Some(awaited.to_vec()), horizon });
            self.ring();
        }
    }

    /// A running command cannot go on until these have ended.
    pub fn wait_inside(&mut self, awaited: &[Arc<Operation>]) {
        self.inner_waits.push(awaited.to_vec());
        self.ring();
    }

    /// The first held command that an inner wait needs. Any other might block on a lock that the waiter has.
    fn first_needed(&self) -> Option<(u64, u64)> {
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
            let (bell, rung) = crossbeam_channel::bounded(1);
            if let Err(problem) = os::spawn("weftcl-shuffle", move || conduct(&rung)) {
                warn(format_args!("no command will run, since the shuffle has no thread: {problem}"));
            }
            bell
        });
        let _ = bell.try_send(());
    }

    fn choose(&mut self) -> Option<Gate> {
        self.inner_waits.retain(|awaited| !awaited.iter().all(|each| each.has_ended()));
        if self.running.len() > self.inner_waits.len() {
            return None;
        }
        let first_for =
            |demand: &Demand| self.held.keys().find(|(_, number)| *number <= demand.horizon).copied();
        self.demands.retain_mut(|demand| match &mut demand.awaited {
            Some(awaited) => {
                while awaited.pop_if(|last| last.has_ended()).is_some() {}
                !awaited.is_empty()
            }
            None => first_for(demand).is_some(),
        });
        let chosen = self.first_needed().or_else(|| self.demands.iter().find_map(first_for))?;
        self.running.push(chosen.1);
        self.held.remove(&chosen)
    }
}

fn conduct(bell: &Receiver<()>) {
    loop {
        let is_silent = bell.recv_timeout(PATIENCE).is_err();
        Gate::open(|| {
            let state = &mut *state();
            let shuffle = state.shuffle.as_mut()?;
            if is_silent && shuffle.running.len() <= shuffle.inner_waits.len() {
                shuffle.demands.push_back(Demand { awaited: None, horizon: state.count });
            }
            shuffle.choose()
        });
    }
}
