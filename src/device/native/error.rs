//! Why a kernel gets no native code.

use std::io;

use crate::ir::VerifyError;
use crate::toolchain::Failure;

#[derive(Debug, thiserror::Error)]
pub enum NoCode {
    #[error("it has more than {0} instructions")]
    TooLarge(usize),
    #[error("no width suits it")]
    NoWidth,
    #[error("after {0}: {1}")]
    BrokenRule(&'static str, VerifyError),
    #[error("the code generator failed")]
    Panic,
    #[error("there is no clang")]
    NoClang,
    #[error("clang failed: {}", .0.to_string().trim_end())]
    Clang(#[from] Failure),
    #[error("clang's output is not an object file: {0}")]
    NoObject(#[from] object::Error),
    #[error("clang's output needs a real linker")]
    NeedsLinker,
    #[error("the system gives no memory for code: {0}")]
    NoPages(#[from] io::Error),
}
