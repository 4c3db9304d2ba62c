//! What the appliance's services share: where things are, and the calls of its privileged helper.
//!
//! The helper itself is this crate's program. Neither must know how rules are matched.

mod call;
mod layout;
pub mod notify;
pub mod paths;
pub mod rpc;
mod status;

pub use call::{Call, Credentials, Disk, LocalCall, Settings, SnmpSecrets};
pub use layout::{Layout, credential, image_version};
pub use status::{Link, Process, Slot, SlotState, Status, Unit, Usage};
