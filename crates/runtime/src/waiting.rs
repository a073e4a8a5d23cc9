//! Blocking calls, which the application may also make from its native kernels.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use weftcl_host::os;
use weftcl_scheduler::{NodeId, Route};

use super::GraphEditor;
use crate::scheduler;

/// The route of the command whose function a thread is in, and the fork depth at which it began.
type Hosted = Option<(Route, u64)>;

thread_local! {
    /// It is empty when the thread ends. Without a destructor, it also serves exit handlers.
    static HOSTED: RefCell<ManuallyDrop<Hosted>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

fn set_hosted(hosted: Hosted) -> Hosted {
    ManuallyDrop::into_inner(HOSTED.replace(ManuallyDrop::new(hosted)))
}

/// While this lives, the thread runs a function of the application as a command.
pub struct Hosting(());

impl Hosting {
    pub fn begin(route: &Route) -> Hosting {
        set_hosted(Some((route.clone(), os::fork_depth())));
        Hosting(())
    }
}

impl Drop for Hosting {
    fn drop(&mut self) {
        set_hosted(None);
    }
}

/// Whether this thread runs a function of the application as a command.
pub fn is_inside_command() -> bool {
    HOSTED.with_borrow(|hosted| hosted.is_some())
}

/// Changes the graph, then waits for the node that `change` gives.
#[inline]
pub fn edit_and_wait(change: impl FnOnce(&mut GraphEditor<'_>) -> Option<NodeId>) {
    let Some(hosted) = set_hosted(None) else {
        return scheduler().edit_and_wait(None, change);
    };
    // A forked child has a scheduler of its own, which does not count this command as running.
    scheduler().edit_and_wait((hosted.1 == os::fork_depth()).then_some(&hosted.0), change);
    set_hosted(Some(hosted));
}
