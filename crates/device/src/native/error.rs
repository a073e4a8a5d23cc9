//! Why a kernel gets no native code.

use std::io;

use weftcl_codegen::CodegenError;
use weftcl_host::toolchain::Failure;

#[derive(Debug, thiserror::Error)]
pub enum NoCode {
    #[error(transparent)]
    Codegen(#[from] CodegenError),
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
    #[error("clang's output does not tell how much stack it needs")]
    NoStackSizes,
    #[error("its code needs {0} bytes of stack")]
    DeepStack(usize),
    #[error("the system gives no memory for code: {0}")]
    NoPages(#[from] io::Error),
    #[error("the system gives no thread to compile on: {0}")]
    NoThread(io::Error),
}

impl NoCode {
    /// Whether the cause may lie with the machine and not with the kernel, so that another try is worthwhile.
    pub fn is_transient(&self) -> bool {
        matches!(self, NoCode::Clang(_) | NoCode::NoObject(_) | NoCode::NoPages(_) | NoCode::NoThread(_))
    }
}
