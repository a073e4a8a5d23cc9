//! The built-in functions that an expression may call. Only those whose results are exact are among them.

use weftcl_builtins::{Image, PixelFormat};
use weftcl_ir::debug::{NumberKind, NumberType, SourceType};
use weftcl_ir::{ImageShape, WorkItem};

use super::evaluate::{Numbers, truth};
use super::{Number, SourceValue, Storage, number_type_named};
use crate::Result;
use crate::view::ItemView;

/// For completion. There are also `as_TYPE` and `convert_TYPE`.
pub const FUNCTION_NAMES: &str = "get_work_dim get_global_id get_global_size get_global_offset get_local_id \
    get_local_size get_enqueued_local_size get_group_id get_num_groups get_global_linear_id get_local_linear_id \
    get_sub_group_id get_sub_group_local_id get_sub_group_size get_max_sub_group_size get_num_sub_groups \
    abs fabs sqrt floor ceil trunc rint min max fmin fmax isnan isinf isfinite any all vload_half \
    read_imagef read_imagei read_imageui get_image_width get_image_height get_image_depth";

impl ItemView<'_> {
    pub(super) fn call(&self, name: &str, operands: &[SourceValue]) -> Result<SourceValue> {
        let each = |value, apply: &dyn Fn(Number, bool) -> Number| {
            let numbers = self.numbers(value)?;
            Ok(SourceValue::of_numbers(&Numbers::from_iter(
                numbers.iter().map(|&it| apply(it, numbers.len() > 1)),
            )))
        };
        let on_floats =
            |value, apply: fn(f64) -> f64| each(value, &|it, _| Number::of_float(it.ty, apply(it.float())));
        let test = |value, test: fn(f64) -> bool| {
            each(value, &|it, is_vector| truth(test(it.float()), it.ty, is_vector))
        };
        let signs = |value| self.numbers(value).map(|numbers| numbers.into_iter().map(|it| it.integer() < 0));
        let extent = |image, axis: usize| {
            Ok(Number::of_integer(Number::INT, self.image(image)?.extent[axis] as i128).into())
        };
        match (name, operands) {
            ("get_image_width", [image]) => extent(image, 0),
            ("get_image_height", [image]) => extent(image, 1),
            ("get_image_depth", [image]) => extent(image, 2),
            ("abs", [x]) if !self.numbers(x)?[0].is_float() => each(x, &|it, _| {
                Number::of_integer(NumberType { kind: NumberKind::Unsigned, ..it.ty }, it.integer().abs())
            }),
            ("fabs" | "abs", [x]) => on_floats(x, f64::abs),
            ("sqrt", [x]) => on_floats(x, f64::sqrt),
            ("floor", [x]) => on_floats(x, f64::floor),
            ("ceil", [x]) => on_floats(x, f64::ceil),
            ("trunc", [x]) => on_floats(x, f64::trunc),
            ("rint", [x]) => on_floats(x, f64::round_ties_even),
            ("isnan", [x]) => test(x, f64::is_nan),
            ("isinf", [x]) => test(x, f64::is_infinite),
            ("isfinite", [x]) => test(x, f64::is_finite),
            ("any", [x]) => Ok(truth(signs(x)?.any(|it| it), Number::INT, false).into()),
            ("all", [x]) => Ok(truth(signs(x)?.all(|it| it), Number::INT, false).into()),
            ("min" | "fmin" | "max" | "fmax", [x, y]) => self.componentwise(x, y, false, &|a, b, _| {
                let is_beaten = a.test(if name.ends_with("min") { ">" } else { "<" }, b) == Some(true);
                Ok(if is_beaten || a.float().is_nan() { b } else { a })
            }),
            ("vload_half", [index, pointer]) => {
                let address =
                    self.scalar(pointer)?.bits.wrapping_add((self.integer(index)? as u64).wrapping_mul(2));
                Ok(self
                    .scalar(&SourceValue::at(SourceType::Number(Number::HALF), address))?
                    .to(Number::FLOAT)
                    .into())
            }
            ("read_imagef", [image, place]) => self.pixel(image, place, Number::FLOAT),
            ("read_imagei", [image, place]) => self.pixel(image, place, Number::INT),
            ("read_imageui", [image, place]) => self.pixel(image, place, Number::UINT),
            (_, [_, _, _]) if name.starts_with("read_image") => {
                Err("here an image is read without a sampler".into())
            }
            (_, [] | [_]) if name.starts_with("get_") => {
                let dimension = operands.first().map(|it| self.integer(it)).transpose()?;
                self.work_item_function(&name["get_".len()..], dimension)
                    .map(Into::into)
                    .ok_or_else(|| unknown(name, operands))
            }
            _ => match (name.split_once('_').map(|(verb, ty)| (verb, number_type_named(ty))), operands) {
                (Some(("convert", Some((ty, count)))), [x])
                    if self.numbers(x)?.len() == usize::from(count) =>
                {
                    each(x, &|it, _| it.to(ty))
                }
                (Some(("as", Some((ty, count)))), [x]) => self.reinterpret(x, ty, count),
                _ => Err(unknown(name, operands)),
            },
        }
    }

    fn reinterpret(&self, value: &SourceValue, ty: NumberType, count: u8) -> Result<SourceValue> {
        let ty = if count == 1 { SourceType::Number(ty) } else { SourceType::Vector(ty, count) };
        let size = self.info.size_of(&ty);
        let mut result = SourceValue { ty, ..SourceValue::of_numbers(&self.numbers(value)?) };
        if let Storage::Bytes(bytes) = &mut result.storage {
            bytes.resize(size as usize, 0);
        }
        if size == self.info.size_of(&value.ty) {
            Ok(result)
        } else {
            Err(self.mismatch(value, &format!("{size} bytes large")))
        }
    }

    fn work_item_function(&self, name: &str, dimension: Option<i64>) -> Option<Number> {
        let (range, position, width) = (self.range, self.position, self.sub_group_size);
        let local_id = |d: usize| position[d] % range.local[d];
        let local_size = |d: usize| range.local[d].min(range.global[d] - (position[d] - local_id(d)));
        let index = || (0..3).rfold(0, |index, d| index * local_size(d) + local_id(d));
        let items = || (0..3).map(local_size).product::<usize>();
        let (ty, answer) = match (name, dimension.map(|d| d as usize)) {
            ("global_id" | "global_offset" | "local_id" | "group_id", Some(3..)) => (Number::ULONG, 0),
            ("global_size" | "local_size" | "enqueued_local_size" | "num_groups", Some(3..)) => {
                (Number::ULONG, 1)
            }
            ("global_id", Some(d)) => (Number::ULONG, position[d].wrapping_add(range.offset[d])),
            ("global_size", Some(d)) => (Number::ULONG, range.global[d]),
            ("global_offset", Some(d)) => (Number::ULONG, range.offset[d]),
            ("local_id", Some(d)) => (Number::ULONG, local_id(d)),
            ("local_size", Some(d)) => (Number::ULONG, local_size(d)),
            ("enqueued_local_size", Some(d)) => (Number::ULONG, range.local[d]),
            ("group_id", Some(d)) => (Number::ULONG, position[d] / range.local[d]),
            ("num_groups", Some(d)) => (Number::ULONG, range.answer(WorkItem::GroupCount(d as u8))?),
            ("global_linear_id", None) => {
                (Number::ULONG, (0..3).rfold(0, |id, d| id * range.global[d] + position[d]))
            }
            ("local_linear_id", None) => (Number::ULONG, index()),
            ("work_dim", None) => (Number::UINT, range.dimensions as usize),
            ("sub_group_id", None) => (Number::UINT, index() / width),
            ("sub_group_local_id", None) => (Number::UINT, index() % width),
            ("sub_group_size", None) => (Number::UINT, width.min(items() - index() / width * width)),
            ("max_sub_group_size", None) => (Number::UINT, width),
            ("num_sub_groups", None) => (Number::UINT, items().div_ceil(width)),
            _ => return None,
        };
        Some(Number { ty, bits: answer as u64 })
    }

    pub(super) fn image(&self, value: &SourceValue) -> Result<&Image> {
        let index = Some(self.scalar(value)?.bits).filter(|_| value.ty == SourceType::Image);
        match index.and_then(|index| self.live().ok()?.environment.launch.arguments.get(index as usize)) {
            Some(weftcl_exec::Argument::Image(image)) => Ok(image),
            _ => Err(self.mismatch(value, "an image")),
        }
    }

    fn pixel(&self, image: &SourceValue, place: &SourceValue, ty: NumberType) -> Result<SourceValue> {
        let (image, place) = (self.image(image)?, self.numbers(place)?);
        let format = PixelFormat::new(image.channel_order, image.channel_type)
            .ok_or("the image's format is unknown")?;
        if format.holds_integers() == (ty == Number::FLOAT) {
            return Err(format!(
                "the image holds {}",
                if format.holds_integers() { "integers" } else { "floats" }
            ));
        }
        let axes: &[usize] = match image.shape {
            ImageShape::Line | ImageShape::Buffer => &[0],
            ImageShape::LineArray => &[0, 2],
            ImageShape::Plane => &[0, 1],
            ImageShape::PlaneArray | ImageShape::Volume => &[0, 1, 2],
        };
        if place.len() < axes.len() || place[0].is_float() {
            return Err(format!("a pixel of this image has {} integer coordinates", axes.len()));
        }
        let mut address = image.pixels.start();
        for (&axis, coordinate) in axes.iter().zip(place) {
            if !(0..image.extent[axis] as i128).contains(&coordinate.integer()) {
                return Err(format!(
                    "{coordinate} is outside the image, which has {} pixels that way",
                    image.extent[axis]
                ));
            }
            address += coordinate.bits * [format.bytes, image.row_pitch, image.slice_pitch][axis] as u64;
        }
        let color = format.unpack(&self.read(address, format.bytes as u64)?);
        Ok(SourceValue::of_numbers(&color.map(|bits| Number { ty, bits: bits.into() })))
    }
}

fn unknown(name: &str, operands: &[SourceValue]) -> String {
    format!("the debugger has no function {name} that takes {} such operands", operands.len())
}
