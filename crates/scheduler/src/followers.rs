//! Finds the nodes that could start as soon as a running one ends, and those that could follow them.

use super::graph::{Graph, Node, NodeId};

/// Limits a chain's length: the longer a chain of stencils, the more of their data must stay in the cache.
pub const MAX_MEMBERS: usize = 16;
/// Keeps the search short, since it runs under the scheduler's lock.
const MAX_STEPS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChainRole {
    /// The node has work that joins the chain.
    Member,
    /// The node has no work, and only orders others.
    Link,
    /// The node and its successors stay out of the chain.
    Stop,
}

struct FollowerSearch<'a, P, F> {
    graph: &'a Graph<P>,
    role_of: F,
    /// The nodes found so far, in topological order.
    found: Vec<(NodeId, ChainRole)>,
    steps: usize,
}

/// The members besides `head`, each after its predecessors. All that they still wait for is `head` or among them.
pub fn followers<P>(graph: &Graph<P>, head: NodeId, role_of: impl Fn(&Node<P>) -> ChainRole) -> Vec<NodeId> {
    let mut search = FollowerSearch { graph, role_of, found: vec![(head, ChainRole::Member)], steps: 0 };
    let mut next = 0;
    while let Some(&(id, _)) = search.found.get(next) {
        for successor in graph.successors(id).take(MAX_MEMBERS) {
            let before = search.found.len();
            if !search.admit(successor, MAX_MEMBERS) {
                search.found.truncate(before);
            }
        }
        next += 1;
    }
    search.found[1..].iter().filter(|(_, role)| *role == ChainRole::Member).map(|(id, _)| *id).collect()
}

impl<P, F: Fn(&Node<P>) -> ChainRole> FollowerSearch<'_, P, F> {
    /// Adds a node after what it waits for, looking back no further than `depth`.
    fn admit(&mut self, id: NodeId, depth: usize) -> bool {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return false;
        }
        let Some(node) = self.graph.get(id).filter(|_| self.found.iter().all(|(known, _)| *known != id))
        else {
            return true;
        };
        let role =
            if node.is_held || node.skip_cause.is_some() { ChainRole::Stop } else { (self.role_of)(node) };
        let is_idle_link = role == ChainRole::Link && self.graph.successors(id).next().is_none();
        if depth == 0 || role == ChainRole::Stop || is_idle_link {
            return false;
        }
        let are_admitted = node.predecessors.iter().all(|&earlier| self.admit(earlier, depth - 1));
        self.found.push((id, role));
        are_admitted
            && self.found.iter().filter(|(_, role)| *role == ChainRole::Member).count() <= MAX_MEMBERS
    }
}
