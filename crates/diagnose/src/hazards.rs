//! The part of the `portability` check that is about memory which a GPU does not share with the host.

use std::ops::Range;
use std::sync::Weak;

use weftcl_host::config::{Check, settings};
use weftcl_runtime::Context;
use weftcl_runtime::observer::Hazard;

use super::finding::Findings;
use super::objects::Objects;
use super::site::CallSite;

#[derive(Default)]
pub struct Hazards {
    /// The objects that use the application's memory: the address of each, those bytes, and whether kernels may write it.
    lent: Vec<(u64, Range<u64>, bool)>,
}

impl Hazards {
    pub fn note(
        &mut self,
        context: &Weak<Context>,
        hazard: Hazard<'_>,
        objects: &Objects,
        findings: &mut Findings,
    ) {
        let name = |object| objects.at(object).map_or("an object".into(), ToString::to_string);
        let origin = |object| objects.at(object).map_or(String::new(), |it| it.site.line());
        let (key, text) = match hazard {
            Hazard::Undeclared { kernel, .. } | Hazard::ImageInPlace { kernel, .. }
                if settings().ignored.covers(Check::Portability, kernel) =>
            {
                return;
            }
            Hazard::HostWrite { object, offset } => {
                let place = CallSite::here().line();
                let text = format!(
                    "the host wrote offset {offset} of {} without a map for writing, so a GPU would not see that\n  \
                     it was made{}\n  it is used next{place}\n  map it for writing first, and unmap it afterwards",
                    name(object),
                    origin(object)
                );
                (format!("write{}{place}", origin(object)), text)
            }
            Hazard::HostMemory { object, bytes, is_writable } => {
                let clashes = |(_, theirs, writes): &&(u64, Range<u64>, bool)| {
                    theirs.start < bytes.end && bytes.start < theirs.end && (is_writable || *writes)
                };
                let earlier = self.lent.iter().find(clashes).map(|it| it.0);
                self.lent.push((object, bytes, is_writable));
                let Some(earlier) = earlier else { return };
                let text = format!(
                    "two objects use the same memory of the host, and a GPU gives each a copy of its own\n  \
                     {} is made{}\n  make one buffer, and sub-buffers of it",
                    name(object),
                    origin(object)
                );
                (format!("shared{}{}", origin(earlier), origin(object)), text)
            }
            Hazard::Undeclared { kernel, object } => {
                let text = format!(
                    "kernel {kernel} follows a stored pointer into {}, which a GPU need not have resident\n  \
                     it was made{}\n  declare it with clSetKernelExecInfo",
                    name(object),
                    origin(object)
                );
                (format!("undeclared {kernel}"), text)
            }
            Hazard::ImageInPlace { kernel, object } => {
                let text = format!(
                    "kernel {kernel} gets {} both to read and to write\n  it was made{}\n  write to another image, or use read_write",
                    name(object),
                    origin(object)
                );
                (format!("in place {kernel}"), text)
            }
        };
        findings.report_to(context, Check::Portability, key, || text);
    }

    pub fn freed(&mut self, object: u64) {
        self.lent.iter().position(|it| it.0 == object).map(|place| self.lent.swap_remove(place));
    }
}
