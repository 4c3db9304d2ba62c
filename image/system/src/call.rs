//! All that root does for the other services.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_config::{Invalid, System};

/// What the API can ask.
#[derive(Deserialize, Serialize)]
pub enum Call {
    /// For a [`Status`](crate::Status).
    Status,
    /// For a [`Unit`](crate::Unit) by the name of each service.
    Services,
    /// Whether this machine has the ports that these name: for an optional [`Invalid`].
    Check(System),
    /// Puts these in force, now and at each boot.
    Configure(Settings),
    /// Writes the attached bundle to the other slot, and answers with its version.
    Update,
    /// For what the system's own tools say, by the name of a file to hold each.
    Reports,
    /// Answers, and then reboots.
    Reboot,
    /// Answers, and then turns the machine off.
    PowerOff,
}

/// What the console can ask.
#[derive(Deserialize, Serialize)]
pub enum LocalCall {
    /// Anything that the API can.
    Usual(Box<Call>),
    /// For [`Credentials`].
    Credentials,
    /// For each [`Disk`] that can be installed to.
    Disks,
    /// Erases that disk, if it is still as described, and copies the running image to it.
    Install(Disk),
    /// Reboots, and erases the state partition on the way.
    FactoryReset,
}

/// What the system follows.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Settings {
    /// The configuration's.
    pub system: System,
    /// Without them, the SNMP agent stays off.
    pub snmp: Option<SnmpSecrets>,
}

/// The passphrases of the SNMP user.
#[derive(Clone, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SnmpSecrets {
    /// For SHA-256.
    #[schema(format = Password, min_length = 12, max_length = 128)]
    pub authentication: String,
    /// For AES.
    #[schema(format = Password, min_length = 12, max_length = 128)]
    pub privacy: String,
}

impl SnmpSecrets {
    /// Finds one that snmpd could not take.
    pub fn validate(&self) -> Result<(), Invalid> {
        let is_plain = |it: u8| (b' '..=b'~').contains(&it) && !b"\"\\".contains(&it);
        for (field, text) in [("authentication", &self.authentication), ("privacy", &self.privacy)]
        {
            if !(12..=128).contains(&text.len()) || !text.bytes().all(is_plain) {
                let problem = "give 12 to 128 characters of ASCII, without \" and \\";
                return Err(Invalid::new(field, problem));
            }
        }
        Ok(())
    }
}

/// How the console gets into the API.
#[derive(Deserialize, Serialize)]
pub struct Credentials {
    /// An admin's.
    pub token: String,
    /// The API's, in PEM.
    pub certificate: String,
    /// While there is no user.
    pub setup_code: Option<String>,
}

/// A disk of the machine.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Disk {
    /// Such as `sda`.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// If it tells.
    pub model: Option<String>,
    /// If it tells.
    pub serial: Option<String>,
}
