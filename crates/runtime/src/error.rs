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
#[macro_export]
macro_rules! error {
    ($code:expr, $($message:tt)+) => { $crate::Error::new($code, format_args!($($message)+)) };
}

/// Returns an [`Error`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}
