//! Blocking calls, which the application may also make from its native kernels.

use std::cell::RefCell;

use super::graph::NodeId;
use super::ready::Route;
use super::{Editor, scheduler};
use crate::os;

thread_local! {
    /// The route of the command whose function this thread is in, and the fork depth at which it began.
    static HOSTED: RefCell<Option<(Route, u64)>> = const { RefCell::new(None) };
}

/// While this lives, the thread runs a function of the application as a command.
pub struct Hosting(());

impl Hosting {
    pub fn begin(route: &Route) -> Hosting {
        HOSTED.set(Some((route.clone(), os::fork_depth())));
        Hosting(())
    }
}

impl Drop for Hosting {
    fn drop(&mut self) {
        HOSTED.set(None);
    }
}

/// Whether this thread runs a function of the application as a command.
pub fn is_inside_command() -> bool {
    HOSTED.try_with(|hosted| hosted.borrow().is_some()).unwrap_or(false)
}

/// Changes the graph, then waits for the node that `change` gives.
#[inline]
pub fn edit_and_wait(change: impl FnOnce(&mut Editor<'_>) -> Option<NodeId>) {
    // Exit handlers may call after the thread's variables are gone.
    let Ok(Some(hosted)) = HOSTED.try_with(RefCell::take) else {
        return scheduler().edit_and_wait(None, change);
    };
    // A forked child has a scheduler of its own, in which the command holds no place.
    scheduler().edit_and_wait((hosted.1 == os::fork_depth()).then_some(&hosted.0), change);
    HOSTED.set(Some(hosted));
}
