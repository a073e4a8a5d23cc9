//! Why clang's output is refused.

use weftcl_spirv::{
    MAX_INITIALIZED_BYTES, MAX_INTEGER_BITS, MAX_PROGRAM_BYTES, MAX_TYPE_BYTES, MAX_TYPE_DEPTH,
    MAX_VALUE_SCALARS,
};

/// A few macros can expand to any length of text.
pub const MAX_TEXT_BYTES: usize = 512 << 20;
/// How deeply types and constants may nest in the text. This bounds the stack.
pub const MAX_NESTING: u32 = 256;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the driver cannot read this clang's output: it expected {expected} at \"{found}\"")]
    Malformed { expected: &'static str, found: String },
    #[error("clang's output is over the limit of {MAX_TEXT_BYTES} bytes")]
    TextTooLong,
    #[error("types nest more than {MAX_TYPE_DEPTH} deep, or constants more than {MAX_NESTING}")]
    TooDeep,
    #[error("a type is larger than the limit of {MAX_TYPE_BYTES} bytes")]
    TypeTooLarge,
    #[error("a vector has more than the limit of {MAX_VALUE_SCALARS} components")]
    VectorTooLong,
    #[error("an integer has more than the limit of {MAX_INTEGER_BITS} bits")]
    IntegerTooWide,
    #[error("initial values are over the limit of {MAX_INITIALIZED_BYTES} bytes")]
    TooMuchData,
    #[error("there is too little memory to translate the program")]
    OutOfMemory,
    #[error("the compiled program is over the limit of {MAX_PROGRAM_BYTES} bytes")]
    ProgramTooLarge,
    #[error("a name or a list of parameters is over SPIR-V's limit of 65535 words")]
    ListTooLong,
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{function} needs {need}, which {} lacks", weftcl_profile::profile())]
    NotOffered { function: String, need: &'static str },
    #[error("{place}: {cause}")]
    Within { place: String, cause: Box<Error> },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn unsupported(what: impl ToString) -> Error {
        Error::Unsupported(what.to_string())
    }

    pub fn within(self, place: impl ToString) -> Error {
        match self {
            Error::OutOfMemory => self,
            _ => Error::Within { place: place.to_string(), cause: Box::new(self) },
        }
    }
}
