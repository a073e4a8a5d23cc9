//! Says where a replay's results differ from a capture's, in elements and ULP.

use std::borrow::Cow;
use std::sync::Arc;

use weftcl_capture::{Capture, CapturedImage, CapturedValue};
use weftcl_debugger::{Number, number_type_named};
use weftcl_exec::printable;
use weftcl_frontend::Binary;
use weftcl_ir::analysis::Origins;
use weftcl_ir::debug::{NumberKind, NumberType};
use weftcl_ir::{Op, Type};
use weftcl_plan::{Optimizer, Plan, PlanKind, PlanOptions};

const SHOWN_ELEMENTS: usize = 5;
const BYTE: NumberType = NumberType { kind: NumberKind::Unsigned, bytes: 1 };

/// Each memory comes with the bytes that it should have and those that it has. The text is empty if all agree.
pub fn differences(capture: &Capture, results: &[(Cow<'_, [u8]>, Vec<u8>)]) -> String {
    let (mut text, plan) = (String::new(), std::cell::LazyCell::new(|| plan_of(capture)));
    for (index, (expected, found)) in
        results.iter().enumerate().filter(|(_, (expected, found))| **expected != **found)
    {
        let before = text.len();
        for (number, argument) in capture.arguments.iter().enumerate() {
            let (bytes, ty, image) = match argument.value {
                CapturedValue::Pointer { memory, start, size, offset } if memory == index => {
                    let named =
                        number_type_named(argument.type_name.trim_end_matches(['*', ' '])).map(|it| it.0);
                    let ty = named.or_else(|| stored_type(plan.as_ref()?, number));
                    (start + offset..start + size, ty.unwrap_or(BYTE), None)
                }
                CapturedValue::Image(image) if image.memory == index => {
                    (image.start..image.start + image.span().unwrap_or(0), channel_type(&image), Some(image))
                }
                _ => continue,
            };
            let name = format!("argument {number} {}", printable(&argument.name));
            text += &report(name.trim_end(), ty, image, &expected[bytes.clone()], &found[bytes]);
        }
        if text.len() == before {
            text += &report(&format!("memory {index}"), BYTE, None, expected, found);
        }
    }
    text
}

fn plan_of(capture: &Capture) -> Option<Plan> {
    let module = Arc::new(Binary::decode(&capture.binary).ok()?.link().ok()?.into_inner());
    let options = PlanOptions { optimize: true, checks: Default::default(), disabled_passes: &[] };
    Plan::new(
        &Optimizer::new(module.clone(), options),
        module.kernels.iter().find(|it| it.name == capture.kernel)?,
        PlanKind::Any,
    )
    .ok()
}

/// What the kernel stores through an argument, for one whose type has a name of the program's own.
fn stored_type(plan: &Plan, argument: usize) -> Option<NumberType> {
    let mut types = Vec::new();
    for routine in &plan.routines {
        let (function, origins) = (&routine.function, Origins::new(&routine.function, &routine.schedule.cfg));
        let is_own = |address| {
            plan.bound_of(origins.of(address), routine)
                .object()
                .and_then(|it| plan.words.get(it))
                .is_some_and(|it| it.parameter == argument)
        };
        let stores = function
            .all_insts()
            .filter(|inst| matches!(inst.op, Op::Store { .. } | Op::Atomic(_)) && is_own(inst.args[0]));
        types.extend(stores.filter_map(|inst| Some(function.type_of(*inst.args.get(1)?))));
    }
    // Floats sort last, so they win over the integers that copy them.
    let ty = types.into_iter().max()?;
    let kind = if matches!(ty, Type::F32 | Type::F64) { NumberKind::Float } else { NumberKind::Signed };
    Some(NumberType { kind, bytes: ty.bytes() as u8 })
}

fn channel_type(image: &CapturedImage) -> NumberType {
    use NumberKind::{Float, Signed, Unsigned};
    use cl3::memory::*;
    let (kind, bytes) = match image.channel_type {
        CL_FLOAT => (Float, 4),
        CL_HALF_FLOAT => (Float, 2),
        CL_SNORM_INT8 | CL_SIGNED_INT8 => (Signed, 1),
        CL_SNORM_INT16 | CL_SIGNED_INT16 => (Signed, 2),
        CL_SIGNED_INT32 => (Signed, 4),
        CL_UNORM_INT16 | CL_UNSIGNED_INT16 => (Unsigned, 2),
        CL_UNSIGNED_INT32 => (Unsigned, 4),
        _ => return BYTE,
    };
    NumberType { kind, bytes }
}

/// How many steps lie between two numbers of one type. Nothing compares with a NaN but another.
fn distance(a: Number, b: Number) -> Option<u128> {
    let sign = 1 << (8 * a.ty.bytes - 1);
    let rank = |it: Number| match (it.is_float(), it.bits & sign) {
        (false, _) => it.integer(),
        (true, 0) => it.bits.into(),
        (true, _) => -i128::from(it.bits ^ sign),
    };
    match (a.float().is_nan(), b.float().is_nan()) {
        (false, false) => Some(rank(a).abs_diff(rank(b))),
        (one, other) => (one && other).then_some(0),
    }
}

fn report(name: &str, ty: NumberType, image: Option<CapturedImage>, expected: &[u8], found: &[u8]) -> String {
    let size = usize::from(ty.bytes);
    let pairs = || {
        let all = expected
            .chunks(size)
            .zip(found.chunks(size))
            .enumerate()
            .filter(|(_, (expected, found))| expected != found);
        all.map(|(index, (expected, found))| {
            (index, Number::from_bytes(ty, expected), Number::from_bytes(ty, found))
        })
    };
    // What no distance describes is the worst.
    let Some(worst) = pairs().min_by_key(|&(_, a, b)| std::cmp::Reverse(distance(a, b).unwrap_or(u128::MAX)))
    else {
        return String::new();
    };
    let amount = |a, b| match distance(a, b) {
        Some(steps) if ty.kind == NumberKind::Float => format!("{steps} ULP"),
        Some(steps) => steps.to_string(),
        None => "a NaN".into(),
    };
    let place = |index: usize| match image.zip(image.and_then(|it| it.format())) {
        Some((CapturedImage { extent, row_pitch, slice_pitch, .. }, format)) => {
            let split = |offset: usize, count, pitch: usize| {
                if count > 1 { (offset / pitch, offset % pitch) } else { (0, offset) }
            };
            let (z, rest) = split(index * size, extent[2], slice_pitch);
            let (y, rest) = split(rest, extent[1], row_pitch);
            format!(
                "pixel {:?} channel {}",
                &[rest / format.bytes, y, z][..if extent[2] > 1 { 3 } else { 2 }],
                rest % format.bytes / size
            )
        }
        None => format!("element {index}"),
    };
    let (count, all) = (pairs().count(), expected.len().div_ceil(size));
    let mut text =
        format!("{name}: {count} of {all} elements differ, by up to {}\n", amount(worst.1, worst.2));
    let mut shown = Vec::from_iter(pairs().take(SHOWN_ELEMENTS));
    shown.extend(Some(worst).filter(|worst| !shown.contains(worst)));
    for (index, expected, found) in shown {
        text += &format!("  {} is {found}, and was {expected} ({})\n", place(index), amount(expected, found));
    }
    text
}
