//! Contexts: their devices, allocations and error callback.

use std::sync::Arc;

use super::allocation::PagePool;
use super::{AllocationTable, Custodian, Destructors, Device, Identity, QueueRegistry, callbacks};

type Notify = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub identity: Identity,
    pub destructors: Destructors,
    pub devices: Vec<Arc<Device>>,
    /// As the application gave them.
    pub properties: Vec<u64>,
    pub allocations: Arc<AllocationTable>,
    pub pool: Arc<PagePool>,
    pub device_queues: QueueRegistry,
    pub(super) custodian: Custodian,
    notify: Option<Notify>,
}

impl Context {
    pub fn new(devices: Vec<Arc<Device>>, properties: Vec<u64>, notify: Option<Notify>) -> Context {
        let (identity, destructors, allocations, pool, device_queues, custodian) = Default::default();
        Context {
            identity,
            destructors,
            devices,
            properties,
            allocations,
            pool,
            device_queues,
            custodian,
            notify,
        }
    }

    /// A blocking call is about to return.
    #[inline]
    pub fn return_to_host(&self) {
        if Custodian::is_needed() {
            self.custodian.seal_if_idle();
        }
    }

    /// Passes a message to the application's callback, on this thread.
    pub fn report(&self, message: &str) {
        if let Some(notify) = &self.notify {
            notify(message);
        }
    }

    /// The same, from a thread that must not call the application.
    pub fn report_later(self: &Arc<Context>, message: String) {
        if self.notify.is_some() {
            let context = self.clone();
            callbacks::defer(Box::new(move || context.report(&message)));
        }
    }
}
