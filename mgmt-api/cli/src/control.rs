//! What the API's process asks of `weir run`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_server::{Host, HostStatus};
use weir_system::rpc;

/// A method of [`Host`]. The answer is its result.
#[derive(Deserialize, Serialize)]
pub enum Call {
    Test(PathBuf),
    Activate(PathBuf),
    Preview(String),
    Status,
}

/// The [`Host`] behind this socket.
pub struct Remote(pub PathBuf);

impl Host for Remote {
    fn test(&self, folder: &Path) -> Result<(), String> {
        rpc::call(&self.0, &Call::Test(folder.to_owned()))
    }

    fn activate(&self, folder: &Path) -> Result<(), String> {
        rpc::call(&self.0, &Call::Activate(folder.to_owned()))
    }

    fn preview(&self, question: String) -> Result<String, String> {
        rpc::call(&self.0, &Call::Preview(question))
    }

    fn status(&self) -> Result<HostStatus, String> {
        rpc::call(&self.0, &Call::Status)
    }
}
