//! Finds the pixels that a coordinate selects along one axis, following OpenCL's addressing and filter modes.

use weftcl_host::cpu::vectorised;

use super::BLOCK;
use crate::{LANES, Sampler, each};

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
    pub has_coarse_weights: bool,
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
        Mode { addressing, is_normalized, is_linear, has_coarse_weights: bits & 0x100 != 0 }
    }
}

/// The pixels on both sides of a coordinate, and the second one's filter weight. An index may be outside the image.
pub struct Taps {
    indices: [[i32; LANES]; 2],
    shares: [f32; LANES],
}

impl Taps {
    pub const NONE: Taps = Taps { indices: [[0; LANES]; 2], shares: [0.0; LANES] };

    /// The indices on one side, for the block that starts at lane `first`.
    #[inline(always)]
    pub fn indices(&self, side: usize, first: usize) -> &[i32; BLOCK] {
        &self.indices[side].as_chunks().0[first / BLOCK]
    }

    #[inline(always)]
    pub fn shares(&self, side: usize, first: usize) -> [f32; BLOCK] {
        let (shares, start) = (&self.shares.as_chunks::<BLOCK>().0[first / BLOCK], [1.0, 0.0][side]);
        each(|lane| (start - shares[lane]).abs())
    }
}

/// Adding this and taking it away again rounds a weight to eight bits, as a GPU's filter has them.
pub const WEIGHT_PIVOT: f32 = (1 << 15) as f32;
pub const FAR: f32 = (1 << 30) as f32;

/// A whole number as an integer. One that is far outside any image stays outside, as does a NaN.
#[inline(always)]
fn to_index(whole: f32) -> i32 {
    let near = if whole > -FAR { whole } else { -FAR };
    let near = if near < FAR { near } else { FAR };
    // SAFETY: `near` is a number between two that fit.
    unsafe { near.to_int_unchecked() }
}

vectorised! {
    /// Kept out of line, where its plain loops over all lanes vectorise well.
    pub fn find_taps(taps: &mut Taps, mode: Mode, coordinates: &[u32; LANES], are_floats: bool, size: i32) = fill_taps
}

#[inline(always)]
fn fill_taps(taps: &mut Taps, mode: Mode, coordinates: &[u32; LANES], are_floats: bool, size: i32) {
    let Taps { indices: [first, second], shares } = taps;
    if are_floats {
        let scale = if mode.is_normalized { size as f32 } else { 1.0 };
        let centre = if mode.is_linear { 0.5 } else { 0.0 };
        for lane in 0..LANES {
            let given = f32::from_bits(coordinates[lane]);
            let folded = match mode.addressing {
                Addressing::Repeat => given - given.floor(),
                Addressing::Mirror => (given - 2.0 * (0.5 * given).round_ties_even()).abs(),
                _ => given,
            };
            let place = folded * scale - centre;
            (first[lane], shares[lane]) = (to_index(place.floor()), place - place.floor());
            second[lane] = first[lane] + 1;
        }
        if mode.has_coarse_weights {
            *shares = each(|lane| (shares[lane] + WEIGHT_PIVOT) - WEIGHT_PIVOT);
        }
    } else {
        *first = each(|lane| coordinates[lane] as i32);
    }
    for indices in &mut taps.indices[..1 + usize::from(mode.is_linear)] {
        match mode.addressing {
            Addressing::None | Addressing::Border => {}
            Addressing::ClampToEdge | Addressing::Mirror => {
                *indices = each(|at| indices[at].min(size - 1).max(0))
            }
            Addressing::Repeat => {
                *indices = each(|at| match indices[at] {
                    ..0 => size - 1,
                    index if index >= size => 0,
                    index => index,
                });
            }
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
