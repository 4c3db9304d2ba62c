//! The directives that configure the engine, grouped by the kind of value they take.

#![expect(missing_docs, reason = "variants are SecLang's own names, without `Sec`")]

use std::path::PathBuf;

use strum::{Display, EnumIter, EnumString, VariantNames};

/// A directive that is not about any one rule.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Switch(SwitchSetting, bool),
    Number(NumberSetting, u64),
    Text(TextSetting, Vec<u8>),
    Path(PathSetting, PathBuf),
    RuleEngine(EngineMode),
    RequestBodyLimitAction(LimitAction),
    ResponseBodyLimitAction(LimitAction),
    ResponseBodyMimeType(Vec<Vec<u8>>),
    ResponseBodyMimeTypesClear,
    ArgumentSeparator(u8),
    /// The file and the code page.
    UnicodeMapFile(PathBuf, u32),
    AuditEngine(AuditEngine),
    AuditLogType(AuditType),
    AuditLogFormat(AuditFormat),
    RemoteRulesFailAction(FailAction),
}

/// Directives that take `On` or `Off`.
#[derive(Clone, Copy, Debug, Display, EnumIter, EnumString, Eq, PartialEq)]
#[strum(ascii_case_insensitive)]
pub enum SwitchSetting {
    RequestBodyAccess,
    ResponseBodyAccess,
    StatusEngine,
    TmpSaveUploadedFiles,
    UploadKeepFiles,
    XmlExternalEntity,
    // Features of version 2, which version 3 lets a file turn off but not on.
    ConnEngine,
    ContentInjection,
    DisableBackendCompression,
    HashEngine,
    InterceptOnError,
    RuleInheritance,
}

impl SwitchSetting {
    /// Whether only `Off` is allowed.
    pub fn is_obsolete(self) -> bool {
        self as u8 >= Self::ConnEngine as u8
    }
}

/// Directives that take a whole number. File modes hold their octal digits as a decimal number.
#[derive(Clone, Copy, Debug, Display, EnumIter, EnumString, Eq, PartialEq)]
#[strum(ascii_case_insensitive)]
pub enum NumberSetting {
    ArgumentsLimit,
    AuditLogDirMode,
    AuditLogFileMode,
    CollectionTimeout,
    CookieFormat,
    DebugLogLevel,
    PcreMatchLimit,
    PcreMatchLimitRecursion,
    RequestBodyJsonDepthLimit,
    RequestBodyLimit,
    RequestBodyNoFilesLimit,
    ResponseBodyLimit,
    UploadFileLimit,
    UploadFileMode,
}

/// Directives that take free text.
#[derive(Clone, Copy, Debug, Display, EnumIter, EnumString, Eq, PartialEq)]
#[strum(ascii_case_insensitive)]
pub enum TextSetting {
    AuditLogParts,
    AuditLogRelevantStatus,
    ComponentSignature,
    HttpBlKey,
    WebAppId,
}

/// Directives that take a file or folder.
#[derive(Clone, Copy, Debug, Display, EnumIter, EnumString, Eq, PartialEq)]
#[strum(ascii_case_insensitive)]
pub enum PathSetting {
    AuditLog,
    AuditLog2,
    AuditLogStorageDir,
    DataDir,
    DebugLog,
    GeoLookupDb,
    TmpDir,
    UploadDir,
}

/// Whether rules run, and whether they block.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, PartialEq, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum EngineMode {
    On,
    Off,
    DetectionOnly,
}

/// What becomes of a body over its limit.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, PartialEq, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum LimitAction {
    /// It is refused.
    Reject,
    /// Its start is inspected and the rest is not.
    ProcessPartial,
}

/// Which transactions go to the audit log.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, PartialEq, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum AuditEngine {
    On,
    Off,
    RelevantOnly,
}

/// Where audit records go: one file, a file each, or a server.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, PartialEq, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum AuditType {
    Serial,
    #[strum(to_string = "Concurrent", serialize = "Parallel")]
    Concurrent,
    Https,
}

/// How audit records are written.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, PartialEq, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum AuditFormat {
    Native,
    Json,
}

/// What to do when remote rules cannot be fetched.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, PartialEq, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum FailAction {
    Abort,
    Warn,
}
