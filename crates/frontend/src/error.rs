//! Input that the front end refuses. The caller knows which of OpenCL's codes goes with it.

/// A sentence that says what is wrong with build options or a program binary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(pub String);

/// Makes an [`InvalidInput`] from a format string.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::InvalidInput(format!($($message)+)) };
}

pub(crate) use invalid;
