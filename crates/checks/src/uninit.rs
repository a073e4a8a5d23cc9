//! Follows unwritten values through memory, and reports their uses. The IR follows them from value to value.

use std::collections::BTreeMap;
use weftcl_builtins::PixelAccess;

use weftcl_exec::{Environment, FaultKind, variable_name};
use weftcl_interpreter::{Column, LaneAccess, Payload, ProbeContext};
use weftcl_ir::{AccessRole, ProbedAccess, Purpose};
use weftcl_plan::ProbeSites;

use super::written::{ShadowBytes, region_of};
use super::zone::{CheckedRegion, Home, describe_place, local_span};

/// Where an unwritten value came from. From the top bit down: the reading site plus one, a flag, and a location. With
/// the flag set, that is an address. Otherwise it is a private variable's offset and name, each plus one. A zero field
/// is unknown.
#[derive(Clone, Copy)]
pub struct UninitSource(pub u64);

impl UninitSource {
    const HALF: u32 = 24;
    const IS_ADDRESS: u64 = 1 << (2 * UninitSource::HALF);
    const SITE: u32 = 2 * UninitSource::HALF + 1;

    pub fn read_at(self, site: u32) -> UninitSource {
        let is_due = self.0 != 0 && self.site().is_none() && site + 1 < 1 << (64 - UninitSource::SITE);
        UninitSource(self.0 | if is_due { u64::from(site + 1) << UninitSource::SITE } else { 0 })
    }

    fn site(self) -> Option<usize> {
        ((self.0 >> UninitSource::SITE) as usize).checked_sub(1)
    }

    fn address(self) -> Option<u64> {
        (self.0 & UninitSource::IS_ADDRESS != 0).then_some(self.0 % UninitSource::IS_ADDRESS)
    }

    fn offset_and_name(self) -> [Option<u64>; 2] {
        [self.0 >> UninitSource::HALF, self.0].map(|half| (half % (1 << UninitSource::HALF)).checked_sub(1))
    }

    /// Makes the source for a value that is first read at this address.
    fn of(context: &ProbeContext, zone: &CheckedRegion, address: u64) -> UninitSource {
        let place = match zone.home {
            Home::Private => {
                let offset = (address - context.frames.all.start()) % context.frames.stride;
                let (start, name) =
                    context.sites.variable_at(offset).map_or((0, None), |it| (it.0.offset, it.1));
                let half = |number: u64| (number + 1).min((1 << UninitSource::HALF) - 1);
                half(offset.saturating_sub(start)) << UninitSource::HALF | name.map_or(0, half)
            }
            _ => UninitSource::IS_ADDRESS | (address % UninitSource::IS_ADDRESS),
        };
        UninitSource(place).read_at(context.site)
    }
}

#[derive(Default)]
pub struct Tracker {
    is_on: bool,
    local_marks: Vec<u8>,
    /// The sources of the unwritten values that were stored in private and local memory, by their end and with their
    /// start.
    sources: BTreeMap<u64, (u64, UninitSource)>,
}

impl Tracker {
    pub fn bind(&mut self, environment: &Environment, sites: &ProbeSites) {
        self.is_on = sites.checks.uninit;
        let span = if self.is_on { local_span(environment) } else { 0..0 };
        self.local_marks.resize((span.end - span.start) as usize, 0);
    }

    pub fn begin_unit(&mut self) {
        self.local_marks.fill(0);
        self.sources.clear();
    }

    pub fn follows(&self, zone: &CheckedRegion) -> bool {
        self.is_on && !matches!(zone.home, Home::Global(None))
    }

    fn marks(&mut self, context: &ProbeContext, home: &Home) -> ShadowBytes {
        let (start, size, marks) = match home {
            _ if !self.is_on => return ShadowBytes::NONE,
            Home::Global(record) => {
                return record.as_ref().map_or(ShadowBytes::NONE, |record| record.marks());
            }
            &Home::Local(start) => (
                start,
                self.local_marks.len() as u64,
                self.local_marks.as_mut_ptr().expose_provenance() as u64,
            ),
            Home::Private => {
                let (frames, half) = (context.frames.all, context.frames.stride / 2);
                (frames.start(), frames.size() - half, frames.start() + half)
            }
        };
        // SAFETY: the vector has this length, and the second half of each frame is for the marks of the first.
        unsafe { ShadowBytes::new(region_of(start..start + size), marks) }
    }

    pub fn declare(&mut self, context: &ProbeContext, lanes: &[u32], addresses: Column, sizes: Column) {
        let marks = self.marks(context, &Home::Private);
        for (address, size) in lanes.iter().map(|&lane| (addresses.get(lane), sizes.get(lane))) {
            marks.fill(address, size, false);
            while let Some((&end, _)) = self.sources.range(address + 1..=address + size.max(1)).next() {
                self.sources.remove(&end);
            }
        }
    }

    pub fn has_unwritten(
        &mut self,
        context: &ProbeContext,
        zone: &CheckedRegion,
        visits: &[LaneAccess],
        size: u64,
    ) -> bool {
        let marks = self.marks(context, &zone.home);
        match size {
            _ if !self.follows(zone) => false,
            4 => visits.iter().any(|visit| marks.mask(visit.address, 4) != 0),
            _ => visits.iter().any(|visit| !marks.is_written(visit.address, size)),
        }
    }

    pub fn shadow(
        &mut self,
        context: &ProbeContext,
        zone: &CheckedRegion,
        visit: LaneAccess,
        size: u64,
    ) -> [u64; 2] {
        let mask = self.marks(context, &zone.home).mask(visit.address, size);
        if mask == 0 {
            return [0; 2];
        }
        let address = visit.address + u64::from(mask.trailing_zeros() / 8);
        let stored = self.sources.range(address + 1..).next().filter(|(_, (start, _))| *start <= address);
        [mask, stored.map_or_else(|| UninitSource::of(context, zone, address), |(_, &(_, source))| source).0]
    }

    /// The source of a pixel of which nothing was written, or else zero. In an image over a buffer, the channels that a
    /// kernel ignores are often left unwritten.
    pub fn pixel_source(&mut self, context: &ProbeContext, zone: &CheckedRegion, pixel: &PixelAccess) -> u64 {
        let (marks, PixelAccess { address, size, .. }) = (self.marks(context, &zone.home), *pixel);
        let is_blank = (address..address + size).all(|byte| marks.mask(byte, 1) != 0);
        if is_blank { UninitSource::of(context, zone, address).0 } else { 0 }
    }

    pub fn write(&mut self, context: &ProbeContext, zone: &CheckedRegion, address: u64, size: u64) {
        self.marks(context, &zone.home).fill(address, size, true);
    }

    pub fn store(
        &mut self,
        context: &ProbeContext,
        zone: &CheckedRegion,
        touch: ProbedAccess,
        visits: &[LaneAccess],
        payload: Payload,
    ) {
        let (marks, size) = (self.marks(context, &zone.home), u64::from(touch.size));
        let is_update = matches!(touch.role, AccessRole::Atomic(_));
        if payload.source.is_zero() && !is_update {
            if self.follows(zone) {
                visits.iter().for_each(|visit| marks.fill(visit.address, size, true));
            }
            return;
        }
        if payload.source.is_zero() && !self.has_unwritten(context, zone, visits, size) {
            return;
        }
        for &visit @ LaneAccess { address, lane } in visits {
            let old = if is_update { self.shadow(context, zone, visit, size)[1] } else { 0 };
            let [source, due] = [payload.source, payload.due].map(|sources| sources.get(lane).max(old));
            let is_global = matches!(zone.home, Home::Global(_));
            if is_global && due != 0 {
                report(context, lane, due, Sink::Global);
            }
            // What has been reported counts as written, so that one mistake is one finding.
            if source == 0 || is_global && due != 0 {
                marks.fill(address, size, true);
                continue;
            }
            marks.fill(address, size, false);
            for (mask, index) in payload.masks.iter().zip(0..) {
                marks.set_mask(address + index * u64::from(mask.bytes), mask.bytes.into(), mask.get(lane));
            }
            if !is_global {
                self.sources.insert(address + size, (address, UninitSource(source)));
            }
        }
    }
}

/// A use of an unwritten value that is reported.
#[derive(Clone, Copy)]
pub enum Sink {
    Use(Purpose),
    Global,
}

impl From<Purpose> for Sink {
    fn from(purpose: Purpose) -> Sink {
        Sink::Use(purpose)
    }
}

/// Of all uses of what one line read from one variable, the first is reported.
#[cold]
pub fn report(context: &ProbeContext, lane: u32, source: u64, sink: Sink) {
    let (source, environment, fault_site) =
        (UninitSource(source), context.environment, context.fault_site(lane));
    let read = source.site().map_or(fault_site.line, |site| context.sites.all[site].line);
    let objects = &environment.bindings.objects;
    let object = source.address().and_then(|at| objects.iter().position(|it| it.region.contains(at, 1)));
    let [offset, name] = if source.address().is_some() { [None; 2] } else { source.offset_and_name() };
    let subject = object.or(name.map(|name| objects.len() + name as usize));
    environment.report_between(FaultKind::Unwritten, subject, [read; 2], fault_site.work_item, || {
        let effect = match sink {
            Sink::Use(Purpose::Branch) => "decides a branch",
            Sink::Use(Purpose::Address) => "forms an address",
            Sink::Use(Purpose::Pixel) => "is written to an image",
            Sink::Global => "is stored to global memory",
        };
        let origin = match (source.address(), object, offset) {
            (Some(address), Some(object), _) => describe_place(environment, object, address),
            (Some(address), ..) => format!("address {address:#x}"),
            (.., Some(offset)) => format!("offset {offset} of {}", variable_name(environment, name)),
            _ => variable_name(environment, name),
        };
        let (user, used, read) = (environment.id_of(fault_site), environment.cite(fault_site.line), environment.cite(read));
        format!("a value that was never written {effect}\n  {user} uses it{used}\n  it was read from {origin}{read}")
    });
}
