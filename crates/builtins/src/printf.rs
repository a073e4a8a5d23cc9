//! Implements OpenCL C's `printf`. The format is parsed here, and a crate formats each number, whatever the host's
//! locale.

use std::ptr::with_exposed_provenance;

use fish_printf::{Arg, printf_c_locale};
use weftcl_ir::Type;

use super::math::half::from_half;
use super::{LANES, ValidCall, lanes_of};

/// The largest width or precision.
const MAX_FIELD: usize = 4096;

pub fn run(call: ValidCall<'_>) {
    let operands: Vec<_> = (0..call.0.operands.len()).map(|index| call.words(index)).collect();
    let read_string = |address, limit| read_string(call, address, limit);
    let (mut statuses, mut text) = ([0u32; LANES], Vec::new());
    for lane in lanes_of(call.0.active) {
        let mut args =
            call.0.operand_types.iter().zip(&operands).skip(1).map(|(&ty, words)| (ty, words[lane]));
        text.clear();
        let formatted = read_string(operands[0][lane], usize::MAX)
            .and_then(|format| render(&format, &mut args, &read_string, &mut text));
        // What came before a mistake is still printed: it shows where the mistake is.
        let is_kept = call.0.context.print(lane, &text);
        statuses[lane] = if formatted.is_some() && is_kept { 0 } else { u32::MAX };
    }
    call.set_result(0, statuses);
}

/// Reads up to a NUL, `limit` bytes, or the end of the memory that holds the string.
pub fn read_string(call: ValidCall<'_>, address: u64, limit: usize) -> Option<Vec<u8>> {
    let (region, _) = call.0.context.region_at(address)?;
    let addresses = (address..).take(limit).take_while(|&at| region.contains(at, 1));
    // SAFETY: the byte is inside a region of the running launch.
    let bytes = addresses.map(|at| unsafe { with_exposed_provenance::<u8>(at as usize).read_volatile() });
    Some(bytes.take_while(|&byte| byte != 0).collect())
}

fn render(
    mut format: &[u8],
    args: &mut dyn Iterator<Item = (Type, u64)>,
    read_string: &dyn Fn(u64, usize) -> Option<Vec<u8>>,
    text: &mut Vec<u8>,
) -> Option<()> {
    loop {
        text.extend_from_slice(take_while(&mut format, |byte| byte != b'%'));
        if !take(&mut format, b"%") {
            return Some(());
        }
        let conversion = Conversion::parse(&mut format)?;
        if conversion.letter == b'%' {
            text.push(b'%');
            continue;
        }
        for element in 0..conversion.elements {
            let (ty, bits) = args.next()?;
            text.extend((element > 0).then_some(b','));
            match conversion.letter {
                b'c' => conversion.pad(&[bits as u8], text),
                b'p' => conversion.pad(format!("{bits:#x}").as_bytes(), text),
                b's' if bits == 0 => conversion.pad(b"(null)", text),
                b's' => conversion.pad(&read_string(bits, conversion.precision.unwrap_or(usize::MAX))?, text),
                _ => conversion.number(ty, bits, text)?,
            }
        }
    }
}

fn take(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn take_while<'f>(rest: &mut &'f [u8], test: impl Fn(u8) -> bool) -> &'f [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| test(byte)).count());
    taken
}

fn take_number(rest: &mut &[u8]) -> usize {
    let digits = take_while(rest, |byte| byte.is_ascii_digit());
    digits.iter().fold(0, |number, digit| (number * 10 + usize::from(digit - b'0')).min(MAX_FIELD))
}

struct Conversion<'f> {
    flags: &'f [u8],
    width: usize,
    precision: Option<usize>,
    elements: usize,
    /// The integer type that the length modifier names.
    length: Option<Type>,
    letter: u8,
}

impl<'f> Conversion<'f> {
    /// Reads what follows a `%`.
    fn parse(rest: &mut &'f [u8]) -> Option<Conversion<'f>> {
        let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
        let width = take_number(rest);
        let precision = take(rest, b".").then(|| take_number(rest));
        let is_vector = take(rest, b"v");
        let elements = if is_vector { take_number(rest) } else { 1 };
        let length = match take_while(rest, |byte| b"hltz".contains(&byte)) {
            b"" if is_vector => None,
            b"" | b"hl" => Some(Type::I32),
            b"hh" => Some(Type::I8),
            b"h" => Some(Type::I16),
            b"l" | b"ll" | b"t" | b"z" => Some(Type::I64),
            _ => return None,
        };
        Some(Conversion { flags, width, precision, elements, length, letter: *rest.split_off_first()? })
    }

    fn pad(&self, field: &[u8], text: &mut Vec<u8>) {
        let padding = vec![b' '; self.width.saturating_sub(field.len())];
        text.extend(if self.flags.contains(&b'-') { [field, &padding] } else { [&padding, field] }.concat());
    }

    fn number(&self, ty: Type, bits: u64, text: &mut Vec<u8>) -> Option<()> {
        let integer = self.length.unwrap_or(ty).min(ty.as_integer());
        let number = match (self.letter, ty) {
            (b'd' | b'i', _) => Arg::SInt(integer.sign_extend(bits), 64),
            (b'o' | b'u' | b'x' | b'X', _) => Arg::UInt(bits & integer.all_ones()),
            (letter, _) if !b"aAeEfFgG".contains(&letter) => return None,
            (_, Type::I16) => Arg::Float(from_half(bits as u16).into()),
            (_, Type::I64 | Type::F64) => Arg::Float(f64::from_bits(bits)),
            _ => Arg::Float(f32::from_bits(bits as u32).into()),
        };
        let (format, mut field) =
            (format!("%{}*.*{}", self.flags.escape_ascii(), char::from(self.letter)), String::new());
        let [width, precision] = [self.width as i64, self.precision.map_or(-1, |digits| digits as i64)]
            .map(|it| Arg::SInt(it, 64));
        printf_c_locale(&mut field, format.as_str(), &mut [width, precision, number]).ok()?;
        text.extend(field.bytes());
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use weftcl_ir::Type::{F32, F64, I8, I16, I32, I64};

    fn printed(format: &str, args: &[(Type, u64)]) -> Option<String> {
        let read_string = |address, limit: usize| (address == 8).then(|| b"text"[..limit.min(4)].to_vec());
        let mut text = Vec::new();
        render(format.as_bytes(), &mut args.iter().copied(), &read_string, &mut text)?;
        String::from_utf8(text).ok()
    }

    #[test]
    fn numbers_follow_flags_and_lengths() {
        let args = [(I32, u32::MAX.into()), (I32, 0x1ff), (I64, u64::MAX), (F64, 2.5f64.to_bits())];
        assert_eq!(
            printed("%+05d %#hhx %lu %-8.2e|%%", &args).unwrap(),
            "-0001 0xff 18446744073709551615 2.50e+00|%"
        );
    }

    #[test]
    fn vectors_are_separated_by_commas() {
        let args = [(I8, 0xff), (I8, 2), (I16, 0x3c00), (I16, 0xc100), (F32, 0), (F32, 0x7f80_0000)];
        assert_eq!(printed("%v2hhd %.1v2hf %v2hlg", &args).unwrap(), "-1,2 1.0,-2.5 0,inf");
    }

    #[test]
    fn strings_are_cut_and_padded() {
        let args = [(I64, 8), (I64, 8), (I32, 65), (I64, 0)];
        assert_eq!(printed("%6s|%-3.2s|%c|%s", &args).unwrap(), "  text|te |A|(null)");
    }

    #[test]
    fn mistakes_fail() {
        assert_eq!(printed("%d %d", &[(I32, 1)]), None);
        assert_eq!(printed("%n", &[(I64, 8)]), None);
        assert_eq!(printed("%s", &[(I64, 9)]), None);
        assert_eq!(printed("100%", &[]), None);
    }
}
