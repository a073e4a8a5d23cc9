//! Says why a work-item makes its launch fail.

use weftcl_ir::AbortCause;

use super::printf::read_string;
use super::{ValidCall, lanes_of};

const MAX_TEXT_BYTES: usize = 400;

pub fn run(cause: AbortCause, call: ValidCall<'_>) {
    let Some(lane) = lanes_of(call.0.active).next() else { return };
    let text = |index: usize| {
        let bytes = read_string(call, call.word(index, lane), MAX_TEXT_BYTES).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    call.0.context.abort(lane, &|| match cause {
        AbortCause::Assertion => {
            format!("fails the assertion `{}` at {}:{}", text(0), text(1), call.word(2, lane))
        }
        AbortCause::ArrayTooLong => "has no room for a private array of that length".into(),
    });
}
