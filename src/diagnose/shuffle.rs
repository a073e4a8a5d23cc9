//! Holds ready commands back until the host needs a result, then runs them one at a time in a seeded order.
//!
//! Each choice depends only on the seed, on the commands enqueued before the demand that it serves, and on
//! the choices before it. So timing plays no part.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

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
    running: Option<u64>,
    demands: VecDeque<Demand>,
    /// Wakes the thread that opens gates, once there is one.
    bell: Option<Sender<()>>,
}

impl Shuffle {
    pub fn new(seed: u64) -> Shuffle {
        Shuffle { seed, held: BTreeMap::new(), running: None, demands: VecDeque::new(), bell: None }
    }

    pub fn hold(&mut self, operation: Arc<Operation>, gate: Gate) {
        let (number, mut lot) = (operation.label.number, DefaultHasher::new());
        (self.seed, number).hash(&mut lot);
        self.held.insert((lot.finish(), number), gate);
        self.ring();
    }

    pub fn ended(&mut self, operation: &Operation) {
        self.running.take_if(|number| *number == operation.label.number);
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
        if self.running.is_some() {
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
        let chosen = self.demands.iter().find_map(first_for)?;
        self.running = Some(chosen.1);
        self.held.remove(&chosen)
    }
}

fn conduct(bell: &Receiver<()>) {
    loop {
        let is_silent = bell.recv_timeout(PATIENCE).is_err();
        Gate::open(|| {
            let state = &mut *state();
            let shuffle = state.shuffle.as_mut()?;
            if is_silent && shuffle.running.is_none() {
                shuffle.demands.push_back(Demand { awaited: None, horizon: state.count });
            }
            shuffle.choose()
        });
    }
}
