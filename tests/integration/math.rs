//! The math routines against the specification's error limits and special values.
//!
//! `MATH_SAMPLES=4000000 cargo test --release --test integration math:: -- --nocapture` prints the worst errors.

use weftcl_builtins::math_routine;
use weftcl_ir::{Lane, Math, Rounding, Type};

const LANES: usize = 32;

trait Float: Lane + Into<f64> + std::fmt::Debug {
    const TYPE: Type;
    const DIGITS: i32;
    const LEAST_EXPONENT: i32;

    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    const TYPE: Type = Type::F32;
    const DIGITS: i32 = 24;
    const LEAST_EXPONENT: i32 = -126;

    fn nearest(value: f64) -> f32 {
        value as f32
    }
}

impl Float for f64 {
    const TYPE: Type = Type::F64;
    const DIGITS: i32 = 53;
    const LEAST_EXPONENT: i32 = -1022;

    fn nearest(value: f64) -> f64 {
        value
    }
}

/// Runs a routine, `width` lanes at a time. Only the first operand's type selects it.
fn run<A: Lane, B: Lane, R: Lane>(math: Math, ty: Type, a: &[A], b: &[B], width: usize) -> Vec<R> {
    assert!(a.len() == b.len() && a.len().is_multiple_of(width));
    let (routine, mut results) = (math_routine(math, &[ty]), vec![R::default(); a.len()]);
    for ((out, a), b) in results.chunks_mut(width).zip(a.chunks(width)).zip(b.chunks(width)) {
        // SAFETY: each array has `width` lanes of the routine's types.
        unsafe {
            routine(out.as_mut_ptr().cast(), a.as_ptr().cast(), b.as_ptr().cast(), std::ptr::null(), width)
        };
    }
    results
}

fn one<T: Float, B: Lane, R: Lane>(math: Math, a: f64, b: B) -> R {
    run(math, T::TYPE, &[T::nearest(a)], &[b], 1)[0]
}

const SPECIAL: [f64; 16] = [
    0.0,
    0.25,
    0.5,
    1.0,
    1.5,
    2.0,
    3.0,
    88.5,
    709.5,
    1e-40,
    1e-310,
    3e38,
    1e308,
    16777215.0,
    f64::INFINITY,
    f64::NAN,
];

/// Any bits, and more often the ranges where the functions are hard.
fn operand<T: Float>(random: &mut fastrand::Rng) -> T {
    let signed = 2.0 * random.f64() - 1.0;
    T::nearest(match random.u8(..8) {
        0 => return T::from_word(random.u64(..)),
        1 => SPECIAL[random.usize(..SPECIAL.len())].copysign(signed),
        2 => 1.0 + signed * 2f64.powi(-random.i32(..).rem_euclid(T::DIGITS)),
        3 => f64::from(random.i32(-400_000..400_000)) * std::f64::consts::FRAC_PI_2,
        4 => signed * 2f64.powi(random.i32(-8..42)),
        5 => signed * f64::from(T::LEAST_EXPONENT),
        _ => signed * 2f64.powi(random.i32(0..6)),
    })
}

/// The error in units of the last place. Zeros must have the right sign, and infinities be exact.
fn ulps<T: Float>(got: T, exact: f64) -> f64 {
    let (got, nearest): (f64, f64) = (got.into(), T::nearest(exact).into());
    if got.to_bits() == nearest.to_bits() && !got.is_finite() || got.is_nan() && exact.is_nan() {
        return 0.0;
    }
    if !got.is_finite() || !exact.is_finite() || got.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    libm::ldexp((got - exact).abs(), T::DIGITS - 1 - libm::ilogb(exact).max(T::LEAST_EXPONENT))
}

type Reference = fn(f64, f64) -> f64;

fn worst_error<T: Float>(math: Math, limit: f64, reference: Reference) -> f64 {
    let samples = std::env::var("MATH_SAMPLES").map_or(20_000, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let a: Vec<T> = (0..usize::next_multiple_of(samples, LANES)).map(|_| operand(&mut random)).collect();
    // Half of the exponents are chosen to give powers all over the range.
    let second = |&x: &T| match math == Math::Pow && random.bool() {
        true => T::nearest((2.0 * random.f64() - 1.0) * f64::from(T::LEAST_EXPONENT) / x.into().abs().log2()),
        false => operand(&mut random),
    };
    let b: Vec<T> = a.iter().map(second).collect();
    let results: Vec<T> = run(math, T::TYPE, &a, &b, LANES);
    for width in [1, 8, 16] {
        let others: Vec<T> = run(math, T::TYPE, &a, &b, width);
        let is_same =
            |(&x, &y): (&T, &T)| x.to_word() == y.to_word() || x.into().is_nan() && y.into().is_nan();
        assert!(others.iter().zip(&results).all(is_same), "{math:?} differs with {width} lanes");
    }
    let error_at = |at: usize| (ulps(results[at], reference(a[at].into(), b[at].into())), at);
    let (error, at) = (0..a.len()).map(error_at).max_by(|x, y| x.0.total_cmp(&y.0)).unwrap();
    // A double's reference is itself rounded, and so may hide half a unit.
    let hidden = if T::TYPE == Type::F64 && limit > 0.0 { 0.5 } else { 0.0 };
    assert!(error + hidden <= limit, "{math:?}({:?}, {:?}) = {:?}: {error} ULP", a[at], b[at], results[at]);
    error
}

macro_rules! within_limits {
    ($($name:ident: $math:ident $limit:literal $reference:expr;)*) => {$(
        #[test]
        fn $name() {
            let single = worst_error::<f32>(Math::$math, $limit.into(), $reference);
            let double = worst_error::<f64>(Math::$math, $limit.into(), $reference);
            println!("| `{}` | {} | {single:.2} | {double} |", stringify!($name), $limit);
        }
    )*};
}

/// The zeros of `sinpi` have the sign of `x`.
fn sinpi_reference(x: f64) -> f64 {
    if x.fract() == 0.0 { 0f64.copysign(x) } else { pxfm::f_sinpi(x) }
}

within_limits! {
    acos: Acos 4 |x, _| pxfm::f_acos(x);
    acosh: Acosh 4 |x, _| pxfm::f_acosh(x);
    acospi: Acospi 5 |x, _| pxfm::f_acospi(x);
    asin: Asin 4 |x, _| pxfm::f_asin(x);
    asinh: Asinh 4 |x, _| pxfm::f_asinh(x);
    asinpi: Asinpi 5 |x, _| pxfm::f_asinpi(x);
    atan: Atan 5 |x, _| pxfm::f_atan(x);
    atan2: Atan2 6 f64::atan2;
    atan2pi: Atan2pi 6 pxfm::f_atan2pi;
    atanh: Atanh 5 |x, _| pxfm::f_atanh(x);
    atanpi: Atanpi 5 |x, _| pxfm::f_atanpi(x);
    cbrt: Cbrt 2 |x, _| pxfm::f_cbrt(x);
    cos: Cos 4 |x, _| x.cos();
    cosh: Cosh 4 |x, _| pxfm::f_cosh(x);
    cospi: Cospi 4 |x, _| pxfm::f_cospi(x) + 0.0;
    erf: Erf 16 |x, _| libm::erf(x);
    erfc: Erfc 16 |x, _| libm::erfc(x);
    exp: Exp 3 |x, _| x.exp();
    exp2: Exp2 3 |x, _| x.exp2();
    exp10: Exp10 3 |x, _| pxfm::f_exp10(x);
    expm1: Expm1 3 |x, _| pxfm::f_expm1(x);
    fmod: Fmod 0 |x, y| x % y;
    hypot: Hypot 4 f64::hypot;
    log: Log 3 |x, _| x.ln();
    log2: Log2 3 |x, _| x.log2();
    log10: Log10 3 |x, _| pxfm::f_log10(x);
    log1p: Log1p 2 |x, _| pxfm::f_log1p(x);
    pow: Pow 16 |x, y| if x == 1.0 || y == 0.0 { 1.0 } else { x.powf(y) };
    sin: Sin 4 |x, _| x.sin();
    sinh: Sinh 4 |x, _| pxfm::f_sinh(x);
    sinpi: Sinpi 4 |x, _| sinpi_reference(x);
    tan: Tan 5 |x, _| x.tan();
    tanh: Tanh 5 |x, _| pxfm::f_tanh(x);
    tanpi: Tanpi 6 |x, _| match (2.0 * x).fract() == 0.0 || x.fract() == 0.0 {
        true => sinpi_reference(x) / (pxfm::f_cospi(x) + 0.0),
        false => pxfm::f_tanpi(x),
    };
}

/// The specification allows 5 units, but PyOpenCL's tests want these within one of NumPy's.
#[test]
fn steep_arctangents_are_about_one_unit_off_at_most() {
    let slopes: Vec<f32> = (0..1 << 15).map(|step| 1.56 + step as f32 / 4096.0).collect();
    let angles: Vec<f32> = run(Math::Atan, Type::F32, &slopes, &slopes, LANES);
    for (slope, angle) in slopes.into_iter().zip(angles) {
        let error = ulps(angle, pxfm::f_atan(slope.into()));
        assert!(error < 1.05, "atan({slope}) = {angle}: {error} ULP");
    }
}

fn check_exact_values<T: Float>() {
    let value = |math, a, b| one::<T, T, T>(math, a, T::nearest(b)).into();
    let with_integer = |math, a, n: i32| one::<T, u32, T>(math, a, n as u32).into();
    for base in 2..=30 {
        for exponent in 0..=4 {
            let exact = f64::from(i32::pow(base, exponent));
            assert_eq!(value(Math::Pow, base.into(), exponent.into()), exact);
            assert_eq!(
                with_integer(Math::Pown, -f64::from(base), exponent as i32),
                exact * (-1f64).powi(exponent as i32)
            );
        }
    }
    for (math, x) in
        [(Math::Exp, 0.0), (Math::Cos, 0.0), (Math::Erfc, 0.0), (Math::Log2, 2.0), (Math::Tanh, 50.0)]
    {
        assert_eq!(value(math, x, 0.0), 1.0, "{math:?}");
    }
    for (x, y) in [(-1.0, 2.0), (0.0, 0.0), (f64::INFINITY, 0.0), (1.0, f64::INFINITY), (f64::NAN, 0.0)] {
        assert!(value(Math::Powr, x, y).is_nan(), "powr({x}, {y})");
    }
    assert_eq!(with_integer(Math::Rootn, -8.0, 3), -2.0);
    assert!(with_integer(Math::Rootn, -8.0, 2).is_nan());
    assert_eq!(with_integer(Math::Ldexp, 3.0, -148), libm::ldexp(3.0, -148));
    assert_eq!(with_integer(Math::Ldexp, 3.0, i32::MAX), f64::INFINITY);
    assert_eq!(
        [0.0, 9.0, f64::NAN].map(|x| one::<T, (), u32>(Math::Ilogb, x, ()) as i32),
        [i32::MIN, 3, i32::MAX]
    );
    assert_eq!([-0.5, -1.0, 3.0].map(|x| one::<T, (), u32>(Math::GammaSign, x, ()) as i32), [-1, 0, 1]);
    assert_eq!(one::<T, T, u32>(Math::Quotient, -261.0, T::nearest(2.0)) as i32, -2);
    assert_eq!(value(Math::Remainder, -261.0, 2.0), -1.0);
}

#[test]
fn exact_values_are_exact() {
    check_exact_values::<f32>();
    check_exact_values::<f64>();
}

fn check_rounding<T: Float>(halves: &[f32], nudge: f64) {
    use Rounding::*;
    for (pair, below) in halves.windows(2).zip(0u16..) {
        let (low, above) = (f64::from(pair[0]), below + 1);
        let middle = (low + f64::from(pair[1]).min(65536.0)) / 2.0;
        let round = |x, rounding| one::<T, (), u16>(Math::ToHalf(rounding), x, ());
        assert_eq!([NearestEven, TowardZero, Up, Down].map(|mode| round(low, mode)), [below; 4]);
        assert_eq!([TowardZero, Up, Down].map(|mode| round(middle, mode)), [below, above, below]);
        assert_eq!([TowardZero, Up, Down].map(|mode| round(-middle, mode) ^ 0x8000), [below, below, above]);
        let around = [middle * (1.0 - nudge), middle, middle * (1.0 + nudge)];
        assert_eq!(around.map(|x| round(x, NearestEven)), [below, above & !1, above]);
    }
    let ends = [(1e30, TowardZero), (1e30, Up), (f64::INFINITY, Down), (f64::NAN, Up)];
    assert_eq!(
        ends.map(|(x, mode)| one::<T, (), u16>(Math::ToHalf(mode), x, ())),
        [0x7bff, 0x7c00, 0x7c00, 0x7e00]
    );
}

#[test]
fn every_half_converts_and_rounds_in_every_mode() {
    let bits: Vec<u16> = (0..=u16::MAX).collect();
    let halves: Vec<f32> = run(Math::FromHalf, Type::I16, &bits, &vec![(); bits.len()], LANES);
    assert_eq!(
        [1, 0x3c00, 0x7bff, 0xfc00].map(|at| halves[at]),
        [2f32.powi(-24), 1.0, 65504.0, -f32::INFINITY]
    );
    assert!(halves[0x7c01].is_nan());
    check_rounding::<f32>(&halves[..=0x7c00], 2f64.powi(-23));
    check_rounding::<f64>(&halves[..=0x7c00], 2f64.powi(-52));
}

#[test]
fn the_relaxed_sine_and_cosine_keep_a_small_absolute_error() {
    let mut random = fastrand::Rng::with_seed(3);
    let angles: Vec<f32> = (0..20_000).map(|_| operand(&mut random)).collect();
    for (math, reference) in [(Math::RelaxedSin, f64::sin as fn(f64) -> f64), (Math::RelaxedCos, f64::cos)] {
        for (&x, got) in angles.iter().zip(run::<_, _, f32>(math, Type::F32, &angles, &angles, LANES)) {
            let error = (f64::from(got) - reference(x.into())).abs();
            assert!(error < 4e-7 || !x.is_finite() && got.is_nan(), "{math:?}({x}) = {got}");
        }
    }
}
