//! Why a module is refused.

use std::fmt::Display;

/// A sentence fit for a build log. It starts with the place, from the outside in.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<str>);

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(super) fn new(problem: impl Display) -> Error {
        Error(problem.to_string().into())
    }

    pub(super) fn within(self, place: impl Display) -> Error {
        Error::new(format_args!("{place}: {self}"))
    }
}

/// Returns an error with a formatted sentence.
macro_rules! refuse {
    ($($sentence:tt)*) => {
        return Err($crate::spirv::Error::new(format_args!($($sentence)*)))
    };
}
pub(super) use refuse;
