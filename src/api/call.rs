//! The wrappers that turn an entry point's `Result` into a status code. No panic gets past them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::prelude::*;
use crate::config::{Topic, log};
use crate::error::Error;

/// Runs the body of a call on `subject`, whose context hears of a failure.
pub fn guard<S: Object, T, F: FnOnce() -> Result<T>>(
    subject: Handle<S>,
    errcode: Out<cl_int>,
    body: F,
) -> Option<T> {
    let result = run(subject, body);
    errcode.set(*result.as_ref().err().unwrap_or(&CL_SUCCESS));
    result.ok()
}

fn run<S: Object, T, F: FnOnce() -> Result<T>>(subject: Handle<S>, body: F) -> Result<T, cl_int> {
    let result = catch_unwind(AssertUnwindSafe(body));
    result.unwrap_or_else(|_| Err(error!(CL_OUT_OF_RESOURCES, "internal error in the driver"))).map_err(
        |error| {
            report(
                std::any::type_name::<F>(),
                subject.get().ok().and_then(|subject| subject.owner().cloned()),
                &error,
            );
            error.code
        },
    )
}

/// For a call that returns its status.
pub fn status<S: Object>(subject: Handle<S>, body: impl FnOnce() -> Result<()>) -> cl_int {
    run(subject, body).err().unwrap_or(CL_SUCCESS)
}

/// For a call that returns a new object.
pub fn create<S: Object, T: Object, F: FnOnce() -> Result<T>>(
    subject: Handle<S>,
    errcode: Out<cl_int>,
    body: F,
) -> Handle<T> {
    guard(subject, errcode, || Arc::new(body()?).publish()).unwrap_or(Handle::NULL)
}

/// For a copy whose size the application chooses.
pub fn check_room(bytes: usize) -> Result<()> {
    ensure!(crate::os::has_room(bytes), CL_OUT_OF_HOST_MEMORY, "could not allocate {bytes} bytes");
    Ok(())
}

pub fn retain<T: Object>(object: Handle<T>) -> cl_int {
    status(object, || object.retain())
}

pub fn release<T: Object>(object: Handle<T>) -> cl_int {
    status(object, || object.release())
}

/// `body` is the name of a closure's type, which includes the entry point that it stands in.
#[cold]
fn report(body: &str, context: Option<Arc<Context>>, error: &Error) {
    let mut words = body.split(|c: char| !c.is_alphanumeric());
    let entry_point =
        words.find(|word| word.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase)));
    let message = entry_point.map_or_else(|| error.to_string(), |name| format!("{name}: {error}"));
    log(Topic::Errors, format_args!("{message}"));
    crate::diagnose::note_failed_call(&message);
    if let Some(context) = context {
        context.report(&message);
    }
}
