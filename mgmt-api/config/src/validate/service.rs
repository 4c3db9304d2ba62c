//! Checks the settings of what runs beside the sites.

use super::{Field, forms};
use crate::{Acme, Events, Invalid, Learner, SyslogTransport};

const DAY: u32 = 86_400;

impl Learner {
    pub(super) fn validate(&self, at: &Field) -> Result<(), Invalid> {
        at.key("window_seconds").within(self.window_seconds.get(), 1..=DAY)?;
        at.key("cache_megabytes").within(self.cache_megabytes, 0..=1024)?;
        at.key("verifier_percent").within(self.verifier_percent, 0..=100)
    }
}

impl Events {
    pub(super) fn validate(&self, at: &Field) -> Result<(), Invalid> {
        at.key("retention_days").within(self.retention_days, 1..=36_500)?;
        at.key("retention_megabytes").within(self.retention_megabytes, 1..=u32::MAX)?;
        at.key("masked_names").texts(&self.masked_names, forms::part_of_name)?;
        at.key("audit_log").text(self.audit_log.as_deref(), |file| match file.contains('/') {
            true => Err("give a file's name alone: it goes into Weir's log folder".to_owned()),
            false => forms::name(file),
        })?;
        for (index, (at, syslog)) in at.key("syslog").items(&self.syslog).enumerate() {
            at.key("address").text(Some(&syslog.address), forms::host_and_port)?;
            at.require(!self.syslog[..index].contains(syslog), "the collector is there twice")?;
            let (at, trusted) = (at.key("trusted_certificates"), &syslog.trusted_certificates);
            let is_used = syslog.transport == SyslogTransport::Tls;
            at.require(is_used || trusted.is_none(), "they are only for the transport `tls`")?;
            at.text(trusted.as_deref(), forms::certificates)?;
        }
        Ok(())
    }
}

impl Acme {
    pub(super) fn validate(&self, at: &Field) -> Result<(), Invalid> {
        at.key("directory").text(Some(&self.directory), forms::https_url)?;
        at.key("contact").text(self.contact.as_deref(), forms::mail_address)?;
        at.key("trusted_certificates")
            .text(self.trusted_certificates.as_deref(), forms::certificates)
    }
}
