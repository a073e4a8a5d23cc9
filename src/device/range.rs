//! The index space of a launch.

/// Unused dimensions have an offset of 0 and sizes of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    /// The product fits in a `usize`. A size of zero makes an empty launch.
    pub global: [usize; 3],
    /// Need not divide `global`: the last group of a dimension is then smaller.
    pub local: [usize; 3],
}
