//! Bounds the bytes that each chunk of a launch may touch, so that a later command can start on the rest.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::plan::{Bound, Plan};
use super::{Argument, Image, Launch, Region};
use crate::ir::analysis::{Interval, Origin, Origins, Ranges, Site, sites, steering_parameters};
use crate::ir::{Definition, Op, ParameterKind, Service, Type, Value, WorkItem};
use crate::trail::{Trail, hull};

/// The time of a survey grows with the kernel's size, and the gain from a cache shrinks.
const MAX_INSTRUCTIONS: usize = 2_000;
/// With more private memory than this, a launch may well fail for lack of it.
const MAX_PRIVATE_BYTES: u64 = 16 << 10;
const MAX_TRAILS_PER_OBJECT: usize = 8;
const REMEMBERED_SURVEYS: usize = 16;

/// What a kernel's launches need for their surveys.
pub struct Surveyor {
    /// The accesses of the kernel's own function to memory that other commands can see, with their objects.
    sites: Vec<(Site, usize)>,
    /// The objects that called functions touch, and whether they write.
    elsewhere: Vec<(usize, bool)>,
    /// The words that addresses and branches depend on.
    steering: Vec<usize>,
    recent: Mutex<VecDeque<(Vec<u64>, Survey)>>,
}

/// For objects, trails that count from the address in the kernel's pointer.
type Survey = Arc<[(usize, Trail)]>;

impl Surveyor {
    /// The error says why the kernel's launches must run whole.
    pub fn new(plan: &Plan) -> Result<Surveyor, &'static str> {
        let traits = &plan.traits;
        let obstacles = [
            (traits.prints, "it prints"),
            (traits.gives_way, "it may wait for other work-items"),
            (traits.private_bytes > MAX_PRIVATE_BYTES, "it may fail for lack of private memory"),
            (traits.size > MAX_INSTRUCTIONS, "it is too large to be analysed"),
        ];
        if let Some((_, reason)) = obstacles.into_iter().find(|(applies, _)| *applies) {
            return Err(reason);
        }
        let (mut own, mut elsewhere) = (Vec::new(), Vec::new());
        for routine in &plan.routines {
            let origins = Origins::new(&routine.function, &routine.schedule.cfg);
            let is_entry = std::ptr::eq(routine, plan.entry());
            for site in sites(&routine.function, &routine.schedule) {
                let bound = match origins.of(site.target) {
                    Origin::Parameter(word) if site.pixel.is_some() && is_entry => Bound::Object(word),
                    _ if site.pixel.is_some() => Bound::Unknown,
                    origin => plan.bound_of(origin, routine),
                };
                match bound {
                    _ if plan.is_exclusive(bound) => {}
                    _ if site.is_signal => return Err("it has atomic or volatile accesses"),
                    Bound::Object(object) if is_entry => own.push((site, object)),
                    Bound::Object(object) => elsewhere.push((object, site.is_write)),
                    _ => return Err("it follows a pointer of unknown origin"),
                }
            }
        }
        elsewhere.sort_unstable();
        elsewhere.dedup();
        let steering = steering_parameters(&plan.entry().function, own.iter().map(|(site, _)| site));
        Ok(Surveyor { sites: own, elsewhere, steering, recent: Mutex::default() })
    }

    /// A guess for the array that a launch goes through fastest. It is not zero.
    pub fn bytes_per_unit(&self, launch: &Launch, plan: &Plan) -> u64 {
        let of_object = |object: usize| {
            let (_, region) = shared_object(launch, plan, object)?;
            // A launch may use a small part of a large buffer.
            let sizes = self.sites.iter().filter(|(_, own)| *own == object).map(|(site, _)| site.size);
            let most = sizes.sum::<u64>() * launch.grid.items_per_unit();
            Some((region.size() / launch.unit_count()).min(if plan.traits.has_loop {
                u64::MAX
            } else {
                most
            }))
        };
        let all = (0..plan.words.len()).filter_map(of_object);
        all.fold(launch.grid.items_per_unit(), u64::max)
    }

    /// The trails of a launch in chunks of so many units, in real addresses.
    pub fn trails(&self, launch: &Launch, plan: &Plan, chunk_units: u64) -> Vec<Trail> {
        let key = self.key(launch, plan, chunk_units);
        // After a fork the lock may never come free.
        let known = self.recent.try_lock().and_then(|recent| {
            recent.iter().find(|(other, _)| *other == key).map(|(_, survey)| survey.clone())
        });
        let survey = known.unwrap_or_else(|| {
            let survey = self.survey(launch, plan, chunk_units);
            if let Some(mut recent) = self.recent.try_lock() {
                recent.truncate(REMEMBERED_SURVEYS - 1);
                recent.push_front((key, survey.clone()));
            }
            survey
        });
        let placed = survey.iter().filter_map(|(object, trail)| {
            let (address, region) = shared_object(launch, plan, *object)?;
            let start = region.start() as i64;
            Some(trail.placed(address as i64, &(start..start + region.size() as i64)))
        });
        placed.collect()
    }

    /// All that a survey depends on.
    fn key(&self, launch: &Launch, plan: &Plan, chunk_units: u64) -> Vec<u64> {
        let range = launch.range();
        let sizes = [range.offset, range.global, range.local].into_iter().flatten();
        let mut key: Vec<u64> = sizes.map(|size| size as u64).collect();
        key.extend([range.dimensions.into(), chunk_units]);
        let types = plan.entry().function.types_of(plan.entry().function.params());
        for &index in &self.steering {
            let word = &plan.words[index];
            match (&word.kind, &launch.arguments()[word.parameter]) {
                (ParameterKind::Struct { .. }, Argument::Bytes(bytes)) => {
                    key.extend(bytes.iter().map(|&byte| u64::from(byte)));
                }
                (_, Argument::Image(image)) => {
                    let pitches = [image.row_pitch, image.slice_pitch];
                    key.extend(image.extent.into_iter().chain(pitches).map(|size| size as u64));
                }
                (_, argument) => key.push(argument.bits(types[index], word.element)),
            }
        }
        key
    }

    fn survey(&self, launch: &Launch, plan: &Plan, chunk_units: u64) -> Survey {
        let mut bytes = vec![Vec::new(); self.sites.len()];
        for start in (0..launch.unit_count()).step_by(chunk_units as usize) {
            let units = start..launch.unit_count().min(start + chunk_units);
            for (part, ids) in launch.grid.boxes(units).enumerate() {
                let known = Known { launch, plan, ids };
                let entry = plan.entry();
                let ranges = Ranges::given(&entry.function, &entry.schedule, &|value| known.bounds(value));
                for ((site, object), chunks) in self.sites.iter().zip(&mut bytes) {
                    let found = known.bytes_of(site, *object, &ranges).unwrap_or(ANYWHERE);
                    let so_far = if part > 0 { chunks.pop() } else { None };
                    chunks.push(so_far.into_iter().fold(found, hull));
                }
            }
        }
        let own = (self.sites.iter().zip(&bytes))
            .map(|((site, object), chunks)| (*object, Trail::through(chunks, site.is_write)));
        let called =
            self.elsewhere.iter().map(|&(object, is_write)| (object, Trail::still(ANYWHERE, is_write)));
        fewest(own.chain(called)).into()
    }
}

const ANYWHERE: Range<i64> = -Trail::FAR..Trail::FAR;

/// Joins the trails that run side by side, and gives up on an object that has too many others.
fn fewest(trails: impl Iterator<Item = (usize, Trail)>) -> Vec<(usize, Trail)> {
    let mut kept: Vec<(usize, Trail)> = Vec::new();
    for (object, mut trail) in trails {
        let is_rival = |(other, known): &(usize, Trail)| *other == object && known.is_write == trail.is_write;
        if kept.iter().filter(|known| is_rival(known)).count() >= MAX_TRAILS_PER_OBJECT {
            kept.retain(|known| !is_rival(known));
            trail = Trail::still(ANYWHERE, trail.is_write);
        }
        kept.retain(|(other, known)| {
            trail.joined(known).filter(|_| *other == object).map(|both| trail = both).is_none()
        });
        kept.push((object, trail));
    }
    kept
}

/// The kernel's pointer to an object that other commands can see, and what may be reached from it.
fn shared_object(launch: &Launch, plan: &Plan, object: usize) -> Option<(u64, Region)> {
    let Some(word) = plan.words.get(object) else {
        let region = launch.kernel().program.variables[plan.variables[object - plan.words.len()].0];
        return Some((region.start(), region));
    };
    match &launch.arguments()[word.parameter] {
        &Argument::Pointer { address, region } => Some((address, region)),
        Argument::Image(image) => Some((image.pixels.start(), image.pixels)),
        _ => None,
    }
}

/// What is known in one box of a launch's index space.
struct Known<'a> {
    launch: &'a Launch,
    plan: &'a Plan,
    /// Without the launch's offset.
    ids: [Range<usize>; 3],
}

impl Known<'_> {
    fn bounds(&self, value: Value) -> Option<Interval> {
        let function = &self.plan.entry().function;
        let ty = function.type_of(value);
        let exactly = |bits| (!ty.is_float()).then(|| Interval::of_constant(ty, bits));
        let Some(inst) = function.producer(value) else {
            let (index, argument) = self.argument(value)?;
            let word = &self.plan.words[index];
            let is_plain = matches!(word.kind, ParameterKind::Value { .. } | ParameterKind::Sampler);
            return exactly(argument.bits(ty, word.element)).filter(|_| is_plain);
        };
        match inst.op {
            Op::WorkItem(query) => self.ids_of(query),
            Op::Service(Service::ImageQuery(query)) => {
                let is_size = matches!(query, crate::ir::ImageQuery::Extent(_));
                exactly(self.image(inst.args[0]).filter(|_| is_size)?.answer(query).into())
            }
            Op::Load { volatile: false } => exactly(self.field(inst.args[0], ty)?),
            _ => None,
        }
    }

    fn ids_of(&self, query: WorkItem) -> Option<Interval> {
        let range = self.launch.range();
        let span = |d: u8| (self.ids[usize::from(d)].start, self.ids[usize::from(d)].end - 1);
        let (low, high) = match query {
            WorkItem::GlobalId(d) => {
                let offset = range.offset[usize::from(d)];
                (span(d).0.checked_add(offset)?, span(d).1.checked_add(offset)?)
            }
            WorkItem::GroupId(d) => {
                (span(d).0 / range.local[usize::from(d)], span(d).1 / range.local[usize::from(d)])
            }
            WorkItem::LocalId(d) => (0, range.local[usize::from(d)] - 1),
            WorkItem::LocalSize(d) => {
                let (all, full) = (range.global[usize::from(d)], range.local[usize::from(d)]);
                (if all.is_multiple_of(full) { full } else { all % full }, full)
            }
            _ => range.answer(query).map(|answer| (answer, answer))?,
        };
        Some(Interval(low.try_into().ok()?, high.try_into().ok()?))
    }

    /// The word that a value is, and its argument.
    fn argument(&self, value: Value) -> Option<(usize, &Argument)> {
        let function = &self.plan.entry().function;
        let is_parameter = function.values[value].definition == Definition::Parameter(function.entry());
        let index = is_parameter.then(|| function.params().iter().position(|&param| param == value))??;
        Some((index, &self.launch.arguments()[self.plan.words[index].parameter]))
    }

    fn image(&self, value: Value) -> Option<&Image> {
        if let Argument::Image(image) = self.argument(value)?.1 { Some(image) } else { None }
    }

    /// What is at an address in a struct that was passed by value.
    fn field(&self, address: Value, ty: Type) -> Option<u64> {
        let place = crate::ir::analysis::Address::of(&self.plan.entry().function, address);
        let (index, Argument::Bytes(bytes)) = self.argument(place.base)? else { return None };
        let is_struct = matches!(self.plan.words[index].kind, ParameterKind::Struct { .. });
        let from = bytes.get(place.displacement as usize..).filter(|_| is_struct && place.index.is_none())?;
        Some(from.get(..ty.bytes() as usize)?.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    fn bytes_of(&self, site: &Site, object: usize, ranges: &Ranges) -> Option<Range<i64>> {
        let near = |offset: i64| offset.clamp(-Trail::FAR, Trail::FAR);
        let Some(pixel) = &site.pixel else {
            let (root, offsets) = ranges.offset_at(site.target, site.block);
            let is_variable = |inst: &crate::ir::InstData| matches!(inst.op, Op::GlobalAddress(_));
            let is_object = self.argument(root).is_some_and(|(index, _)| index == object)
                || self.plan.entry().function.producer(root).is_some_and(is_variable);
            let Interval(low, high) = offsets.filter(|_| is_object)?;
            return Some(near(low)..near(high) + site.size as i64);
        };
        // Only normalised coordinates wrap round. Others are clamped, or else touch nothing.
        let is_plain = |sampler| ranges.of(sampler).as_constant().is_some_and(|bits| bits & 1 == 0);
        let is_whole = self.plan.entry().function.type_of(pixel.row) == Type::I32;
        let image = self.image(site.target).filter(|_| is_whole && pixel.sampler.is_none_or(is_plain))?;
        let along = |value, axis: usize, pitch: usize| {
            let Interval(low, high) = ranges.at(value, site.block);
            [low, high].map(|index| index.clamp(0, image.extent[axis] as i64 - 1) * pitch as i64)
        };
        let (rows, slices) = (along(pixel.row, 1, image.row_pitch), along(pixel.slice, 2, image.slice_pitch));
        Some(slices[0] + rows[0]..slices[1] + rows[1] + image.row_pitch as i64)
    }
}
