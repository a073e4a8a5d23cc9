//! Emits IR that reads and writes an image of a known format with arithmetic and plain accesses, for native code.
//!
//! It takes the same steps as `sampling` and `format`, so the results are bit-identical.

use weftcl_ir::Arith::*;
use weftcl_ir::Type::{F32, I16, I32, I64};
use weftcl_ir::{Builder, ImageQuery, ImageShape, Math, Op, Rounding, Service, Type, Value, Values};

use super::dimensions;
use super::format::{Encoding, PixelFormat, ROUNDER};
use super::sampling::{Addressing, FAR, Mode, WEIGHT_PIVOT};
use crate::Sampler;

/// An image that is a parameter of the kernel, and is smaller than 2 GiB.
pub struct InlineImage {
    format: PixelFormat,
    shape: ImageShape,
    /// The type that each channel is stored as.
    channel: Type,
    parameter: u32,
}

/// The pixels on both sides of a coordinate, and the second one's filter weight.
struct InlineTaps {
    indices: [Value; 2],
    share: Option<Value>,
}

impl InlineImage {
    /// Returns `None` for a format whose channels are packed or not linear.
    pub fn new(parameter: u32, shape: ImageShape, order: u32, channel_type: u32) -> Option<InlineImage> {
        let format =
            PixelFormat::new(order, channel_type).filter(|format| format.encoding != Encoding::Srgb)?;
        let bits = u64::from(format.fields[0].1);
        let integer =
            Type::integer(bits / 8).filter(|_| bits as usize * format.channels == format.bytes * 8)?;
        let channel = if format.encoding == Encoding::Float { F32 } else { integer };
        Some(InlineImage { format, shape, channel, parameter })
    }

    fn query(&self, b: &mut Builder, query: ImageQuery) -> Value {
        let image = b.function.params()[self.parameter as usize];
        b.emit_one(Op::Service(Service::ImageQuery(query)), &[image], I32)
    }

    /// The axes along which the image has more than one pixel.
    fn axes(&self) -> impl Iterator<Item = usize> + use<> {
        let (filtered, is_array) = dimensions(self.shape);
        (0..filtered).chain(is_array.then_some(2))
    }

    fn clamp(&self, b: &mut Builder, axis: usize, index: Value) -> Value {
        let size = self.query(b, ImageQuery::Extent(axis as u8));
        let last = b.with_constant(Sub, size, 1);
        let lowered = b.arith(SMin, &[index, last]);
        b.with_constant(SMax, lowered, 0)
    }

    fn is_inside(&self, b: &mut Builder, place: [Value; 3]) -> Value {
        self.axes().fold(b.constant(Type::Bool, 1), |all, axis| {
            let size = self.query(b, ImageQuery::Extent(axis as u8));
            let is_inside = b.arith(ULt, &[place[axis], size]);
            b.arith(And, &[all, is_inside])
        })
    }

    fn address(&self, b: &mut Builder, place: [Value; 3]) -> Value {
        let start = b.emit_one(Op::Pixels(self.parameter), &[], I64);
        let offsets: Vec<Value> = self
            .axes()
            .map(|axis| {
                let index = b.resize(place[axis], I64, true);
                let Some(&query) = [ImageQuery::SlicePitch, ImageQuery::RowPitch].get(2 - axis) else {
                    return b.with_constant(Mul, index, self.format.bytes as u64);
                };
                let pitch = self.query(b, query);
                let pitch = b.resize(pitch, I64, true);
                b.arith(Mul, &[index, pitch])
            })
            .collect();
        offsets.into_iter().rev().fold(start, |address, offset| b.arith(Offset, &[address, offset]))
    }

    /// Emits a read, and returns the colour's components as `ty`. `out_of_bounds` emits the fallback for a coordinate
    /// outside the image when the sampler has no addressing mode.
    pub fn read(
        &self,
        b: &mut Builder,
        sampler: Sampler,
        place: [Value; 3],
        ty: Type,
        out_of_bounds: impl Fn(&mut Builder) -> Values,
    ) -> Values {
        let (mode, (axes, is_array)) = (Mode::from(sampler), dimensions(self.shape));
        let taps: Vec<InlineTaps> = (0..axes).map(|axis| self.taps(b, mode, axis, place[axis])).collect();
        let mut nearest = [b.constant(I32, 0); 3];
        taps.iter().zip(&mut nearest).for_each(|(taps, index)| *index = taps.indices[0]);
        if is_array {
            let whole = if b.type_of(place[2]) == F32 { b.arith(RoundToEven, &[place[2]]) } else { place[2] };
            let layer = to_index(b, whole);
            nearest[2] = self.clamp(b, 2, layer);
        }
        let is_outside_a_fault = mode.addressing == Addressing::None;
        let is_fine = if is_outside_a_fault { self.is_inside(b, nearest) } else { b.constant(Type::Bool, 1) };
        b.either(is_fine, |b, is_fine| {
            if !is_fine {
                return out_of_bounds(b);
            }
            let stored = match mode.is_linear && taps[0].share.is_some() && !self.format.holds_integers() {
                true => self.filtered(b, mode, nearest, &taps),
                false => self.decoded(b, mode, nearest),
            };
            self.color(b, stored).map(|component| b.reinterpret(component, ty))[..].into()
        })
    }

    fn taps(&self, b: &mut Builder, mode: Mode, axis: usize, given: Value) -> InlineTaps {
        let size = self.query(b, ImageQuery::Extent(axis as u8));
        let (mut first, mut share) = (given, None);
        if b.type_of(given) == F32 {
            let mut place = match mode.addressing {
                Addressing::Repeat => fraction(b, given).1,
                Addressing::Mirror => {
                    let half = with_float(b, FMul, given, 0.5);
                    let periods = b.arith(RoundToEven, &[half]);
                    let whole = with_float(b, FMul, periods, 2.0);
                    let rest = b.arith(FSub, &[given, whole]);
                    b.arith(FAbs, &[rest])
                }
                _ => given,
            };
            if mode.is_normalized {
                let scale = b.convert(SToFloat, size, F32);
                place = b.arith(FMul, &[place, scale]);
            }
            let place = if mode.is_linear { with_float(b, FSub, place, 0.5) } else { place };
            let (whole, rest) = fraction(b, place);
            let rest = match mode.has_coarse_weights {
                true => {
                    let pivot = b.float(F32, WEIGHT_PIVOT.into());
                    let raised = b.arith(FAdd, &[rest, pivot]);
                    b.arith(FSub, &[raised, pivot])
                }
                false => rest,
            };
            (first, share) = (to_index(b, whole), Some(rest));
        }
        let indices = [first, b.with_constant(Add, first, 1)].map(|index| match mode.addressing {
            Addressing::None | Addressing::Border => index,
            Addressing::ClampToEdge | Addressing::Mirror => self.clamp(b, axis, index),
            Addressing::Repeat => {
                let (is_before, is_inside) = (b.with_constant(SLt, index, 0), b.arith(SLt, &[index, size]));
                let (last, zero) = (b.with_constant(Sub, size, 1), b.constant(I32, 0));
                let wrapped = b.select(is_inside, index, zero);
                b.select(is_before, last, wrapped)
            }
        });
        InlineTaps { indices, share }
    }

    /// The stored channels, not yet divided by their unit. The border is all zeros.
    fn decoded(&self, b: &mut Builder, mode: Mode, mut place: [Value; 3]) -> Values {
        let is_inside = (mode.addressing == Addressing::Border).then(|| self.is_inside(b, place));
        self.axes()
            .filter(|_| is_inside.is_some())
            .for_each(|axis| place[axis] = self.clamp(b, axis, place[axis]));
        let address = self.address(b, place);
        let raw = b.emit(Op::Load { volatile: false }, &[address], &vec![self.channel; self.format.channels]);
        let decode = |raw: Value| {
            let zero = b.constant(self.channel, 0);
            let raw = is_inside.map_or(raw, |is_inside| b.select(is_inside, raw, zero));
            let encoding = self.format.encoding;
            let number = match encoding {
                Encoding::Float => return raw,
                Encoding::Half => return b.emit_one(Op::Math(Math::FromHalf), &[raw], F32),
                _ => b.resize(raw, I32, matches!(encoding, Encoding::Signed | Encoding::Snorm)),
            };
            let lowest = u64::from(self.format.mask(0) / 2).wrapping_neg();
            let number =
                if encoding == Encoding::Snorm { b.with_constant(SMax, number, lowest) } else { number };
            if self.format.holds_integers() { number } else { b.convert(SToFloat, number, F32) }
        };
        raw.into_iter().map(decode).collect()
    }

    fn filtered(&self, b: &mut Builder, mode: Mode, mut place: [Value; 3], taps: &[InlineTaps]) -> Values {
        let mut sums = Values::from_elem(b.float(F32, 0.0), self.format.channels);
        for corner in 0..1usize << taps.len() {
            let mut weight = b.float(F32, 1.0);
            for (axis, InlineTaps { indices, share }) in taps.iter().enumerate() {
                let side = corner >> axis & 1;
                let start = b.float(F32, [1.0, 0.0][side]);
                let difference = b.arith(FSub, &[start, share.unwrap_or(start)]);
                let share = b.arith(FAbs, &[difference]);
                (place[axis], weight) = (indices[side], b.arith(FMul, &[weight, share]));
            }
            for (sum, channel) in sums.iter_mut().zip(self.decoded(b, mode, place)) {
                let part = b.arith(FMul, &[weight, channel]);
                *sum = b.arith(FAdd, &[*sum, part]);
            }
        }
        sums
    }

    fn color(&self, b: &mut Builder, mut stored: Values) -> [Value; 4] {
        if let Some(unit) = self.format.unit(0) {
            stored.iter_mut().for_each(|channel| *channel = with_float(b, FDiv, *channel, unit));
        }
        let opaque = if self.format.holds_integers() { b.constant(I32, 1) } else { b.float(F32, 1.0) };
        let zero = b.constant(b.type_of(opaque), 0);
        let absent = [zero, zero, zero, opaque];
        [0, 1, 2, 3].map(|at| stored.get(usize::from(self.format.sources[at])).copied().unwrap_or(absent[at]))
    }

    /// Emits a write. `out_of_bounds` emits the fallback for a coordinate outside the image.
    pub fn write(
        &self,
        b: &mut Builder,
        place: [Value; 3],
        color: &[Value],
        out_of_bounds: impl Fn(&mut Builder) -> Values,
    ) {
        let is_inside = self.is_inside(b, place);
        b.either(is_inside, |b, is_inside| {
            if !is_inside {
                return out_of_bounds(b);
            }
            let mut args = vec![self.address(b, place)];
            for channel in 0..self.format.channels {
                let component = self.format.sources.iter().position(|&source| usize::from(source) == channel);
                args.push(self.encoded(b, color[component.unwrap_or(0)]));
            }
            b.emit(Op::Store { volatile: false }, &args, &[])
        });
    }

    fn encoded(&self, b: &mut Builder, component: Value) -> Value {
        let value = b.reinterpret(component, if self.format.holds_integers() { I32 } else { F32 });
        let mask = u64::from(self.format.mask(0));
        let code = match self.format.encoding {
            Encoding::Float => return value,
            Encoding::Half => b.emit_one(Op::Math(Math::ToHalf(Rounding::NearestEven)), &[value], I16),
            Encoding::Unsigned => b.with_constant(UMin, value, mask),
            Encoding::Signed => {
                let lowered = b.with_constant(SMin, value, mask / 2);
                b.with_constant(SMax, lowered, !(mask / 2))
            }
            Encoding::Snorm => quantize(b, value, -1.0, mask / 2),
            Encoding::Unorm | Encoding::Srgb => quantize(b, value, 0.0, mask),
        };
        b.resize(code, self.channel, false)
    }
}

fn with_float(b: &mut Builder, op: weftcl_ir::Arith, value: Value, constant: f32) -> Value {
    b.with_constant(op, value, constant.to_bits().into())
}

/// Splits a number into its floor and its fraction.
fn fraction(b: &mut Builder, number: Value) -> (Value, Value) {
    let whole = b.arith(Floor, &[number]);
    (whole, b.arith(FSub, &[number, whole]))
}

/// Clamps a value. A NaN gives the lower end.
fn between(b: &mut Builder, value: Value, ends: [f32; 2]) -> Value {
    let [low, high] = ends.map(|end| b.float(F32, end.into()));
    let is_above = b.arith(FLt, &[low, value]);
    let raised = b.select(is_above, value, low);
    let is_below = b.arith(FLt, &[raised, high]);
    b.select(is_below, raised, high)
}

fn to_index(b: &mut Builder, whole: Value) -> Value {
    if b.type_of(whole) == I32 {
        return whole;
    }
    let near = between(b, whole, [-FAR, FAR]);
    b.convert(FloatToS, near, I32)
}

fn quantize(b: &mut Builder, value: Value, lowest: f32, unit: u64) -> Value {
    let (is_number, zero) = (b.arith(FEq, &[value, value]), b.float(F32, 0.0));
    let number = b.select(is_number, value, zero);
    let inside = between(b, number, [lowest, 1.0]);
    let scaled = with_float(b, FMul, inside, unit as f32);
    let rounded = with_float(b, FAdd, scaled, ROUNDER);
    let bits = b.reinterpret(rounded, I32);
    b.with_constant(Sub, bits, ROUNDER.to_bits().into())
}
