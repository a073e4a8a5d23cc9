//! What the threads share that run one submission of a launch.

use std::sync::Arc;

use weftcl_builtins::DeviceQueues;
use weftcl_checks::Inspection;
use weftcl_exec::{Fault, Footprint, LaunchOutput};

#[derive(Debug, Default)]
pub struct Outcome {
    pub(crate) output: LaunchOutput,
    pub(crate) inspection: Option<Box<Inspection>>,
    /// See [`crate::Overseer::takes_over`].
    pub(crate) is_taken_over: std::sync::OnceLock<bool>,
}

impl Outcome {
    /// Keeps the launch in the interpreter, which fills in the footprint, checks barriers and runs probes.
    pub fn watched(footprint: Footprint) -> Outcome {
        Outcome {
            output: LaunchOutput::watched(footprint),
            inspection: Some(Box::default()),
            ..Outcome::default()
        }
    }

    pub fn set_device_queues(&mut self, queues: Arc<dyn DeviceQueues>) {
        self.output.set_device_queues(queues);
    }

    pub fn output(&self) -> &LaunchOutput {
        &self.output
    }

    #[inline]
    pub fn footprint(&self) -> Option<&Footprint> {
        self.output.footprint()
    }

    #[inline]
    pub fn take_printed(&mut self) -> Vec<u8> {
        self.output.take_printed()
    }

    #[inline]
    pub fn take_faults(&mut self) -> Vec<Fault> {
        self.output.take_faults()
    }
}
