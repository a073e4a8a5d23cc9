//! The dependency graph of everything that has not ended. It is plain data, behind the scheduler's lock.

use smallvec::SmallVec;

/// Identifies a node. Ids are never reused, so that of an ended node matches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId {
    index: u32,
    serial: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependency {
    /// Queue order: the successor runs afterwards, whatever happened.
    Order,
    /// A wait list: the successor fails if the predecessor does.
    Result,
}

/// Why a node will fail without running. If both apply, `Broken` wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipCause {
    /// The root cause is a failure that the application chose, or already knows of.
    Cancelled,
    /// The root cause is work that failed.
    Broken,
}

pub struct Node<P> {
    serial: u64,
    unfinished: u32,
    /// [`Graph::unblock`] has not been called for the node yet.
    pub is_held: bool,
    /// A predecessor failed, so this node will.
    pub skip_cause: Option<SkipCause>,
    /// The ticket of the last waiter that cannot go on without this node.
    pub wanted_by: u64,
    /// May include nodes that have ended.
    pub predecessors: SmallVec<[NodeId; 2]>,
    successors: SmallVec<[(u32, Dependency); 4]>,
    pub payload: P,
}

impl<P> Node<P> {
    pub fn is_ready(&self) -> bool {
        self.unfinished == 0
    }
}

pub struct Graph<P> {
    nodes: Vec<Option<Node<P>>>,
    free: Vec<u32>,
    next_serial: u64,
    worklist: Vec<NodeId>,
}

/// A graph that has held more nodes than this returns its memory when it is empty again.
const KEPT_NODES: usize = 1 << 16;

/// With small pages, the faults of a growing graph make each command dearer as more are pending.
#[cold]
fn grow_on_huge_pages<T>(list: &mut Vec<T>) {
    list.reserve(list.len());
    weftcl_host::os::prefer_huge_pages(list.as_ptr().addr(), list.capacity() * size_of::<T>());
}

impl<P> Graph<P> {
    pub fn is_empty(&self) -> bool {
        self.nodes.len() == self.free.len()
    }

    pub fn new(first_serial: u64) -> Graph<P> {
        Graph { nodes: Vec::new(), free: Vec::new(), next_serial: first_serial, worklist: Vec::new() }
    }

    /// The node is held back until [`Graph::unblock`] is called for it.
    pub fn add(&mut self, payload: P) -> NodeId {
        let serial = self.next_serial;
        self.next_serial += 1;
        let index = self.free.pop().unwrap_or_else(|| {
            if self.nodes.len() == self.nodes.capacity() && self.nodes.len() >= KEPT_NODES {
                grow_on_huge_pages(&mut self.nodes);
            }
            self.nodes.push(None);
            self.nodes.len() as u32 - 1
        });
        let (predecessors, successors) = (SmallVec::new(), SmallVec::new());
        self.nodes[index as usize] = Some(Node {
            serial,
            unfinished: 1,
            is_held: true,
            skip_cause: None,
            wanted_by: 0,
            predecessors,
            successors,
            payload,
        });
        NodeId { index, serial }
    }

    pub fn get(&self, id: NodeId) -> Option<&Node<P>> {
        self.nodes.get(id.index as usize)?.as_ref().filter(|node| node.serial == id.serial)
    }

    pub fn get_mut(&mut self, id: NodeId) -> Option<&mut Node<P>> {
        self.nodes.get_mut(id.index as usize)?.as_mut().filter(|node| node.serial == id.serial)
    }

    pub fn successors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let edges = self.get(id).into_iter().flat_map(|node| &node.successors);
        edges.filter_map(|&(index, _)| {
            Some(NodeId { index, serial: self.nodes[index as usize].as_ref()?.serial })
        })
    }

    /// Makes `to`, which must still be blocked, wait for `from`. Tells whether `from` has yet to end.
    pub fn link(&mut self, from: NodeId, to: NodeId, edge: Dependency) -> bool {
        let Some(earlier) = self.get_mut(from) else { return false };
        earlier.successors.push((to.index, edge));
        let later = self.get_mut(to).expect("a blocked node has not ended");
        later.unfinished += 1;
        later.predecessors.push(from);
        let ticket = later.wanted_by;
        // A node that collects a busy queue's commands would otherwise remember all that ever ran.
        if later.predecessors.len() > 2 * later.unfinished as usize + 16 {
            let mut predecessors = std::mem::take(&mut later.predecessors);
            predecessors.retain(|id| self.get(*id).is_some());
            self.get_mut(to).expect("it was just seen").predecessors = predecessors;
        }
        // Whoever already waits for `to` may help with this too, as with the children of a launch.
        if ticket != 0 {
            self.mark_wanted(from, ticket);
        }
        true
    }

    /// Lifts the hold of [`Graph::add`], and tells whether the node is ready.
    pub fn unblock(&mut self, id: NodeId) -> bool {
        self.get_mut(id).is_some_and(|node| {
            node.is_held = false;
            node.unfinished -= 1;
            node.is_ready()
        })
    }

    /// Ends a node, and adds the successors that waited for nothing else to `ready`.
    pub fn remove(
        &mut self,
        id: NodeId,
        skip_cause: Option<SkipCause>,
        ready: &mut impl Extend<NodeId>,
    ) -> Option<P> {
        self.get(id)?;
        let node = self.nodes[id.index as usize].take()?;
        self.free.push(id.index);
        for &(index, edge) in &node.successors {
            let successor = self.nodes[index as usize].as_mut().expect("a node outlives its predecessors");
            successor.skip_cause =
                successor.skip_cause.max(skip_cause.filter(|_| edge == Dependency::Result));
            successor.unfinished -= 1;
            if successor.unfinished == 0 {
                ready.extend([NodeId { index, serial: successor.serial }]);
            }
        }
        if self.free.len() == self.nodes.len() && self.nodes.len() > KEPT_NODES {
            *self = Graph::new(self.next_serial);
        }
        Some(node.payload)
    }

    /// Marks a node and all that it depends on with a waiter's ticket, unless they have a later one.
    pub fn mark_wanted(&mut self, target: NodeId, ticket: u64) {
        let mut worklist = std::mem::take(&mut self.worklist);
        worklist.push(target);
        while let Some(id) = worklist.pop() {
            if let Some(node) = self.get_mut(id).filter(|node| node.wanted_by < ticket) {
                node.wanted_by = ticket;
                worklist.extend_from_slice(&node.predecessors);
            }
        }
        self.worklist = worklist;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_predecessor_is_wanted_by_the_last_waiter_behind_it() {
        let mut graph = Graph::new(0);
        let [end, other_end, child, shared, unrelated] = [(); 5].map(|()| graph.add(()));
        graph.link(shared, other_end, Dependency::Result);
        graph.mark_wanted(end, 1);
        graph.mark_wanted(other_end, 2);
        graph.link(shared, child, Dependency::Result);
        graph.link(child, end, Dependency::Result);
        graph.link(child, unrelated, Dependency::Order);
        assert_eq!([child, shared, unrelated].map(|id| graph.get(id).unwrap().wanted_by), [1, 2, 0]);
    }
}
