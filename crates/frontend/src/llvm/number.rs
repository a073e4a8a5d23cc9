//! The spellings of numbers. A `long double` becomes the bits of a double.

pub fn integer(word: &str) -> Option<[u64; 3]> {
    let (digits, is_negative) = word.strip_prefix('-').map_or((word, false), |digits| (digits, true));
    let size: u128 = digits.parse().ok()?;
    let (bits, top) = if is_negative && size != 0 { (size.wrapping_neg(), u64::MAX) } else { (size, 0) };
    Some([bits as u64, (bits >> 64) as u64, top])
}

/// The widths of a float's fields.
#[derive(Clone, Copy)]
struct FloatFormat {
    exponent: u32,
    fraction: u32,
}

const DOUBLE: FloatFormat = FloatFormat { exponent: 11, fraction: 52 };
const QUAD: FloatFormat = FloatFormat { exponent: 15, fraction: 112 };

/// `payload` is the number in parentheses after a NaN.
pub fn float(word: &str, payload: Option<&str>, width: u32) -> Option<u64> {
    let format = match width {
        16 => FloatFormat { exponent: 5, fraction: 10 },
        32 => FloatFormat { exponent: 8, fraction: 23 },
        _ => DOUBLE,
    };
    let hex = |prefix| u128::from_str_radix(word.strip_prefix(prefix)?, 16).ok();
    if let Some(bits) = hex("0xH").or(hex("f0x")).or(hex("0xL").map(|bits| bits.rotate_left(64))) {
        return Some(if width == 128 { narrow(bits, QUAD, format) } else { bits as u64 });
    }
    if let Some(bits) = hex("0x") {
        return Some(narrow(bits, DOUBLE, format));
    }
    let sign = u64::from(word.starts_with('-')) << (format.exponent + format.fraction);
    let (infinity, quiet) = (ones(format.exponent) << format.fraction, 1 << (format.fraction - 1));
    let payload = payload.and_then(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok()).unwrap_or(0);
    Some(match word.trim_start_matches(['+', '-']) {
        "qnan" | "nan" => sign | infinity | quiet | payload & (quiet - 1),
        "snan" => sign | infinity | (payload & (quiet - 1)).max(1),
        _ if width == 32 => word.parse::<f32>().ok()?.to_bits().into(),
        _ => narrow(word.parse::<f64>().ok()?.to_bits().into(), DOUBLE, format),
    })
}

fn ones(count: u32) -> u64 {
    (1 << count) - 1
}

/// Rounds to the nearest, and keeps a NaN's payload as far as it fits.
fn narrow(bits: u128, from: FloatFormat, to: FloatFormat) -> u64 {
    let sign = ((bits >> (from.exponent + from.fraction)) as u64 & 1) << (to.exponent + to.fraction);
    let exponent = (bits >> from.fraction) as u64 & ones(from.exponent);
    let (fraction, lost) = (bits & ((1 << from.fraction) - 1), from.fraction - to.fraction);
    let infinity = ones(to.exponent) << to.fraction;
    if exponent == ones(from.exponent) {
        return sign | infinity | ((fraction >> lost) as u64).max((fraction != 0).into());
    }
    let significand = fraction | u128::from(exponent != 0) << from.fraction;
    let new_exponent = exponent.max(1) as i64 - ones(from.exponent - 1) as i64 + ones(to.exponent - 1) as i64;
    let shift = (i64::from(lost) + (1 - new_exponent).max(0)).min(120) as u32;
    let (kept, twice_rest) = (significand >> shift, (significand & ((1 << shift) - 1)) << 1);
    let rounded = kept + u128::from(twice_rest + (kept & 1) > 1 << shift);
    // The significand's leading bit adds one to the exponent.
    sign | ((((new_exponent - 1).max(0) as u128) << to.fraction) + rounded).min(infinity.into()) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_float_gives_its_bits() {
        for (word, width, bits) in [
            ("0x3FB99999A0000000", 32, 0.1f32.to_bits().into()),
            ("0x36A0000000000000", 32, 1),
            ("0x7FF00000A0000000", 32, 0x7f80_0005),
            ("0x0000000000000003", 64, 3),
            ("1.000000e-01", 32, 0.1f32.to_bits().into()),
            ("-0.000000e+00", 64, 1 << 63),
            ("9.997550e-02", 16, 0x2e66),
            ("5.960460e-08", 16, 1),
            ("0xH7BFF", 16, 0x7bff),
            ("f0x3F800001", 32, 0x3f80_0001),
            ("+inf", 16, 0x7c00),
            ("-qnan", 32, 0xffc0_0000),
            ("0xL999999999999999A3FFB999999999999", 128, 0.1f64.to_bits()),
        ] {
            assert_eq!(float(word, None, width), Some(bits), "{word}");
        }
        assert_eq!(float("+snan", Some("0x5"), 32), Some(0x7f80_0005));
    }
}
