//! What the API's process asks of `weir run`: one call for each connection to a Unix socket, and
//! one answer, both in JSON.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_server::{Host, HostStatus};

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

impl Remote {
    fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, String> {
        let exchange = || {
            let stream = UnixStream::connect(&self.0)?;
            send(&stream, call)?;
            receive(&stream)
        };
        exchange().unwrap_or_else(|error| Err(format!("weir run does not answer: {error}")))
    }
}

impl Host for Remote {
    fn test(&self, folder: &Path) -> Result<(), String> {
        self.call(&Call::Test(folder.to_owned()))
    }

    fn activate(&self, folder: &Path) -> Result<(), String> {
        self.call(&Call::Activate(folder.to_owned()))
    }

    fn preview(&self, question: String) -> Result<String, String> {
        self.call(&Call::Preview(question))
    }

    fn status(&self) -> Result<HostStatus, String> {
        self.call(&Call::Status)
    }
}

/// Takes one call from `stream`, and has `host` answer it.
pub fn answer(stream: &UnixStream, host: &impl Host) -> io::Result<()> {
    match receive(stream)? {
        Call::Test(folder) => send(stream, &host.test(&folder)),
        Call::Activate(folder) => send(stream, &host.activate(&folder)),
        Call::Preview(question) => send(stream, &host.preview(question)),
        Call::Status => send(stream, &host.status()),
    }
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&serde_json::to_vec(message)?)?;
    stream.shutdown(Shutdown::Write)
}

fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<T> {
    let mut message = Vec::new();
    stream.read_to_end(&mut message)?;
    Ok(serde_json::from_slice(&message)?)
}
