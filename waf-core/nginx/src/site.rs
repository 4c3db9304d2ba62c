//! A server's rules, and the inspections that a worker keeps ready for it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use weir_engine::Engine;
use weir_loader::{EngineKind, Options};

use crate::grpc::Services;
use crate::inspection::Inspection;

/// The most inspections kept for later requests, which bounds what a burst leaves behind.
const MAX_IDLE: usize = 512;

/// Made in the master process. Each worker gets its own copy by `fork`, and with it shares the
/// memory of the compiled rules.
pub struct Site {
    engine: Arc<dyn Engine>,
    #[expect(clippy::vec_box, reason = "nginx holds an inspection by its address")]
    idle: Vec<Box<Inspection>>,
    pub grpc: Services,
}

impl Site {
    /// Loads `weir_rules FILE [engine=ENGINE] [cache=DIR] [state=DIR]`.
    pub fn open(file: &[u8], parameters: &[&[u8]]) -> Result<Self, String> {
        let path = |bytes| Path::new(OsStr::from_bytes(bytes));
        let mut kind = EngineKind::Core;
        let mut options = Options::default();
        for parameter in parameters {
            if let Some(name) = parameter.strip_prefix(b"engine=") {
                let name = String::from_utf8_lossy(name);
                kind = name.parse::<EngineKind>().map_err(|error| error.to_string())?;
            } else if let Some(dir) = parameter.strip_prefix(b"cache=") {
                options.cache_dir = Some(path(dir).into());
            } else if let Some(dir) = parameter.strip_prefix(b"state=") {
                options.state_dir = Some(path(dir).into());
            } else {
                return Err(format!("unknown parameter \"{}\"", parameter.escape_ascii()));
            }
        }
        let loaded = crate::load(kind, path(file), &options).map_err(|error| error.to_string())?;
        Ok(Self { engine: loaded.engine, idle: Vec::new(), grpc: Services::default() })
    }

    /// An inspection for a new request.
    pub fn begin(&mut self) -> Box<Inspection> {
        self.idle.pop().unwrap_or_else(|| Box::new(Inspection::new(&*self.engine)))
    }

    /// Takes back an inspection, at whatever stage.
    pub fn release(&mut self, mut inspection: Box<Inspection>) {
        if self.idle.len() < MAX_IDLE && inspection.recycle() {
            self.idle.push(inspection);
        }
    }
}
