//! Hands a batch's probes to its observer.

use smallvec::SmallVec;
use weftcl_builtins::PixelAccess;
use weftcl_exec::Environment;
use weftcl_ir::{Lane, Probe, ProbedAccess};
use weftcl_plan::Bound;

use super::MAX_LANES;
use super::batch::Batch;
use super::code::{AccessStep, ProbeStep};
use super::lanes::with_word;
use super::partial::PartialLane;
use super::register::{Affine, LaneUniformity, TypedRegister};
use crate::{Column, LaneAccess, Payload, ProbeContext, ProbeObserver};

/// One thread's observer, and room for the lanes of a probe.
pub struct Prober<'a> {
    pub observer: &'a mut dyn ProbeObserver,
    pub unit: u64,
    /// For coverage, how many work-items have come to each site.
    pub counts: Vec<u64>,
    visits: Vec<LaneAccess>,
    lanes: Vec<u32>,
    pixels: Vec<PixelAccess>,
}

impl Prober<'_> {
    pub fn new(observer: &mut dyn ProbeObserver) -> Prober<'_> {
        Prober {
            observer,
            unit: 0,
            visits: Vec::new(),
            lanes: Vec::new(),
            counts: Vec::new(),
            pixels: Vec::new(),
        }
    }

    #[inline]
    pub fn count(&mut self, sites: &[u32], work_items: usize) {
        sites.iter().for_each(|&site| self.counts[site as usize] += work_items as u64);
    }
}

impl Batch {
    #[inline(never)]
    pub(super) fn probe(&mut self, step: &ProbeStep, environment: &Environment, prober: &mut Option<Prober>) {
        step.results.iter().for_each(|result| self.registers.set_uniform(result.index, 0));
        if self.can_skip_probe(step) {
            return;
        }
        let (Some(prober), Some(sites)) = (prober, &environment.plan.sites) else { return };
        let (first_item, frames) = (self.tile.first_item() as u32, self.private.frames);
        let context = &ProbeContext {
            environment,
            sites,
            site: step.site,
            unit: prober.unit,
            first_item,
            lanes: self.tile.lanes as u32,
            frames,
        };
        match (step.probe, &step.access) {
            (Probe::Access(touch), _) if !prober.observer.wants_access(touch) => {}
            (Probe::Access(touch), Some(access)) => self.probe_access(prober, context, step, access, touch),
            (probe, Some(access)) if sites.has_ordering_atomics || probe == Probe::Spin => {
                self.gather_visits(environment, access, false, &mut prober.visits);
                prober.observer.observe(context, access.bound, &prober.visits);
            }
            (_, Some(_)) => {}
            (Probe::Image(image), _) if !prober.observer.watches_images(environment, image.writes) => {}
            (Probe::Image(_), _) => self.probe_image(prober, context, step),
            (Probe::Source(_), _) => {
                let operands = self.columns(&step.operands);
                prober.observer.follow(context, &self.active, &operands);
            }
            (Probe::Read, _) => self.mark_as_read(step, prober.observer),
            _ => {
                prober.lanes.clear();
                self.active.for_each(|lane| prober.lanes.push(lane as u32));
                let operands = self.columns(&step.operands);
                let word = prober.observer.note(context, &prober.lanes, &operands);
                step.results.iter().for_each(|result| self.registers.set_uniform(result.index, word));
            }
        }
    }

    /// Whether uniform operands show that the probe can be skipped, which is the most common case.
    fn can_skip_probe(&self, step: &ProbeStep) -> bool {
        let uniform = |index: usize| {
            let register = self.registers.get(step.operands[index]);
            (register.uniformity == LaneUniformity::Uniform).then_some(register.affine.base)
        };
        match step.probe {
            Probe::Use(_) | Probe::Read | Probe::Unportable(_) | Probe::NotFinite | Probe::Overflow(_) => {
                uniform(0) == Some(0)
            }
            Probe::Divisor => uniform(0).is_some_and(|divisor| divisor != 0),
            Probe::Subscript => uniform(0).zip(uniform(1)).is_some_and(|(index, length)| index < length),
            _ => false,
        }
    }

    fn mark_as_read(&mut self, step: &ProbeStep, observer: &dyn ProbeObserver) {
        let sources = self.column(step.operands[0]);
        let results = self.registers.overwrite(step.results[0]).of::<u64>();
        self.active
            .for_each(|lane| results[lane] = observer.mark_as_read(sources.get(lane as u32), step.site));
    }

    fn probe_image(&mut self, prober: &mut Prober, context: &ProbeContext, step: &ProbeStep) {
        let Some(service) = &step.service else { return };
        self.list_pixels(service, context.environment, &mut prober.pixels);
        let sources: &mut [u64] = match step.results.first() {
            Some(&result) => self.registers.overwrite(result).of::<u64>(),
            None => &mut [],
        };
        sources.fill(0);
        prober.observer.access_pixels(context, &prober.pixels, sources);
    }

    fn probe_access(
        &mut self,
        prober: &mut Prober,
        context: &ProbeContext,
        step: &ProbeStep,
        access: &AccessStep,
        touch: ProbedAccess,
    ) {
        let (Prober { observer, visits, .. }, environment) = (prober, context.environment);
        if observer.is_idle(access.bound, touch) && self.is_surely_aligned(environment, access, touch) {
            return;
        }
        let may_skip = !touch.writes && !context.sites.has_fine_order;
        let partial_lanes = self.gather_visits(environment, access, may_skip, visits);
        if !step.results.is_empty() && observer.has_unwritten(context, access.bound, visits, access.size) {
            self.gather_visits(environment, access, false, visits);
            self.load_shadows(*observer, context, step, access.bound, visits);
        }
        let operands = self.columns(&step.operands);
        let payload = match operands[..] {
            [] => Payload { values: &[], masks: &[], source: Column::ZERO, due: Column::ZERO },
            [source] => Payload { values: &[], masks: &[], source, due: source },
            [ref stored @ .., source, due] => {
                let (values, masks) = stored.split_at(stored.len() / 2);
                Payload { values, masks, source, due }
            }
        };
        let bases = (access.bound == Bound::Unknown).then(|| self.column(access.base));
        observer.access(context, access.bound, visits, bases, payload);
        for PartialLane { lane, part } in partial_lanes.into_iter().filter(|_| touch.writes) {
            let visit = LaneAccess {
                address: part.address.wrapping_add(part.inside.start as u64),
                lane: lane as u32,
            };
            observer.write_part(context, access.bound, visit, part.inside.len() as u64);
        }
    }

    fn is_surely_aligned(&self, environment: &Environment, access: &AccessStep, touch: ProbedAccess) -> bool {
        let (base, Bound::Object(object)) = (self.registers.get(access.base), access.bound) else {
            return false;
        };
        let Affine { base: address, steps: [across, down] } = base.affine;
        let offset = address
            .wrapping_add(access.displacement)
            .wrapping_sub(environment.bindings.objects[object].region.start());
        let bits = offset | access.scale | (across | down) as u64;
        touch.alignment == 1
            || base.uniformity != LaneUniformity::Varying && bits.is_multiple_of(touch.alignment.into())
    }

    fn load_shadows(
        &mut self,
        observer: &mut dyn ProbeObserver,
        context: &ProbeContext,
        step: &ProbeStep,
        bound: Bound,
        visits: &[LaneAccess],
    ) {
        for (results, index) in step.results.chunks_exact(2).zip(0..) {
            let size = results[0].ty.bytes();
            results.iter().for_each(|&result| self.registers.overwrite(result).of::<u64>().fill(0));
            for &LaneAccess { address, lane } in visits {
                let shadow = observer.shadow(
                    context,
                    bound,
                    LaneAccess { address: address + index * size, lane },
                    size,
                );
                for (&result, word) in results.iter().zip(shadow) {
                    let lanes = self.registers.overwrite(result);
                    with_word!(result.ty.bytes(), T => lanes.of::<T>()[lane as usize] = T::from_word(word));
                }
            }
        }
    }

    /// Lists the lanes that are in bounds, reports the others, and returns those that are partly in bounds. With
    /// `may_skip`, only the first and last of the lanes that share an address are listed.
    fn gather_visits(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        may_skip: bool,
        visits: &mut Vec<LaneAccess>,
    ) -> Vec<PartialLane> {
        visits.clear();
        let Some((address, _)) = self.regular_address(environment, access) else {
            self.visit_addresses(environment, access, |lane, address| {
                visits.extend(address.map(|address| LaneAccess { address, lane: lane as u32 }));
            });
            return std::mem::take(&mut self.partial_lanes);
        };
        let (active, width) = (&self.active, self.tile.width);
        let is_rectangle = active.count == active.rectangle_size();
        let [columns, rows] = [0, 1].map(|axis| {
            let is_shared = may_skip && is_rectangle && address.steps[axis] == 0;
            if is_shared { active.reach[axis].max(1) } else { 1 }
        });
        for row in (active.corner[1]..=active.corner[1] + active.reach[1]).step_by(rows) {
            let (start, first) = (address.at([active.corner[0], row]), row * width + active.corner[0]);
            let visit = |column: usize| LaneAccess {
                address: start.wrapping_add((address.steps[0] as u64).wrapping_mul(column as u64)),
                lane: (first + column) as u32,
            };
            let all = 0..active.reach[0] + 1;
            match is_rectangle {
                true if columns == 1 => visits.extend(all.map(visit)),
                true => visits.extend([visit(0), visit(columns)]),
                false => visits.extend(all.filter(|column| active.mask.contains(first + column)).map(visit)),
            }
        }
        Vec::new()
    }

    fn columns(&mut self, operands: &[TypedRegister]) -> SmallVec<[Column; 10]> {
        operands.iter().map(|&operand| self.column(operand)).collect()
    }

    fn column(&mut self, operand: TypedRegister) -> Column {
        let lane_mask = if self.registers.get(operand).uniformity == LaneUniformity::Uniform {
            0
        } else {
            MAX_LANES as u32 - 1
        };
        // SAFETY: a probe's operand is never borrowed from a buffer, so it has storage for all lanes unless it is
        // uniform. The probe's results have other registers.
        unsafe { Column::new(self.registers.view(operand).start, lane_mask, operand.ty.bytes() as u8) }
    }
}
