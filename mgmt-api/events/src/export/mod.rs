//! Sends events to other systems.

mod audit_file;
mod audit_record;
mod cef;
mod collector;
mod syslog;

use std::io;

pub use self::audit_file::AuditFile;
pub use self::collector::Collector;
use crate::Event;

/// Somewhere to send events. Its calls block, and after an error it starts afresh.
pub trait Sink: Send {
    /// Connects, or checks that it still is. Returns whether it is known to work.
    fn prepare(&mut self) -> io::Result<bool>;

    /// Call it after [`prepare`](Self::prepare).
    fn send(&mut self, event: &Event) -> io::Result<()>;
}
