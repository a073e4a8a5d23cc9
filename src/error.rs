//! An error is an OpenCL status code and a sentence with the offending values.

use crate::sys::cl_int;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message} (error {code})")]
pub struct Error {
    pub code: cl_int,
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[cold]
    pub fn new(code: cl_int, message: std::fmt::Arguments<'_>) -> Error {
        Error { code, message: message.to_string() }
    }
}

/// `error!(CODE, "format", ...)` makes an [`Error`].
macro_rules! error {
    ($code:expr, $($message:tt)+) => { $crate::error::Error::new($code, format_args!($($message)+)) };
}

/// Returns an [`Error`].
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error::error!($($error)+)) };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};
