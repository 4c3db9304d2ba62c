//! An event as it is stored.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use weir_events::Event;

/// Its tables are larger than most events, so it serves for many.
pub struct Packer(ZlibEncoder<Vec<u8>>);

impl Packer {
    pub fn new() -> Self {
        Self(ZlibEncoder::new(Vec::new(), Compression::fast()))
    }

    pub fn pack(&mut self, event: &Event) -> io::Result<Vec<u8>> {
        self.0.write_all(&serde_json::to_vec(event)?)?;
        self.0.reset(Vec::new())
    }
}

/// None if the record is damaged.
pub fn unpack(record: &[u8]) -> Option<Event> {
    let mut json = Vec::with_capacity(4 * record.len());
    ZlibDecoder::new(record).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
