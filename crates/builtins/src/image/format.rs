//! Decodes and encodes the channels of a pixel. Everything works on blocks of lanes, a channel at a time.

use once_cell::sync::Lazy;
use opencl_sys::*;
use weftcl_ir::Rounding;

use super::repeat;
use crate::each;
use crate::math::half::{from_half, to_half};

/// Four words for each of `N` lanes: a pixel's bytes, its stored channels, or red, green, blue and alpha.
pub type Quad<const N: usize> = [[u32; N]; 4];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Unorm,
    Snorm,
    Signed,
    Unsigned,
    Half,
    Float,
    /// A `Unorm` whose first three channels are not linear.
    Srgb,
}

const ABSENT: u8 = u8::MAX;

#[derive(Clone, Copy)]
pub struct PixelFormat {
    pub(super) encoding: Encoding,
    /// The stored channel that red, green, blue and alpha are each read from.
    pub(super) sources: [u8; 4],
    /// The first bit and the width of each stored channel.
    pub(super) fields: [(u8, u8); 4],
    pub(super) channels: usize,
    /// The size of a pixel.
    pub bytes: usize,
}

static FROM_SRGB: Lazy<[f32; 256]> = Lazy::new(|| {
    std::array::from_fn(|code| match code as f64 / 255.0 {
        value @ ..=0.04045 => (value / 12.92) as f32,
        value => ((value + 0.055) / 1.055).powf(2.4) as f32,
    })
});

fn to_srgb(value: f32) -> f32 {
    if value < 0.0031308 { 12.92 * value } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

impl PixelFormat {
    /// The format of a `cl_channel_order` and a `cl_channel_type`, if the device knows it.
    #[allow(non_upper_case_globals)]
    pub fn new(order: u32, channel_type: u32) -> Option<PixelFormat> {
        const X: u8 = ABSENT;
        let (channels, sources) = match order {
            CL_R | CL_DEPTH => (1, [0, X, X, X]),
            CL_A => (1, [X, X, X, 0]),
            CL_INTENSITY => (1, [0; 4]),
            CL_LUMINANCE => (1, [0, 0, 0, X]),
            CL_RG => (2, [0, 1, X, X]),
            CL_RA => (2, [0, X, X, 1]),
            CL_RGB => (3, [0, 1, 2, X]),
            CL_RGBA | CL_sRGBA => (4, [0, 1, 2, 3]),
            CL_BGRA | CL_sBGRA => (4, [2, 1, 0, 3]),
            CL_ARGB => (4, [1, 2, 3, 0]),
            CL_ABGR => (4, [3, 2, 1, 0]),
            _ => return None,
        };
        let packed =
            |fields, bytes| Some(PixelFormat { encoding: Encoding::Unorm, sources, fields, channels, bytes });
        let (encoding, bits) = match (channel_type, order) {
            (CL_UNORM_SHORT_565, CL_RGB) => return packed([(11, 5), (5, 6), (0, 5), (0, 1)], 2),
            (CL_UNORM_SHORT_555, CL_RGB) => return packed([(10, 5), (5, 5), (0, 5), (0, 1)], 2),
            (CL_UNORM_INT_101010, CL_RGB) => return packed([(20, 10), (10, 10), (0, 10), (0, 1)], 4),
            (CL_UNORM_INT_101010_2, CL_RGBA) => return packed([(22, 10), (12, 10), (2, 10), (0, 2)], 4),
            (CL_UNORM_INT8, CL_sRGBA | CL_sBGRA) => (Encoding::Srgb, 8),
            (_, CL_RGB | CL_sRGBA | CL_sBGRA) => return None,
            (CL_UNORM_INT8, _) => (Encoding::Unorm, 8),
            (CL_UNORM_INT16, _) => (Encoding::Unorm, 16),
            (CL_SNORM_INT8, _) => (Encoding::Snorm, 8),
            (CL_SNORM_INT16, _) => (Encoding::Snorm, 16),
            (CL_SIGNED_INT8, _) => (Encoding::Signed, 8),
            (CL_SIGNED_INT16, _) => (Encoding::Signed, 16),
            (CL_SIGNED_INT32, _) => (Encoding::Signed, 32),
            (CL_UNSIGNED_INT8, _) => (Encoding::Unsigned, 8),
            (CL_UNSIGNED_INT16, _) => (Encoding::Unsigned, 16),
            (CL_UNSIGNED_INT32, _) => (Encoding::Unsigned, 32),
            (CL_HALF_FLOAT, _) => (Encoding::Half, 16),
            (CL_FLOAT, _) => (Encoding::Float, 32),
            _ => return None,
        };
        Some(PixelFormat::uniform(encoding, bits, channels, sources))
    }

    /// The pixel for a colour, which is the bits of four floats or integers. The first `bytes` bytes count.
    pub fn pack(&self, color: [u32; 4]) -> [u8; 16] {
        let words = self.encode(&color.map(|channel| [channel]));
        std::array::from_fn(|byte| words[byte / 4][0].to_le_bytes()[byte % 4])
    }

    /// The colour of a pixel.
    pub fn unpack(&self, pixel: &[u8]) -> [u32; 4] {
        let word = |word: usize| {
            [u32::from_le_bytes(std::array::from_fn(|byte| *pixel.get(4 * word + byte).unwrap_or(&0)))]
        };
        let words = std::array::from_fn(word);
        let stored =
            std::array::from_fn(
                |channel| if channel < self.channels { self.decode(&words, channel) } else { [0] },
            );
        self.colors(stored).map(|[channel]| channel)
    }

    /// Whether this is `channels` channels of 8-bit fractions, or of floats.
    #[inline(always)]
    pub(super) fn is_plain(&self, channels: usize, of_floats: bool) -> bool {
        let plain = self.as_plain(channels, of_floats);
        (self.encoding, self.fields, self.channels) == (plain.encoding, plain.fields, channels)
    }

    /// This format where `is_plain` holds, made of constants that the compiler can fold.
    #[inline(always)]
    pub(super) fn as_plain(&self, channels: usize, of_floats: bool) -> PixelFormat {
        let (encoding, bits) = if of_floats { (Encoding::Float, 32) } else { (Encoding::Unorm, 8) };
        PixelFormat::uniform(encoding, bits, channels, self.sources)
    }

    #[inline(always)]
    fn uniform(encoding: Encoding, bits: u8, channels: usize, sources: [u8; 4]) -> PixelFormat {
        let fields = [(0, bits), (bits, bits), (2 * bits, bits), (3 * bits, bits)];
        PixelFormat { encoding, sources, fields, channels, bytes: channels * usize::from(bits / 8) }
    }

    #[inline(always)]
    pub fn holds_integers(&self) -> bool {
        matches!(self.encoding, Encoding::Signed | Encoding::Unsigned)
    }

    #[inline(always)]
    fn is_srgb(&self, channel: usize) -> bool {
        self.encoding == Encoding::Srgb && channel < 3
    }

    /// The highest unsigned value of a stored channel.
    #[inline(always)]
    pub(super) fn mask(&self, channel: usize) -> u32 {
        u32::MAX >> (32 - self.fields[channel].1)
    }

    /// The stored value that means one. Dividing by it can wait until after filtering.
    #[inline(always)]
    pub(super) fn unit(&self, channel: usize) -> Option<f32> {
        match self.encoding {
            Encoding::Unorm | Encoding::Srgb if !self.is_srgb(channel) => Some(self.mask(channel) as f32),
            Encoding::Snorm => Some((self.mask(channel) / 2) as f32),
            _ => None,
        }
    }

    /// A stored channel as an integer or a float's bits, not yet divided by `unit`.
    #[inline(always)]
    pub(super) fn decode<const N: usize>(&self, pixels: &Quad<N>, channel: usize) -> [u32; N] {
        let (first, width) = self.fields[channel];
        let words = &pixels[usize::from(first / 32) % 4];
        let (above, unused, mask) = (32 - first % 32 - width, 32 - width, self.mask(channel));
        let unsigned = |lane: usize| (words[lane] >> (first % 32)) & mask;
        let signed = |lane: usize| ((words[lane] << above) as i32) >> unused;
        match self.encoding {
            Encoding::Srgb if channel < 3 => each(|lane| FROM_SRGB[unsigned(lane) as usize % 256].to_bits()),
            Encoding::Unorm | Encoding::Srgb => each(|lane| (unsigned(lane) as i32 as f32).to_bits()),
            Encoding::Snorm => each(|lane| (signed(lane).max(-((mask / 2) as i32)) as f32).to_bits()),
            Encoding::Signed => each(|lane| signed(lane) as u32),
            Encoding::Unsigned | Encoding::Float => each(unsigned),
            Encoding::Half => each(|lane| from_half(unsigned(lane) as u16).to_bits()),
        }
    }

    /// Red, green, blue and alpha, from decoded channels.
    #[inline(always)]
    pub(super) fn colors<const N: usize>(&self, mut stored: Quad<N>) -> Quad<N> {
        repeat!(channel in [0 1 2 3] below self.channels => if let Some(unit) = self.unit(channel) {
            stored[channel] = each(|lane| (f32::from_bits(stored[channel][lane]) / unit).to_bits());
        });
        let opaque = if self.holds_integers() { 1 } else { 1f32.to_bits() };
        let mut colors = [[0; N], [0; N], [0; N], [opaque; N]];
        repeat!(at in [0 1 2 3] below 4 => if let Some(words) = stored.get(usize::from(self.sources[at])) {
            colors[at] = *words;
        });
        colors
    }

    /// Encodes colours as pixels.
    #[inline(always)]
    pub(super) fn encode<const N: usize>(&self, colors: &Quad<N>) -> Quad<N> {
        let mut pixels = [[0; N]; 4];
        repeat!(channel in [0 1 2 3] below self.channels => {
            let (codes, first) = (self.encode_channel(colors, channel), self.fields[channel].0);
            let word = &mut pixels[usize::from(first / 32) % 4];
            *word = each(|lane| word[lane] | (codes[lane] & self.mask(channel)) << (first % 32));
        });
        pixels
    }

    #[inline(always)]
    fn encode_channel<const N: usize>(&self, colors: &Quad<N>, channel: usize) -> [u32; N] {
        let component = self.sources.iter().position(|&source| usize::from(source) == channel);
        let (words, mask) = (&colors[component.unwrap_or(0)], self.mask(channel));
        let (float, highest) = (|lane: usize| f32::from_bits(words[lane]), (mask / 2) as i32);
        match self.encoding {
            Encoding::Srgb if channel < 3 => each(|lane| quantize(to_srgb(float(lane)), 0.0, mask)),
            Encoding::Unorm | Encoding::Srgb => each(|lane| quantize(float(lane), 0.0, mask)),
            Encoding::Snorm => each(|lane| quantize(float(lane), -1.0, mask / 2)),
            Encoding::Signed => each(|lane| (words[lane] as i32).min(highest).max(!highest) as u32),
            Encoding::Unsigned | Encoding::Float => each(|lane| words[lane].min(mask)),
            Encoding::Half => each(|lane| to_half(float(lane), Rounding::NearestEven).into()),
        }
    }
}

/// Adding this leaves the nearest integer in the low bits.
pub(super) const ROUNDER: f32 = (3 << 22) as f32;

/// The nearest code to a value from `lowest` to one. A NaN gives zero.
#[inline(always)]
fn quantize(value: f32, lowest: f32, unit: u32) -> u32 {
    let value = if value > lowest {
        value
    } else if value.is_nan() {
        0.0
    } else {
        lowest
    };
    let value = if value < 1.0 { value } else { 1.0 };
    (value * unit as f32 + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(order: u32, channel_type: u32, color: [f32; 4]) -> Vec<u8> {
        let format = PixelFormat::new(order, channel_type).unwrap();
        format.pack(color.map(f32::to_bits))[..format.bytes].to_vec()
    }

    #[test]
    fn colours_are_clamped_rounded_and_reordered() {
        assert_eq!(packed(CL_BGRA, CL_UNORM_INT8, [2.0, 0.5, f32::NAN, 0.2]), [0, 128, 255, 51]);
        assert_eq!(packed(CL_RG, CL_SNORM_INT8, [-3.0, 1.0, 0.0, 0.0]), [0x81, 0x7f]);
        assert_eq!(packed(CL_A, CL_HALF_FLOAT, [0.0, 0.0, 0.0, 1.0]), [0, 0x3c]);
        assert_eq!(packed(CL_RGB, CL_UNORM_SHORT_565, [1.0, 0.0, 0.0, 1.0]), [0, 0xf8]);
        assert_eq!(packed(CL_sRGBA, CL_UNORM_INT8, [0.5, 0.0, 1.0, 0.5]), [188, 0, 255, 128]);
    }

    #[test]
    fn every_byte_survives_a_read_and_a_write() {
        for (order, channel_type) in
            [(CL_ARGB, CL_UNORM_INT8), (CL_sBGRA, CL_UNORM_INT8), (CL_RGBA, CL_SIGNED_INT8)]
        {
            let format = PixelFormat::new(order, channel_type).unwrap();
            let pixels: Quad<256> =
                [each(|code| (code as u32).wrapping_mul(0x0103_0507)), [0; 256], [0; 256], [0; 256]];
            let stored = [0, 1, 2, 3].map(|channel| format.decode(&pixels, channel));
            assert_eq!(format.encode(&format.colors(stored)), pixels);
        }
    }
}
