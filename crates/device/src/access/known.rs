//! Bounds a kernel's values, and from them its accesses, using a launch's ids and arguments.

use std::ops::Range;

use weftcl_builtins::Image;
use weftcl_exec::{Argument, Invocation};
use weftcl_ir::analysis::{Address, AxisBounds, Interval, MemorySite, ValueRanges};
use weftcl_ir::{Definition, ImageQuery, InstData, Op, ParameterKind, Service, Type, Value, WorkItem};
use weftcl_plan::Plan;
use weftcl_scheduler::AccessWindow;

/// A box of global ids, without the launch's offset.
pub type IdBox = [Range<usize>; 3];

/// What is known in one box of a launch's index space.
pub struct LaunchBounds<'a> {
    pub launch: &'a Invocation<'a>,
    pub plan: &'a Plan,
    pub ids: &'a IdBox,
}

impl LaunchBounds<'_> {
    pub fn bounds(&self, value: Value) -> Option<Interval> {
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
                let is_size = matches!(query, ImageQuery::Extent(_));
                exactly(self.image(inst.args[0]).filter(|_| is_size)?.answer(query).into())
            }
            Op::Load { volatile: false } => exactly(self.field(inst.args[0], ty)?),
            _ => None,
        }
    }

    fn ids_of(&self, mut query: WorkItem) -> Option<Interval> {
        let range = self.launch.range;
        let Some(d) = query.dimension_mut().map(|d| usize::from(*d)) else {
            return Interval::exactly(range.dimensions);
        };
        let (ids, full) = (&self.ids[d], range.local[d]);
        let last_group = (range.global[d] - 1) % full + 1;
        let bounds = AxisBounds {
            global_size: Interval::exactly(range.global[d]),
            offset: Interval::exactly(range.offset[d]),
            enqueued_local_size: Interval::exactly(full)?,
            local_size: Interval(last_group as i64, full as i64),
            ids: Interval::exactly(ids.end - 1).map(|last| Interval(ids.start as i64, last.1)),
        };
        bounds.range_of(query)
    }

    /// If a value is a parameter, returns the index of its word in the plan, and its argument.
    fn argument(&self, value: Value) -> Option<(usize, &Argument)> {
        let function = &self.plan.entry().function;
        let is_parameter = function.values[value].definition == Definition::Parameter(function.entry());
        let index = is_parameter.then(|| function.params().iter().position(|&param| param == value))??;
        Some((index, &self.launch.arguments[self.plan.words[index].parameter]))
    }

    fn image(&self, value: Value) -> Option<&Image> {
        if let Argument::Image(image) = self.argument(value)?.1 { Some(image) } else { None }
    }

    /// Reads the value at an address in a struct that was passed by value.
    fn field(&self, address: Value, ty: Type) -> Option<u64> {
        let place = Address::of(&self.plan.entry().function, address);
        let (index, Argument::Bytes(bytes)) = self.argument(place.base)? else { return None };
        let is_struct = matches!(self.plan.words[index].kind, ParameterKind::Struct { .. });
        let from = bytes.get(place.displacement as usize..).filter(|_| is_struct && place.index.is_none())?;
        Some(from.get(..ty.bytes() as usize)?.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    /// Returns the bytes that a site may touch, as offsets from the kernel's pointer to `object`.
    pub fn bytes_of(&self, site: &MemorySite, object: usize, ranges: &ValueRanges) -> Option<Range<i64>> {
        let near = |offset: i64| offset.clamp(-AccessWindow::FAR, AccessWindow::FAR);
        let Some(pixel) = &site.pixel else {
            let (root, offsets) = ranges.offset_at(site.target, site.block);
            let is_variable = |inst: &InstData| matches!(inst.op, Op::GlobalAddress(_));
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
        let rows = along(pixel.row, 1, image.row_pitch);
        let slices = pixel.slice.map_or([0; 2], |slice| along(slice, 2, image.slice_pitch));
        Some(slices[0] + rows[0]..slices[1] + rows[1] + image.row_pitch as i64)
    }
}
