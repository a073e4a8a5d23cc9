//! A node of the graph costs more than a tiny kernel does. So tiny children that nobody can wait for or watch share one, as
//! a *batch*.

use std::sync::Arc;

use weftcl_device::{Launch, Outcome};
use weftcl_plan::OutOfResources;

use super::Member;
use super::requests::{Children, Launcher, Request};
use crate::command::size_of_launch;
use crate::observer::observer;

/// A batch is full with so many children, and at most about as many descendants run in its node.
pub(super) const BATCH_SIZE: usize = 128;
/// What a child costs beside its work-items.
const START_NANOS: u64 = 200;

pub struct Batch {
    /// Each with the launch of its first.
    pub(super) children: Vec<(Launch, Children)>,
    pub(super) member: Arc<Member>,
}

impl Children {
    pub(super) fn may_join_batch(&self, first: &Launch) -> bool {
        self.event.is_none()
            && self.wait_list.is_empty()
            && observer().is_none()
            && !first.is_ordered()
            && size_of_launch(first).is_tiny()
    }

    fn run(&self, first: &Launch, outcome: &Outcome) -> Result<(), OutOfResources> {
        let units = 0..first.unit_count();
        first.run(units.clone(), outcome)?;
        let mut sibling = None;
        for block in self.kernel.iter().flat_map(|kernel| (1..self.count).map(|index| kernel.block(index))) {
            let sibling = sibling.get_or_insert_with(|| first.clone());
            sibling.set_bytes(0, block);
            sibling.run(units.clone(), outcome)?;
        }
        Ok(())
    }
}

impl Batch {
    pub fn nanos(&self) -> u64 {
        self.children
            .iter()
            .map(|(first, all)| (START_NANOS + size_of_launch(first).nanos()) * all.count as u64)
            .sum()
    }

    /// While all that the children ask for is one more tiny enqueue, that runs here too.
    pub fn run(&self, outcome: &Outcome) -> Result<(), OutOfResources> {
        self.children.iter().try_for_each(|(first, all)| all.run(first, outcome))?;
        let (mut launcher, mut count) = (Launcher::new(&self.member.family), 0);
        // A fault may yet fail the parent, and so cancel the child.
        while count < BATCH_SIZE && !outcome.output().has_faults() {
            let mut requests = self.member.requests.lock();
            let [Request::Enqueue(next)] = &requests[..] else { break };
            let Some(first) = launcher.launch(next, 0)?.filter(|first| next.may_join_batch(first)) else {
                break;
            };
            let Some(Request::Enqueue(next)) = requests.pop() else { break };
            drop(requests);
            next.run(first, outcome)?;
            count += next.count;
        }
        Ok(())
    }
}
