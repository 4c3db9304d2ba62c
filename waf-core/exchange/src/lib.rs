//! What nginx's workers and Weir's services share. [`Rings`] carry [`Message`]s away from the
//! workers; the snapshot brings each site's lesson back, from a [`Publisher`] to its [`Reader`]s.
//!
//! A worker never waits for anything here, and any process may be killed at any point. This crate
//! must not know who reads what it carries.

mod archive;
mod area;
mod message;
mod recorder;
pub mod report;
mod ring;
mod sample;
mod snapshot;
mod trail;

pub use archive::{Archive, Archived, Archivist, Contents};
pub use area::{Area, Folders, Owner};
pub use message::{Content, Generation, Message, SiteId};
pub use recorder::{Recorder, Sampler};
pub use ring::{Consumer, Producer, Rings};
pub use sample::{Decision, LARGEST_SAMPLE, Sample};
pub use snapshot::{Placement, Publisher, Reader};
pub use trail::Trail;
