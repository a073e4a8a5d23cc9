//! Math, integer and relational functions, conversions, and vector loads and stores.

use spirv::Op::{self, *};
use spirv::{Decoration, OpenclStd100Op as Std};
use weftcl_spirv::standard_by_name;

use super::BuiltinCall;
use crate::llvm::{LlvmKind, Type};
use crate::translate::value::ids_of;
use crate::translate::{Translated, Writer};

/// The number that SPIR-V gives the rounding mode at the end of a name.
fn rounding(name: &str) -> Option<u32> {
    ["_rte", "_rtz", "_rtp", "_rtn"].into_iter().zip(0..).find(|it| name.ends_with(it.0)).map(|it| it.1)
}

impl Writer<'_> {
    pub(super) fn standard_function(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let (first, ty) = (call.arguments.first()?, call.result);
        let op = match (call.name, first.ty.is_float()) {
            ("dot", _) => {
                return Some(self.emit(
                    if first.ty.lanes.is_some() { Dot } else { FMul },
                    ty,
                    &ids_of(call.arguments),
                ));
            }
            ("max", true) => Std::fmax_common,
            ("min", true) => Std::fmin_common,
            ("clamp", true) => Std::fclamp,
            (name, _) => {
                let sign = if call.is_signed(0) { 's' } else { 'u' };
                standard_by_name(name).or_else(|| standard_by_name(&format!("{sign}_{name}")))?
            }
        };
        let operand = |&argument: &Translated| match argument.ty.kind {
            LlvmKind::Pointer(_) if matches!(op, Std::frexp | Std::lgamma_r | Std::remquo) => {
                self.place_at(argument, ty.of(Type::INT)).id
            }
            LlvmKind::Pointer(_) => self.place_at(argument, ty).id,
            _ => self.spread(argument, ty).id,
        };
        Some(self.standard(op, ty, &Vec::from_iter(call.arguments.iter().map(operand))))
    }

    /// Bit fields and integer dot products.
    pub(super) fn bit_function(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let mut operands = ids_of(call.arguments);
        let op = match call.name {
            "bitfield_insert" => BitFieldInsert,
            "bitfield_extract_signed" => BitFieldSExtract,
            "bitfield_extract_unsigned" => BitFieldUExtract,
            "bit_reverse" => BitReverse,
            name => {
                let packed = name
                    .split_once("packed_")
                    .map(|(_, signs)| [0, 1].map(|at| signs.as_bytes()[at] == b's'));
                let signs = packed.unwrap_or([0, 1].map(|index| call.is_signed(index)));
                if signs == [false, true] {
                    operands.swap(0, 1);
                }
                operands.extend(packed.map(|_| spirv::PackedVectorFormat::PackedVectorFormat4x8Bit as u32));
                let ops = if name.contains("acc_sat") {
                    [UDotAccSat, SUDotAccSat, SDotAccSat]
                } else {
                    [UDot, SUDot, SDot]
                };
                ops[signs.into_iter().map(usize::from).sum::<usize>()]
            }
        };
        Some(self.emit(op, call.result, &operands))
    }

    pub(super) fn relation(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let &first = call.arguments.first()?;
        let answer = match call.name {
            "any" | "all" => {
                let signs = self.test(SLessThan, &[first, self.zero(first.ty)]);
                let op = if call.name == "any" { Any } else { All };
                if first.ty.lanes.is_some() { self.emit(op, Type::BOOL, &[signs.id]) } else { signs }
            }
            name => self.test(float_test(name)?, call.arguments),
        };
        Some(self.flag(answer, call.result, if call.result.lanes.is_some() { u64::MAX } else { 1 }))
    }

    pub(super) fn conversion(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let (&[x], to) = (call.arguments, call.result) else { return None };
        let (from_signed, to_signed) = (call.is_signed(0), !call.name.starts_with("convert_u"));
        let by_sign = |signed, if_signed, otherwise| if signed { if_signed } else { otherwise };
        let op = match (x.ty.is_float(), to.is_float()) {
            (true, true) if x.ty == to => return Some(x),
            (true, true) => FConvert,
            (true, false) => by_sign(to_signed, ConvertFToS, ConvertFToU),
            (false, true) => by_sign(from_signed, ConvertSToF, ConvertUToF),
            _ if !call.name.contains("_sat") => return Some(self.resize(x, to, from_signed)),
            _ if from_signed != to_signed => by_sign(from_signed, SatConvertSToU, SatConvertUToS),
            _ if x.ty == to => return Some(x),
            _ => by_sign(from_signed, SConvert, UConvert),
        };
        let result = self.emit(op, to, &[x.id]);
        if call.name.contains("_sat") && (from_signed == to_signed || x.ty.is_float()) {
            self.decorate(result.id, Decoration::SaturatedConversion, &[]);
        }
        if let Some(mode) = rounding(call.name).filter(|_| x.ty.is_float() || to.is_float()) {
            self.decorate(result.id, Decoration::FPRoundingMode, &[mode]);
        }
        Some(result)
    }

    pub(super) fn vector_data(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let (data, offset, pointer) = match *call.arguments {
            [offset, pointer] => (None, offset, pointer),
            [data, offset, pointer] => (Some(data), offset, pointer),
            _ => return None,
        };
        let (ty, mode) = (data.map_or(call.result, |data| data.ty), rounding(call.name));
        let stored =
            if call.name.contains("_half") { Type::scalar(LlvmKind::Float(16)) } else { ty.element() };
        // SPIR-V's names have an `n` for the length, and an `_r` for the mode. A single half is always aligned.
        let stem = call.name.split("_rt").next()?.trim_end_matches(|it: char| it.is_ascii_digit());
        let stem = if ty.lanes.is_some() { format!("{stem}n") } else { stem.replace("a_half", "_half") };
        let op = standard_by_name(&if mode.is_some() { stem + "_r" } else { stem })?;
        let place = [offset.id, self.place_at(pointer, stored).id];
        let last = if data.is_some() { mode } else { ty.lanes };
        Some(self.standard(
            op,
            call.result,
            &Vec::from_iter(data.map(|it| it.id).into_iter().chain(place).chain(last)),
        ))
    }
}

fn float_test(name: &str) -> Option<Op> {
    Some(match name {
        "isequal" => FOrdEqual,
        "isnotequal" => FUnordNotEqual,
        "isgreater" => FOrdGreaterThan,
        "isgreaterequal" => FOrdGreaterThanEqual,
        "isless" => FOrdLessThan,
        "islessequal" => FOrdLessThanEqual,
        "islessgreater" => FOrdNotEqual,
        "isordered" => Ordered,
        "isunordered" => Unordered,
        "isfinite" => IsFinite,
        "isinf" => IsInf,
        "isnan" => IsNan,
        "isnormal" => IsNormal,
        "signbit" => SignBitSet,
        _ => return None,
    })
}
