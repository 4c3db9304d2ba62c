//! One call for each connection to a Unix socket, and one answer: each a line of JSON. What follows
//! the call's line is its attachment.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const LONGEST_LINE: u64 = 256 << 20;

/// What a call comes to. An error is in words for the operator.
pub type Answer = Result<Value, String>;

/// Waits for the answer of whoever has `socket`.
pub fn call<T: DeserializeOwned>(
    socket: impl AsRef<Path>,
    call: &impl Serialize,
) -> Result<T, String> {
    call_with(socket, call, io::empty())
}

/// The same with an attachment.
pub fn call_with<T: DeserializeOwned>(
    socket: impl AsRef<Path>,
    call: &impl Serialize,
    mut attachment: impl Read,
) -> Result<T, String> {
    let mut exchange = || {
        let mut stream = UnixStream::connect(&socket)?;
        send(&stream, call)?;
        // One who has read enough to refuse it hangs up, and the answer says why.
        _ = io::copy(&mut attachment, &mut stream).and_then(|_| stream.shutdown(Shutdown::Write));
        receive(&mut BufReader::new(stream))
    };
    let silent = |error| Err(format!("nothing answers at {}: {error}", socket.as_ref().display()));
    exchange().unwrap_or_else(silent)
}

/// Opens `socket` with these permissions, and answers each call on a thread of its own.
pub fn serve<C: DeserializeOwned>(
    socket: impl AsRef<Path>,
    mode: u32,
    answer: impl Fn(C, &mut dyn Read) -> Answer + Send + Sync + 'static,
) -> io::Result<()> {
    // An earlier process may have left it.
    _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket)?;
    fs::set_permissions(&socket, Permissions::from_mode(mode))?;
    let answer = Arc::new(answer);
    thread::Builder::new().spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            // Whatever fails, the caller finds its connection closed, and reports that.
            _ = thread::Builder::new().spawn(move || {
                let mut input = BufReader::new(&stream);
                let call = receive(&mut input).map_err(|error| format!("no such call: {error}"));
                send(&stream, &call.and_then(|call| answer(call, &mut input)))
            });
        }
    })?;
    Ok(())
}

/// Any result as an answer.
pub fn answer(result: Result<impl Serialize, impl std::fmt::Display>) -> Answer {
    let value = result.map_err(|error| format!("{error:#}"))?;
    serde_json::to_value(value).map_err(|error| error.to_string())
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    input.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
