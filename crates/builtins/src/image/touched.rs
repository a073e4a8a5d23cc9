//! Finds the pixels that an image access touches. This is separate from the access, so that unwatched ones pay nothing.

use weftcl_ir::{Op, Service, Type};

use super::sampling::{Mode, Taps, find_taps, layers};
use super::{BLOCK, PixelFormat, alike, blocks_of, bytes, dimensions, image_at};
use crate::{Image, LANES, Sampler, ServiceCall, ValidCall, lanes_of};

/// Is told which bytes a kernel touches.
pub trait ByteRecorder {
    /// Whether it wants [`PixelAccess::stored`], which costs an encoding of each pixel.
    const WANTS_VALUES: bool = false;

    /// Returns a function that records accesses to the object that holds `address`.
    fn marker_at(&mut self, address: u64, is_write: bool) -> Option<impl FnMut(PixelAccess)>;
}

/// One lane's access to one pixel, or to one byte of a block.
#[derive(Clone, Copy)]
pub struct PixelAccess {
    pub lane: usize,
    pub address: u64,
    pub size: u64,
    /// What a write is about to store, as it will lie in memory.
    pub stored: [u32; 4],
}

impl ByteRecorder for Vec<PixelAccess> {
    const WANTS_VALUES: bool = true;

    fn marker_at(&mut self, _: u64, _: bool) -> Option<impl FnMut(PixelAccess)> {
        Some(|access| self.push(access))
    }
}

/// # Safety
/// As for [`crate::run_service`].
pub unsafe fn note_pixels<R: ByteRecorder>(service: Service, call: &ServiceCall<'_>, recorder: &mut R) {
    let (call, mut waiting) = (ValidCall(call), call.active);
    let Some((_, is_write)) = Op::Service(service).image_access() else { return };
    if matches!(service, Service::ReadImageBytes | Service::WriteImageBytes) {
        return note_bytes(call, is_write, recorder);
    }
    while let Some(model) = lanes_of(waiting).next() {
        let (index, same_image) = alike(call, 0, model);
        let (sampler, same_sampler) = if is_write { (0, u32::MAX) } else { alike(call, 1, model) };
        let lanes = waiting & same_image & same_sampler;
        waiting &= !lanes;
        let Some(image) = image_at(call, index) else { continue };
        let Some(format) = PixelFormat::new(image.channel_order, image.channel_type) else { continue };
        let Some(marker) = recorder.marker_at(image.pixels.start(), is_write) else { continue };
        let mut touched = PixelRecorder { image, format, marker };
        if !is_write {
            touched.mark_samples(call, lanes, Sampler(sampler).into());
        } else if image.pixels.is_writable() {
            let coordinates = [1, 2, 3].map(|operand| call.operand::<u32>(operand));
            let stored =
                R::WANTS_VALUES.then(|| format.encode(&[4, 5, 6, 7].map(|it| call.operand::<u32>(it))));
            for lane in lanes_of(lanes) {
                let words =
                    stored.as_ref().map_or([0; 4], |stored| [0, 1, 2, 3].map(|word| stored[word][lane]));
                touched.mark(lane, [0, 1, 2].map(|axis| coordinates[axis][lane] as i32), words);
            }
        }
    }
}

fn note_bytes(call: ValidCall<'_>, is_write: bool, recorder: &mut impl ByteRecorder) {
    let words = if is_write { call.words(3) } else { [0; LANES] };
    for lane in lanes_of(call.0.active) {
        for (address, byte) in bytes::addresses(call, lane, is_write).zip(words[lane].to_le_bytes()) {
            if let Some(address) = address
                && let Some(mut mark) = recorder.marker_at(address, is_write)
            {
                mark(PixelAccess { lane, address, size: 1, stored: [byte.into(), 0, 0, 0] });
            }
        }
    }
}

struct PixelRecorder<'a, M> {
    image: &'a Image,
    format: PixelFormat,
    marker: M,
}

impl<M: FnMut(PixelAccess)> PixelRecorder<'_, M> {
    #[inline(always)]
    fn mark(&mut self, lane: usize, pixel: [i32; 3], stored: [u32; 4]) {
        let ([x, y, z], image) = (pixel.map(|index| index as usize), self.image);
        if x < image.extent[0] && y < image.extent[1] && z < image.extent[2] {
            let offset = x * self.format.bytes + y * image.row_pitch + z * image.slice_pitch;
            let (address, size) = (image.pixels.start() + offset as u64, self.format.bytes as u64);
            (self.marker)(PixelAccess { lane, address, size, stored });
        }
    }

    /// Records the pixels that a read samples, except filter taps with a weight of zero.
    fn mark_samples(&mut self, call: ValidCall<'_>, lanes: u32, mode: Mode) {
        let ((axes, is_array), extent) = (dimensions(self.image.shape), self.image.extent);
        let (are_floats, mut taps) = (call.0.operand_types[2] == Type::F32, [Taps::NONE; 3]);
        for (axis, taps) in taps.iter_mut().enumerate().take(axes) {
            find_taps(taps, mode, &call.operand(2 + axis), are_floats, extent[axis] as i32);
        }
        let filters = mode.is_linear && are_floats && !self.format.holds_integers();
        for (first, lanes) in blocks_of(lanes) {
            for corner in 0..if filters { 1 << axes } else { 1 } {
                let (mut indices, mut weighted) = ([[0; BLOCK]; 3], lanes);
                if is_array {
                    indices[2] = layers(&call.block(4, first), are_floats, extent[2] as i32);
                }
                for (axis, taps) in taps.iter().enumerate().take(axes) {
                    let side = corner >> axis & 1;
                    indices[axis] = *taps.indices(side, first);
                    if filters {
                        weighted &= super::mask_where(&taps.shares(side, first), |share| share != 0.0);
                    }
                }
                lanes_of(weighted).for_each(|lane| {
                    self.mark(first + lane, [0, 1, 2].map(|axis| indices[axis][lane]), [0; 4])
                });
            }
        }
    }
}
