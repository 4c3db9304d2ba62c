//! The exchange through its public interface, in real shared memory.

mod archive;
mod area;
mod rings;
mod samples;
mod snapshot;

const TMPFS: &str = "/dev/shm";
