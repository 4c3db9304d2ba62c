//! The settings of what runs beside the sites.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How Weir learns from traffic.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = LearnerSettings)]
pub struct Learner {
    /// How long it watches before each lesson.
    #[schema(value_type = u32, minimum = 1)]
    pub window_seconds: NonZeroU32,
    /// The result caches of all sites together.
    pub cache_megabytes: u16,
    /// The verifier's share of one processor; 0 for no verifier.
    #[schema(maximum = 100)]
    pub verifier_percent: u8,
}

impl Learner {
    /// The length of a window.
    pub fn window(&self) -> Duration {
        Duration::from_secs(self.window_seconds.get().into())
    }
}

impl Default for Learner {
    fn default() -> Self {
        const MINUTE: NonZeroU32 = NonZeroU32::new(60).unwrap();
        Self { window_seconds: MINUTE, cache_megabytes: 8, verifier_percent: 5 }
    }
}

/// How events are kept, and where else they go.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = EventSettings)]
pub struct Events {
    /// Older events are deleted.
    pub retention_days: u32,
    /// The oldest are deleted to stay within this.
    pub retention_megabytes: u32,
    /// More headers and fields to mask, by a part of their name.
    pub masked_names: Vec<String>,
    /// The name of a file in the log folder, to get ModSecurity's JSON audit log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit_log: Option<String>,
    /// Each gets every event.
    pub syslog: Vec<Syslog>,
}

impl Default for Events {
    fn default() -> Self {
        Self {
            retention_days: 30,
            retention_megabytes: 2048,
            masked_names: Vec::new(),
            audit_log: None,
            syslog: Vec::new(),
        }
    }
}

/// A collector of RFC 5424 messages.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Syslog {
    /// `HOST:PORT`.
    pub address: String,
    /// How messages get there.
    #[serde(default)]
    pub transport: SyslogTransport,
    /// What they hold.
    #[serde(default)]
    pub format: SyslogFormat,
    /// For TLS, the authorities to trust, in PEM. Without it, the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trusted_certificates: Option<String>,
}

/// How messages get to a collector.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SyslogTransport {
    /// RFC 5426.
    #[default]
    Udp,
    /// RFC 6587, with octet counting.
    Tcp,
    /// RFC 5425.
    Tls,
}

/// How a message describes its event.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SyslogFormat {
    /// As the API does.
    #[default]
    Json,
    /// ArcSight's Common Event Format.
    Cef,
}

/// An ACME certificate authority. Naming one agrees to its terms of service.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acme {
    /// The URL of its directory.
    pub directory: String,
    /// An e-mail address for its notices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contact: Option<String>,
    /// The authorities to trust for that URL, in PEM. Without it, the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trusted_certificates: Option<String>,
}
