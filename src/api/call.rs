//! What `#[entry_point]` calls to turn a `Result` into a status code. No panic gets past it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use weftcl_host::config::{Topic, log};
use weftcl_runtime::Error;

use super::prelude::*;

/// What an entry point makes.
pub trait Returned {
    /// The type that C receives. Its default value stands for a failure.
    type InC: Default;

    fn into_c(self) -> Result<Self::InC>;
}

impl<T: Object> Returned for T {
    type InC = Handle<T>;

    fn into_c(self) -> Result<Handle<T>> {
        Arc::new(self).publish()
    }
}

impl<T: Object> Returned for Handle<T> {
    type InC = Handle<T>;

    fn into_c(self) -> Result<Handle<T>> {
        Ok(self)
    }
}

/// An address.
impl Returned for usize {
    type InC = usize;

    fn into_c(self) -> Result<usize> {
        Ok(self)
    }
}

/// For a call that returns its status. `listener` gives the context that hears of a failure.
#[inline]
pub fn status(
    name: &str,
    listener: impl FnOnce() -> Option<Arc<Context>>,
    body: impl FnOnce() -> Result<()>,
) -> cl_int {
    guarded(body).map_or_else(|error| report(name, listener(), &error), |()| CL_SUCCESS)
}

/// For a call that returns what it makes.
#[inline]
pub fn create<T: Returned>(
    name: &str,
    listener: impl FnOnce() -> Option<Arc<Context>>,
    errcode: Out<cl_int>,
    body: impl FnOnce() -> Result<T>,
) -> T::InC {
    let result = guarded(|| body()?.into_c());
    errcode.set(result.as_ref().map_or_else(|error| report(name, listener(), error), |_| CL_SUCCESS));
    result.unwrap_or_default()
}

#[inline]
fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(error!(CL_OUT_OF_RESOURCES, "internal error in the driver")))
}

#[cold]
fn report(name: &str, listener: Option<Arc<Context>>, error: &Error) -> cl_int {
    let message = format!("{name}: {error}");
    log(Topic::Errors, format_args!("{message}"));
    weftcl_diagnose::note_failed_call(name, error);
    listener.inspect(|context| context.report(&message));
    error.code
}

/// Checks that there is memory for a copy whose size the application chooses.
pub fn check_room(bytes: usize) -> Result<()> {
    ensure!(weftcl_host::os::has_room(bytes), CL_OUT_OF_HOST_MEMORY, "could not allocate {bytes} bytes");
    Ok(())
}
