//! Reads and writes the raw bytes of a 2D image, for sub-group block accesses.

use super::{PixelFormat, image_at};
use crate::memory::pointer;
use crate::{LANES, ValidCall, lanes_of};

/// The addresses of the bytes that a lane moves, from the lowest on. Outside the image, a read takes the nearest
/// pixel's, and a write has none.
pub(super) fn addresses(
    call: ValidCall<'_>,
    lane: usize,
    is_write: bool,
) -> impl Iterator<Item = Option<u64>> {
    let ty = if is_write { call.0.operand_types[3] } else { call.0.result_types[0] };
    let [left, y] = [1, 2].map(|operand| i64::from(call.block::<u32, 1>(operand, lane)[0] as i32));
    let image = image_at(call, call.block::<u64, 1>(0, lane)[0]).copied();
    let format = image.and_then(|image| PixelFormat::new(image.channel_order, image.channel_type));
    (left..left + ty.bytes() as i64).map(move |x| {
        let (image, size) = (image?, format?.bytes as i64);
        let wanted = [x.div_euclid(size), y];
        let [column, row] = [0, 1].map(|axis| wanted[axis].min(image.extent[axis] as i64 - 1).max(0));
        let offset = row * image.row_pitch as i64 + column * size + x.rem_euclid(size);
        let address = image.pixels.start() + offset as u64;
        ((!is_write || [column, row] == wanted) && image.pixels.allows(address, 1, is_write))
            .then_some(address)
    })
}

pub fn read(call: ValidCall<'_>) {
    let mut words = [0u64; LANES];
    for lane in lanes_of(call.0.active) {
        for (place, address) in addresses(call, lane, false).enumerate() {
            // SAFETY: the image's region allows it.
            let byte = address.map_or(0, |address| unsafe { pointer::<u8>(address).read() });
            words[lane] |= u64::from(byte) << (8 * place);
        }
    }
    call.set_words(0, &words);
}

pub fn write(call: ValidCall<'_>) {
    let words = call.words(3);
    for lane in lanes_of(call.0.active) {
        for (address, byte) in addresses(call, lane, true).zip(words[lane].to_le_bytes()) {
            // SAFETY: the image's region allows it.
            address.inspect(|&address| unsafe { pointer::<u8>(address).write(byte) });
        }
    }
}
