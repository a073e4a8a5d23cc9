//! Decides which launches may run as one, and which of their buffers nobody can read afterwards.

use std::sync::Arc;

use weftcl_builtins::Region;
use weftcl_device::{Fusion, Launch};

use super::operands::Held;
use super::{Action, Command, Memory, Queue};

impl Command {
    fn launch(&self) -> Option<&Launch> {
        if let Action::Launch(launch) = &self.action { Some(launch) } else { None }
    }

    /// Whatever keeps a command out of chains also keeps it from being fused.
    pub(super) fn may_fuse(&self, queue: &Queue) -> bool {
        self.launch().is_some_and(Launch::may_fuse)
            && self.held.program.is_none()
            && self.chunk_bytes(queue).is_ok()
    }

    /// Gives one command for the first so many of these.
    pub(super) fn fused(commands: &[&Command]) -> Option<(Command, usize)> {
        let mut fusion = Fusion::new(commands.iter().map_while(|command| command.launch()))?;
        let is_watched =
            |command: &&Command| fusion.written_objects().any(|it| command.held.is_region_watchable(it));
        if let Some(count) = commands[..fusion.member_count()].iter().position(is_watched) {
            fusion = Fusion::new(commands[..count.max(1)].iter().map_while(|command| command.launch()))?;
        }
        let members = &commands[..fusion.member_count()];
        let buffers = || members.iter().flat_map(|command| command.held.memory());
        let is_unreachable = |memory: &Arc<Memory>| {
            Arc::strong_count(memory) == buffers().filter(|other| Arc::ptr_eq(memory, other)).count()
        };
        let owner_of =
            |region: Region| buffers().find(|memory| memory.may_be_discarded() && memory.region() == region);
        let discarded =
            Vec::from_iter(fusion.written_objects().filter_map(owner_of).filter(|it| is_unreachable(it)));
        let launch = fusion.launch(|region| discarded.iter().any(|memory| memory.region() == region))?;
        // The application may still use a handle that it has released, as long as a command holds the buffer.
        discarded.iter().for_each(|memory| memory.set_discarded(true));
        if !discarded.iter().all(|memory| is_unreachable(memory)) {
            discarded.iter().for_each(|memory| memory.set_discarded(false));
            return None;
        }
        let held = Held::united(members.iter().map(|command| &command.held));
        Some((Command { action: Action::Launch(launch), held }, members.len()))
    }
}
