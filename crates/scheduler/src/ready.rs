//! Holds the ready commands, in one FIFO (a *line*) for each device and priority.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::graph::NodeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    High,
    Medium,
    Low,
}

/// How many threads a sub-device may occupy. They count against its parent's share too.
pub struct Share {
    threads: usize,
    /// Changed only under the scheduler's lock.
    busy: AtomicUsize,
    parent: Option<Arc<Share>>,
}

impl Share {
    pub fn new(threads: usize, parent: Option<Arc<Share>>) -> Arc<Share> {
        Arc::new(Share { threads, busy: AtomicUsize::new(0), parent })
    }
}

/// Selects the line in which a command waits for a thread. Only a sub-device has a share.
#[derive(Clone)]
pub struct Route {
    pub share: Option<Arc<Share>>,
    pub priority: Priority,
}

impl Route {
    fn shares(&self) -> impl Iterator<Item = &Share> {
        std::iter::successors(self.share.as_deref(), |share| share.parent.as_deref())
    }

    /// How many of the device's `threads` may work here.
    pub fn threads(&self, threads: usize) -> usize {
        self.shares().map(|share| share.threads).fold(threads, usize::min)
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.shares().all(|share| share.busy.load(Relaxed) < share.threads)
    }

    #[inline]
    pub fn occupy(&self) {
        self.shares().for_each(|share| _ = share.busy.fetch_add(1, Relaxed));
    }

    #[inline]
    pub fn vacate(&self) {
        self.shares().for_each(|share| _ = share.busy.fetch_sub(1, Relaxed));
    }

    #[inline]
    pub fn is_same(&self, other: &Route) -> bool {
        self.priority == other.priority
            && self.share.as_ref().map(Arc::as_ptr) == other.share.as_ref().map(Arc::as_ptr)
    }
}

/// How far into a line a thread looks for a command that it may run.
const LOOK_AHEAD: usize = 8;

/// Of this many commands that ask to go first, one goes last, so that the rest of the line moves too.
const OVERTAKING_PERIOD: usize = 8;

/// Sorted by priority. Lines of one priority take turns.
#[derive(Default)]
pub struct ReadyLines {
    lines: Vec<(Route, VecDeque<NodeId>)>,
    overtakes: usize,
}

impl ReadyLines {
    #[inline]
    pub fn push(&mut self, route: &Route, id: NodeId) {
        match self.lines.iter_mut().find(|(known, _)| known.is_same(route)) {
            Some((_, line)) => line.push_back(id),
            None => {
                self.lines.retain(|(_, line)| !line.is_empty());
                let place = self.lines.partition_point(|(known, _)| known.priority <= route.priority);
                self.lines.insert(place, (route.clone(), VecDeque::from([id])));
            }
        }
    }

    /// Puts a command at the front of its line, because its data is still in this CPU's cache.
    pub fn push_ahead(&mut self, route: &Route, id: NodeId) {
        self.overtakes = (self.overtakes + 1) % OVERTAKING_PERIOD;
        match self.lines.iter_mut().find(|(known, _)| known.is_same(route)) {
            Some((_, line)) if self.overtakes > 0 => line.push_front(id),
            _ => self.push(route, id),
        }
    }

    /// The command that a free thread would get. Leading entries with no work left are dropped.
    #[inline]
    pub fn first(&mut self, has_work: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let mut first = None;
        for (route, line) in &mut self.lines {
            while line.front().is_some_and(|&id| !has_work(id)) {
                line.pop_front();
            }
            first = first.or(line.front().copied().filter(|_| route.has_room()));
        }
        first
    }

    /// Removes the newest acceptable command, wherever it stands.
    pub fn take_out_of_turn(&mut self, accepts: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let mut open = self.lines.iter_mut().filter(|(route, _)| route.has_room());
        open.find_map(|(_, line)| line.remove(line.iter().rposition(|&id| accepts(id))?))
    }

    /// Removes an acceptable command of the highest priority that has any ready.
    #[inline]
    pub fn take(&mut self, accepts: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let is_open = |(route, line): &(Route, VecDeque<NodeId>)| !line.is_empty() && route.has_room();
        let priority = self.lines.iter().find(|line| is_open(line))?.0.priority;
        let end = self.lines.partition_point(|(route, _)| route.priority <= priority);
        let (index, place) =
            self.lines[..end].iter().enumerate().filter(|(_, line)| is_open(line)).find_map(
                |(index, (_, line))| Some((index, line.iter().take(LOOK_AHEAD).position(|&id| accepts(id))?)),
            )?;
        let id = self.lines[index].1.remove(place);
        self.lines[index..end].rotate_left(1);
        id
    }
}
