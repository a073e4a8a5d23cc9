//! What one work-item can see: its variables, and the memory that they lead to.

use smallvec::SmallVec;
use weftcl_builtins::{Region, pointer};
use weftcl_exec::{Environment, ItemAccess, NdRange, printable};
use weftcl_ir::debug::{DebugInfo, SourceVariable};
use weftcl_ir::{AddressSpace, GlobalId};
use weftcl_plan::Bound;

use crate::Result;
use crate::expression::SourceValue;
use crate::group::{Group, Place, Status};

#[derive(Clone, Copy)]
pub struct ItemView<'a> {
    pub info: &'a DebugInfo,
    pub range: &'a NdRange,
    pub sub_group_size: usize,
    /// Its global id, without the range's offset.
    pub position: [usize; 3],
    /// Before its group runs, only the work-item functions have answers.
    pub live: Option<LiveItem<'a>>,
}

#[derive(Clone, Copy)]
pub struct LiveItem<'a> {
    pub environment: &'a Environment<'a>,
    pub group: &'a Group,
    pub item: usize,
    /// Where it stands in the chosen frame.
    pub place: Place,
}

/// A buffer, an allocation or a variable.
pub struct MemoryObject {
    pub region: Region,
    pub space: AddressSpace,
    pub owner: MemoryOwner,
}

#[derive(Clone, Copy)]
pub enum MemoryOwner {
    /// The work-item, and one of its variables if that is known.
    Private(Option<u32>),
    /// One of the launch's objects.
    Bound(usize),
    Variable(GlobalId),
    Allocation,
}

impl<'a> ItemView<'a> {
    pub fn live(&self) -> Result<&LiveItem<'a>> {
        self.live.as_ref().ok_or_else(String::new)
    }

    /// The variables that the frame's line can name, from the innermost scope out.
    pub fn variables(&self) -> impl Iterator<Item = u32> + use<'a> {
        let (info, place) = (self.info, self.live.map(|live| live.place));
        let scopes = place.into_iter().flat_map(move |place| info.scopes_around(place.scope));
        scopes.flat_map(move |scope| {
            let is_declared = move |it: &SourceVariable| {
                scope.parent.is_none()
                    || it.is_parameter
                    || place.is_some_and(|place| it.line <= place.line.line)
            };
            scope.variables.iter().copied().filter(move |&it| is_declared(&info.variables[it as usize]))
        })
    }

    pub fn variable(&self, number: u32) -> Result<SourceValue> {
        let (LiveItem { environment, group, item, .. }, variable) =
            (self.live()?, &self.info.variables[number as usize]);
        let address = match (variable.global, group.items[*item].status) {
            (Some(global), _) => {
                let object = environment.plan.object_of_variable(global);
                let is_bound = environment.plan.variables.iter().any(|it| it.id == global);
                let region = if is_bound {
                    environment.bindings.objects[object].region
                } else {
                    environment.launch.program.variables[global]
                };
                Some(region.start())
                    .filter(|&address| address != 0)
                    .ok_or("the kernel does not use that variable")?
            }
            (None, Status::Unstarted) => return Err("the work-item has not started".into()),
            (None, Status::Ended) => return Err("the work-item has ended".into()),
            (None, _) => group
                .address_of(number, *item)
                .ok_or_else(|| format!("{} has no value yet", variable.name))?,
        };
        Ok(SourceValue::at(variable.ty.clone(), address))
    }

    /// The memory that holds these bytes, or else none.
    fn region_of(&self, address: u64, size: u64) -> Region {
        self.live.map_or(Region::EMPTY, |LiveItem { environment, group, item, .. }| {
            let frame = group.items[item].frame;
            environment.region_for(&ItemAccess {
                address,
                size,
                is_write: false,
                bound: Bound::Unknown,
                frame,
            })
        })
    }

    pub fn read(&self, address: u64, size: u64) -> Result<SmallVec<[u8; 16]>> {
        if size == 0 || !self.region_of(address, size).contains(address, size) {
            return Err(if address == 0 {
                "the pointer is NULL".into()
            } else {
                format!("the {size} bytes at {address:#x} are in no memory of the launch")
            });
        }
        // SAFETY: the bytes lie in a region of the launch, which holds its memory while it is stopped.
        Ok(SmallVec::from_slice(unsafe { std::slice::from_raw_parts(pointer(address), size as usize) }))
    }

    /// The object that an address leads into, or to the end of.
    pub fn object_at(&self, address: u64) -> Option<MemoryObject> {
        let LiveItem { environment, group, item, .. } = self.live?;
        let byte = [address, address.wrapping_sub(1)]
            .into_iter()
            .find(|&it| self.region_of(it, 1).contains(it, 1))?;
        let region = self.region_of(byte, 1);
        if region == group.items[item].frame {
            let own = (0..self.info.variables.len() as u32).filter_map(|number| {
                let offset = group.address_of(number, item)?.wrapping_sub(region.start());
                Some((
                    region.part(offset, self.info.size_of(&self.info.variables[number as usize].ty)),
                    Some(number),
                ))
            });
            let holds_it = |(own, _): &(Region, _)| own.size() > 0 && own.contains(address, 0);
            let (region, variable) =
                own.filter(holds_it).max_by_key(|(own, _)| own.start()).unwrap_or((region, None));
            return Some(MemoryObject {
                region,
                space: AddressSpace::Private,
                owner: MemoryOwner::Private(variable),
            });
        }
        let (objects, program) = (&environment.bindings.objects, environment.launch.program);
        let bound = objects
            .iter()
            .position(|it| it.region == region)
            .map(|at| (objects[at].space, MemoryOwner::Bound(at)));
        let mut globals = program.module.globals.iter().filter(|&(id, _)| program.variables[id] == region);
        let known =
            bound.or_else(|| globals.next().map(|(id, global)| (global.space, MemoryOwner::Variable(id))));
        let (space, owner) = known.unwrap_or((AddressSpace::Global, MemoryOwner::Allocation));
        Some(MemoryObject { region, space, owner })
    }

    pub fn name_of(&self, object: &MemoryObject) -> String {
        let Some(LiveItem { environment, .. }) = self.live else { return String::new() };
        match object.owner {
            MemoryOwner::Private(Some(number)) => {
                format!("variable {}", printable(&self.info.variables[number as usize].name))
            }
            MemoryOwner::Private(None) => "private memory".into(),
            MemoryOwner::Bound(object) => environment.name_of(object),
            MemoryOwner::Variable(id) => {
                format!("variable {}", printable(&environment.launch.program.module.globals[id].name))
            }
            MemoryOwner::Allocation => "an allocation".into(),
        }
    }
}
