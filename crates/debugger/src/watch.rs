//! Watchpoints.

use std::sync::Arc;

use weftcl_builtins::Region;
use weftcl_exec::{Environment, Invocation};
use weftcl_ir::AddressSpace;
use weftcl_ir::debug::{DebugInfo, SourceType};

use crate::Result;
use crate::expression::{SourceValue, Storage};
use crate::group::Group;
use crate::view::{ItemView, MemoryOwner};

/// Each hit copies the value.
const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Watch {
    pub id: u64,
    pub expression: String,
    pub ty: SourceType,
    /// That of the program in which it was set, which has the type.
    pub info: Arc<DebugInfo>,
    pub size: u64,
    home: WatchedHome,
}

/// A work-group of one launch.
pub type GroupKey = (u64, u64);

/// Local and private memory may move when a group runs again, so they go by offsets.
#[derive(Clone, Copy)]
enum WatchedHome {
    Global(u64),
    Local { group: GroupKey, object: usize, offset: u64 },
    Private { group: GroupKey, item: usize, offset: u64 },
}

impl Watch {
    pub fn new(
        expression: &str,
        value: SourceValue,
        view: &ItemView,
        info: &Arc<DebugInfo>,
        group: GroupKey,
    ) -> Result<Watch> {
        let Storage::At(address) = value.storage else {
            return Err("only a value in memory can be watched".into());
        };
        let (size, live) = (info.size_of(&value.ty), view.live()?);
        if size > MOST_BYTES {
            return Err(format!("a watched value may have up to {MOST_BYTES} bytes"));
        }
        view.read(address, size)?;
        let home = match view.object_at(address).map(|it| (it.owner, it.space, it.region)) {
            Some((MemoryOwner::Private(_), ..)) => {
                let offset = address - live.group.items[live.item].frame.start();
                WatchedHome::Private { group, item: live.item, offset }
            }
            Some((MemoryOwner::Bound(object), AddressSpace::Local, region)) => {
                WatchedHome::Local { group, object, offset: address - region.start() }
            }
            _ => WatchedHome::Global(address),
        };
        Ok(Watch { id: 0, expression: expression.into(), ty: value.ty, info: info.clone(), size, home })
    }

    /// Whether a launch may write it, in this group or in any.
    pub fn concerns(&self, launch: &Invocation, group: Option<GroupKey>) -> bool {
        match self.home {
            WatchedHome::Global(address) => {
                let mut regions = launch
                    .arguments
                    .iter()
                    .filter_map(|it| it.reachable())
                    .chain(launch.program.variables.values().copied());
                regions.any(|region: Region| region.is_writable() && region.contains(address, 1))
                    || launch.directory.is_some_and(|directory| directory.lease(address).is_some())
            }
            WatchedHome::Local { group: own, .. } | WatchedHome::Private { group: own, .. } => {
                Some(own) == group
            }
        }
    }

    /// Its address in a group that it concerns.
    pub fn address(&self, environment: &Environment, group: &Group) -> Option<u64> {
        match self.home {
            WatchedHome::Global(address) => Some(address),
            WatchedHome::Local { object, offset, .. } => {
                Some(environment.bindings.objects[object].region.start() + offset)
            }
            WatchedHome::Private { item, offset, .. } => Some(group.items[item].frame)
                .filter(|frame| frame.size() > 0)
                .map(|frame| frame.start() + offset),
        }
    }
}
