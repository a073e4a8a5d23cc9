//! Finds the memory that each lane of an access is in.

use std::sync::Arc;

use weftcl_builtins::{Image, Region};
use weftcl_exec::{Argument, Environment, ItemAccess, Reach};
use weftcl_interpreter::{LaneAccess, ProbeContext};
use weftcl_ir::{AddressSpace, ImageAccess, ParameterKind};
use weftcl_plan::{Bound, ProbeSites};

use super::written::{self, WrittenBits};

pub struct CheckedRegion {
    pub region: Region,
    pub home: Home,
    /// Which of the launch's objects it is.
    pub object: Option<usize>,
    /// The race check is on, and the launch may write here.
    pub may_race: bool,
    /// Accesses through the region's pointer cannot reach any other memory.
    pub is_closed: bool,
}

pub enum Home {
    Private,
    /// Holds the start of the group's local memory.
    Local(u64),
    /// Global or constant memory. It has a record if some of it may be unwritten.
    Global(Option<Arc<WrittenBits>>),
}

#[derive(Default)]
pub struct CheckedRegions {
    objects: Vec<CheckedRegion>,
    /// The last region found that is not one of the launch's objects.
    found: Option<CheckedRegion>,
}

/// The addresses from the first to the last of a group's local objects.
pub fn local_span(environment: &Environment) -> std::ops::Range<u64> {
    let objects = environment.bindings.objects.iter().filter(|object| object.space == AddressSpace::Local);
    let spans = objects
        .filter(|it| it.region.size() > 0)
        .map(|it| it.region.start()..it.region.start() + it.region.size());
    spans.reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)).unwrap_or_default()
}

impl CheckedRegion {
    fn new(
        environment: &Environment,
        sites: &ProbeSites,
        region: Region,
        home: Home,
        object: Option<usize>,
    ) -> CheckedRegion {
        let reaches_it = |bound: &Bound| match *bound {
            Bound::Object(other) => {
                let extent = environment.reach_of(other).extent(environment.bindings.objects[other].region);
                extent.map_or(matches!(home, Home::Global(_)), |extent| extent.overlaps(&region))
            }
            Bound::Slot(_) => false,
            Bound::Unknown => region.is_writable(),
        };
        let mut objects = environment.plan.words.iter().zip(&environment.bindings.objects);
        let is_in_written_image = objects.any(|(word, object)| {
            matches!(word.kind, ParameterKind::Image { access, .. } if access != ImageAccess::ReadOnly)
                && object.region.overlaps(&region)
        });
        let may_race = sites.checks.races && (sites.written.iter().any(reaches_it) || is_in_written_image);
        let is_closed = object.is_none_or(|object| environment.reach_of(object) == Reach::Object);
        CheckedRegion { region, home, object, may_race, is_closed }
    }

    fn private(context: &ProbeContext) -> CheckedRegion {
        let region = context.frames.all;
        CheckedRegion { region, home: Home::Private, object: None, may_race: false, is_closed: true }
    }

    pub fn image<'a>(&self, environment: &Environment<'a>) -> Option<&'a Image> {
        image_of(environment, self.object?)
    }

    pub fn image_access(&self, environment: &Environment) -> Option<ImageAccess> {
        let ParameterKind::Image { access, .. } = environment.plan.words.get(self.object?)?.kind else {
            return None;
        };
        Some(access)
    }

    /// Describes an address for a report.
    pub fn describe(&self, environment: &Environment, address: u64) -> String {
        match self.object {
            Some(object) => describe_place(environment, object, address),
            None => format!(
                "offset {} of an allocation of {} bytes",
                address - self.region.start(),
                self.region.size()
            ),
        }
    }
}

fn image_of<'a>(environment: &Environment<'a>, object: usize) -> Option<&'a Image> {
    let word = environment.plan.words.get(object)?;
    if let Argument::Image(image) = &environment.launch.arguments[word.parameter] {
        Some(image)
    } else {
        None
    }
}

/// Names the offset or the pixel at an address in one of the launch's objects.
pub fn describe_place(environment: &Environment, object: usize, address: u64) -> String {
    let (name, offset) =
        (environment.name_of(object), address - environment.bindings.objects[object].region.start());
    match image_of(environment, object) {
        Some(image) => format!("pixel {:?} of {name}", image.pixel_at(offset as usize)),
        None => format!("offset {offset} of {name}"),
    }
}

impl CheckedRegions {
    pub fn bind(&mut self, environment: &Environment, sites: &ProbeSites) {
        let local = local_span(environment).start;
        let objects = environment.bindings.objects.iter().enumerate().map(|(index, object)| {
            let region = object.region;
            let home = match object.space {
                AddressSpace::Local => Home::Local(local),
                _ => Home::Global(written::record_of(region)),
            };
            CheckedRegion::new(environment, sites, region, home, Some(index))
        });
        *self = CheckedRegions { objects: objects.collect(), found: None };
    }

    pub fn objects(&self) -> &[CheckedRegion] {
        &self.objects
    }

    pub fn of_object(&self, object: usize) -> &CheckedRegion {
        &self.objects[object]
    }

    /// Calls `visit` for each run of lanes that lie in one region.
    pub fn split(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        mut rest: &[LaneAccess],
        mut visit: impl FnMut(&CheckedRegion, &[LaneAccess]),
    ) {
        let holds_all = |zone: &CheckedRegion| {
            zone.is_closed || rest.iter().all(|it| zone.region.contains(it.address, 1))
        };
        match bound {
            Bound::Object(object) if holds_all(&self.objects[object]) => {
                return visit(&self.objects[object], rest);
            }
            Bound::Slot(_) => return visit(&CheckedRegion::private(context), rest),
            Bound::Object(_) | Bound::Unknown => {}
        }
        let private = CheckedRegion::private(context);
        while let Some(first) = rest.first() {
            let zone = if private.region.contains(first.address, 1) {
                &private
            } else {
                self.find(context, first.address)
            };
            let length = 1 + rest[1..].iter().take_while(|it| zone.region.contains(it.address, 1)).count();
            visit(zone, &rest[..length]);
            rest = &rest[length..];
        }
    }

    fn find(&mut self, context: &ProbeContext, address: u64) -> &CheckedRegion {
        let holds_it = |zone: &CheckedRegion| zone.region.contains(address, 1);
        if let Some(zone) = self.objects.iter().find(|zone| holds_it(zone)) {
            return zone;
        }
        self.found.take_if(|zone| !holds_it(zone));
        self.found.get_or_insert_with(|| {
            let attempt =
                ItemAccess { address, size: 1, is_write: false, bound: Bound::Unknown, frame: Region::EMPTY };
            let region = context.environment.region_for(&attempt);
            CheckedRegion::new(
                context.environment,
                context.sites,
                region,
                Home::Global(written::record_of(region)),
                None,
            )
        })
    }
}
