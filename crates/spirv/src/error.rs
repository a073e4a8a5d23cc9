//! Why a module is refused.

use std::fmt::Display;

/// A sentence fit for a build log. It starts with the place, from the outside in.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{sentence}")]
pub struct Error {
    sentence: Box<str>,
    /// Memory ran out, and the module may be right.
    pub is_shortage: bool,
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(super) fn new(problem: impl Display) -> Error {
        Error { sentence: problem.to_string().into(), is_shortage: false }
    }

    pub(super) fn shortage(problem: impl Display) -> Error {
        Error { is_shortage: true, ..Error::new(problem) }
    }

    pub(super) fn malformed(error: weftcl_ir::VerifyError) -> Error {
        Error::new(error).within("the module is malformed")
    }

    pub(super) fn within(self, place: impl Display) -> Error {
        Error { sentence: format!("{place}: {self}").into(), ..self }
    }
}

/// Returns an error with a formatted sentence.
macro_rules! refuse {
    ($($sentence:tt)*) => {
        return Err($crate::Error::new(format_args!($($sentence)*)))
    };
}
pub(super) use refuse;
