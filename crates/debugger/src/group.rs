//! Follows the work-items of the running work-group: where each stands, how it came there, and where its variables are.

use rustc_hash::FxHashMap;
use weftcl_builtins::{Region, pointer};
use weftcl_exec::{Environment, NdRange, WorkUnit};
use weftcl_interpreter::{ActiveLanes, Column, ProbeContext};
use weftcl_ir::debug::{DebugInfo, NumberType};
use weftcl_ir::{AddressSpace, SourceLine, SourceProbe};

use crate::expression::Number;
use crate::view::{ItemView, LiveItem};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// Zero before the first line of a function.
    pub line: SourceLine,
    pub scope: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Unstarted,
    Running,
    AtBarrier,
    Ended,
}

#[derive(Clone, Copy)]
pub struct Item {
    pub status: Status,
    pub place: Place,
    /// The last of the calls that led to its function.
    call: Option<u32>,
    /// Empty unless it runs, since other work-items get the memory afterwards.
    pub frame: Region,
}

/// A node of the tree of all chains of calls so far.
struct CallNode {
    caller: Option<u32>,
    place: Place,
    depth: usize,
}

/// The work-items that run in lockstep at the moment.
#[derive(Clone, Copy, Default)]
pub struct Lockstep {
    first_item: usize,
    lanes: ActiveLanes,
}

#[derive(Default)]
pub struct Group {
    start: [usize; 3],
    size: [usize; 3],
    pub items: Vec<Item>,
    pub lockstep: Lockstep,
    calls: Vec<CallNode>,
    call_numbers: FxHashMap<(Option<u32>, Place), u32>,
    /// By variable and work-item. No function is recursive, so one each is enough.
    addresses: FxHashMap<u32, Vec<u64>>,
}

impl Lockstep {
    pub fn of(context: &ProbeContext, lanes: &ActiveLanes) -> Lockstep {
        Lockstep { first_item: context.first_item as usize, lanes: *lanes }
    }

    pub fn first(&self) -> usize {
        self.first_item + self.lanes.first
    }

    pub fn has(&self, item: usize) -> bool {
        item.checked_sub(self.first_item)
            .is_some_and(|lane| lane <= self.lanes.last && self.lanes.mask.contains(lane))
    }

    pub fn lane_of(&self, item: usize) -> u32 {
        (item - self.first_item) as u32
    }

    pub fn items(&self) -> impl Iterator<Item = usize> {
        (self.first()..=self.first_item + self.lanes.last).filter(|&item| self.has(item))
    }
}

/// What a kernel reads before it has written it must be the same each time that a group runs.
fn clear(region: Region) {
    if region.is_writable() {
        // SAFETY: the region is local or private memory of this thread's launch.
        unsafe { pointer::<u8>(region.start()).write_bytes(0, region.size() as usize) };
    }
}

impl Group {
    pub fn begin(&mut self, environment: &Environment, unit: WorkUnit) {
        (self.start, self.size) = (unit.start, unit.size);
        let item =
            Item { status: Status::Unstarted, place: Place::default(), call: None, frame: Region::EMPTY };
        self.items.clear();
        self.items.resize(unit.size.iter().product(), item);
        self.addresses.values_mut().for_each(Vec::clear);
        environment
            .bindings
            .objects
            .iter()
            .filter(|it| it.space == AddressSpace::Local)
            .for_each(|it| clear(it.region));
    }

    /// Takes in a probe, which the work-items of `self.lockstep` have come to.
    pub fn follow(&mut self, probe: SourceProbe, context: &ProbeContext, operands: &[Column]) {
        let Lockstep { first_item, lanes } = self.lockstep;
        let (count, operand) =
            (self.items.len(), operands.first().map_or(0, |it| it.get(lanes.first as u32) as u32));
        let (items, place) =
            (&mut self.items[first_item..], Place { line: context.site().line, scope: operand });
        // They are at one instruction, so they have come through the same calls.
        let call = items[lanes.first].call;
        match probe {
            SourceProbe::Start if items[lanes.first].status == Status::Unstarted => lanes.for_each(|lane| {
                (items[lane].status, items[lane].frame) = (Status::Running, context.frames.of_lane(lane));
                clear(items[lane].frame);
            }),
            SourceProbe::Line => {
                lanes.for_each(|lane| (items[lane].status, items[lane].place) = (Status::Running, place))
            }
            SourceProbe::Wait => lanes.for_each(|lane| items[lane].status = Status::AtBarrier),
            SourceProbe::Iteration => lanes.for_each(|lane| items[lane].status = Status::Running),
            SourceProbe::Call => {
                let node = *self.call_numbers.entry((call, place)).or_insert_with(|| {
                    let depth = call.map_or(0, |caller| self.calls[caller as usize].depth) + 1;
                    self.calls.push(CallNode { caller: call, place, depth });
                    self.calls.len() as u32 - 1
                });
                lanes.for_each(|lane| (items[lane].call, items[lane].place) = (Some(node), Place::default()));
            }
            SourceProbe::Return => match call.map(|call| &self.calls[call as usize]) {
                Some(node) => lanes.for_each(|lane| {
                    items[lane] =
                        Item { status: Status::Running, place: node.place, call: node.caller, ..items[lane] }
                }),
                None => lanes.for_each(|lane| {
                    (items[lane].status, items[lane].frame) = (Status::Ended, Region::EMPTY)
                }),
            },
            SourceProbe::Variable => {
                let addresses = self.addresses.entry(operand).or_default();
                addresses.resize(count, 0);
                lanes.for_each(|lane| addresses[first_item + lane] = operands[1].get(lane as u32));
            }
            SourceProbe::Start | SourceProbe::Way { .. } => {}
        }
    }

    pub fn address_of(&self, variable: u32, item: usize) -> Option<u64> {
        self.addresses.get(&variable)?.get(item).copied().filter(|&address| address != 0)
    }

    /// The value of a scalar variable, if that lies in the work-item's own memory.
    pub fn private_number(&self, variable: u32, item: usize, ty: NumberType) -> Option<Number> {
        let address = self
            .address_of(variable, item)
            .filter(|&it| self.items[item].frame.contains(it, ty.bytes.into()))?;
        // SAFETY: the bytes lie in the frame of a work-item that runs.
        Some(Number::from_bytes(ty, unsafe { std::slice::from_raw_parts(pointer(address), ty.bytes.into()) }))
    }

    /// How many calls lie between the kernel and a work-item's function.
    pub fn depth(&self, item: usize) -> usize {
        self.items[item].call.map_or(0, |call| self.calls[call as usize].depth)
    }

    /// A work-item's places, from the innermost, each with its depth. Functions without lines are left out.
    pub fn frames(&self, item: usize) -> Vec<(Place, usize)> {
        let node = |call: Option<u32>| Some(&self.calls[call? as usize]);
        let calls = std::iter::successors(node(self.items[item].call), |it| node(it.caller));
        let own = (self.items[item].place, self.depth(item));
        let all = [own].into_iter().chain(calls.map(|it| (it.place, it.depth - 1)));
        let frames = Vec::from_iter(all.filter(|(place, _)| place.line.line != 0));
        if frames.is_empty() { vec![own] } else { frames }
    }

    /// Whether a work-item is in the kernel itself, or in what an entry point without lines calls.
    pub fn is_outermost(&self, item: usize) -> bool {
        let call = self.items[item].call.map(|call| &self.calls[call as usize]);
        call.is_none_or(|call| call.caller.is_none() && call.place.line.line == 0)
    }

    pub fn position(&self, item: usize) -> [usize; 3] {
        let [across, down, _] = self.size;
        let within = [item % across, item / across % down, item / across / down];
        [0, 1, 2].map(|d| self.start[d] + within[d])
    }

    /// Its global id, as reports write it.
    pub fn label(&self, item: usize, range: &NdRange) -> String {
        let id = [0, 1, 2].map(|d| self.position(item)[d].wrapping_add(range.offset[d]));
        format!("{:?}", &id[..range.dimensions as usize])
    }

    pub fn view<'a>(
        &'a self,
        environment: &'a Environment<'a>,
        info: &'a DebugInfo,
        item: usize,
        place: Place,
    ) -> ItemView<'a> {
        ItemView {
            info,
            range: environment.launch.range,
            sub_group_size: environment.plan.traits.sub_group_size,
            position: self.position(item),
            live: Some(LiveItem { environment, group: self, item, place }),
        }
    }
}

/// The number of the work-group that has a global id, and the work-item's index in it.
pub fn locate(id: [u64; 3], range: &NdRange) -> Option<(u64, usize)> {
    let (mut group, mut item) = (0, 0);
    for d in (0..3).rev() {
        let position =
            Some((id[d] as usize).wrapping_sub(range.offset[d])).filter(|&it| it < range.global[d])?;
        let (number, local) = (position / range.local[d], range.local[d]);
        group = group * range.global[d].div_ceil(local) + number;
        item = item * local.min(range.global[d] - number * local) + position % local;
    }
    Some((group as u64, item))
}
