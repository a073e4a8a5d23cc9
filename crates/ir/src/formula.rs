//! Defines the traits through which the table of arithmetic gives an operation's code to the folder and the
//! interpreter.

/// What one lane of an IR value is in Rust. `()` stands for an operand that an operation lacks.
pub trait Lane: Copy + Default + 'static {
    fn from_word(word: u64) -> Self;
    /// The lane's bits, zero-extended.
    fn to_word(self) -> u64;
}

impl Lane for () {
    #[inline(always)]
    fn from_word(_: u64) {}

    #[inline(always)]
    fn to_word(self) -> u64 {
        0
    }
}

macro_rules! lanes {
    ($($lane:ty: |$word:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Lane for $lane {
            #[inline(always)]
            fn from_word($word: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

lanes! {
    u8: |word| word as u8, |value| value.into();
    u16: |word| word as u16, |value| value.into();
    u32: |word| word as u32, |value| value.into();
    u64: |word| word, |value| value;
    f32: |word| f32::from_bits(word as u32), |value| value.to_bits().into();
    f64: |word| f64::from_bits(word), |value| value.to_bits();
}

/// One operation at one type. It is total: every input gives a value.
pub trait Formula: 'static {
    type A: Lane;
    type B: Lane;
    type C: Lane;
    type Output: Lane;

    fn apply(a: Self::A, b: Self::B, c: Self::C) -> Self::Output;

    #[inline(always)]
    fn apply_to_words(a: u64, b: u64, c: u64) -> u64 {
        Self::apply(Lane::from_word(a), Lane::from_word(b), Lane::from_word(c)).to_word()
    }
}

/// Makes something, such as a loop over lanes, out of whichever formula the table picks.
pub trait FormulaUser {
    type Made;

    fn make<F: Formula>(self) -> Self::Made;
}
