//! Which pixels a coordinate stands for, along one axis, as OpenCL's addressing and filter modes say.

use super::{BLOCK, each};
use crate::device::Sampler;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    None,
    ClampToEdge,
    Border,
    Repeat,
    Mirror,
}

#[derive(Clone, Copy)]
pub struct Mode {
    pub addressing: Addressing,
    pub is_normalized: bool,
    pub is_linear: bool,
}

impl From<Sampler> for Mode {
    fn from(Sampler(bits): Sampler) -> Mode {
        let (is_normalized, is_linear) = (bits & 1 != 0, bits & 0x20 != 0);
        let addressing = match bits & 0xe {
            // Filtering at a pixel's centre on the edge still touches its neighbour outside.
            0 if !is_linear => Addressing::None,
            4 => Addressing::Border,
            6 if is_normalized => Addressing::Repeat,
            8 if is_normalized => Addressing::Mirror,
            _ => Addressing::ClampToEdge,
        };
        Mode { addressing, is_normalized, is_linear }
    }
}

/// The pixels on both sides of a coordinate, and the second one's share. An index may be outside the image.
#[derive(Clone, Copy, Default)]
pub struct Taps {
    pub indices: [[i32; BLOCK]; 2],
    pub share: [f32; BLOCK],
}

/// A whole number as an integer. One that is far outside any image stays outside, as does a NaN.
#[inline(always)]
fn to_index(whole: f32) -> i32 {
    const FAR: f32 = (1 << 30) as f32;
    let near = if whole > -FAR { whole } else { -FAR };
    let near = if near < FAR { near } else { FAR };
    // SAFETY: `near` is a number between two that fit.
    unsafe { near.to_int_unchecked() }
}

impl Mode {
    /// Where an index outside `0..size` leads.
    #[inline(always)]
    pub fn address(self, indices: [i32; BLOCK], size: i32) -> [i32; BLOCK] {
        match self.addressing {
            Addressing::None | Addressing::Border => indices,
            Addressing::ClampToEdge | Addressing::Mirror => each(|lane| indices[lane].min(size - 1).max(0)),
            Addressing::Repeat => each(|lane| match indices[lane] {
                ..0 => size - 1,
                index if index >= size => 0,
                index => index,
            }),
        }
    }

    #[inline(always)]
    pub fn taps(self, coordinates: &[u32; BLOCK], size: i32) -> Taps {
        let given = |lane: usize| f32::from_bits(coordinates[lane]);
        let scale = if self.is_normalized { size as f32 } else { 1.0 };
        let place: [f32; BLOCK] = match self.addressing {
            Addressing::Repeat => each(|lane| (given(lane) - given(lane).floor()) * scale),
            Addressing::Mirror => {
                each(|lane| (given(lane) - 2.0 * (0.5 * given(lane)).round_ties_even()).abs() * scale)
            }
            _ => each(|lane| given(lane) * scale),
        };
        let centre = if self.is_linear { 0.5 } else { 0.0 };
        let whole: [f32; BLOCK] = each(|lane| (place[lane] - centre).floor());
        let first: [i32; BLOCK] = each(|lane| to_index(whole[lane]));
        Taps {
            indices: [self.address(first, size), self.address(each(|lane| first[lane] + 1), size)],
            share: each(|lane| place[lane] - centre - whole[lane]),
        }
    }
}

/// An array's layer is never normalised, filtered or outside.
#[inline(always)]
pub fn layers(coordinates: &[u32; BLOCK], are_floats: bool, count: i32) -> [i32; BLOCK] {
    let nearest = |lane: usize| to_index(f32::from_bits(coordinates[lane]).round_ties_even());
    let layers: [i32; BLOCK] = if are_floats { each(nearest) } else { each(|lane| coordinates[lane] as i32) };
    each(|lane| layers[lane].min(count - 1).max(0))
}
