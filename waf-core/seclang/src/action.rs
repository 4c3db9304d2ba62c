//! What a rule says about itself, and what it does when it matches.

use std::path::PathBuf;

use strum::{EnumCount, EnumIter, FromRepr};

use crate::{
    AuditEngine, BodyProcessor, EngineMode, RuleSelector, Selection, Template, Transformation,
    Variable,
};

/// When in a transaction a rule runs. The discriminant is SecLang's number.
#[derive(Clone, Copy, Debug, EnumCount, EnumIter, Eq, FromRepr, Ord, PartialEq, PartialOrd)]
pub enum Phase {
    /// Before anything of the request is known but its addresses.
    Connection,
    /// After the request's headers.
    RequestHeaders,
    /// After the request's body.
    RequestBody,
    /// After the response's headers.
    ResponseHeaders,
    /// After the response's body.
    ResponseBody,
    /// After the response has been sent.
    Logging,
}

/// One member of a rule's action list.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// `id`.
    Id(u32),
    /// `phase`.
    Phase(Phase),
    /// `chain`.
    Chain,
    /// `msg`.
    Message(Template),
    /// `logdata`.
    LogData(Template),
    /// `tag`.
    Tag(Template),
    /// `severity`, from 0 (emergency) to 7 (debug).
    Severity(u8),
    /// `rev`.
    Revision(Vec<u8>),
    /// `ver`.
    Version(Vec<u8>),
    /// `maturity`.
    Maturity(u32),
    /// `accuracy`.
    Accuracy(u32),
    /// `t:` with any name but `none`.
    Transform(Transformation),
    /// `t:none`.
    ClearTransformations,
    /// `capture`.
    Capture,
    /// `multiMatch`.
    MultiMatch,
    /// `xmlns:prefix=uri`.
    Namespace(Vec<u8>, Vec<u8>),
    /// `log` or `nolog`.
    Log(bool),
    /// `auditlog` or `noauditlog`.
    AuditLog(bool),
    /// `pass`, `deny`, `drop`, `allow` or `redirect`.
    Disrupt(Disruption),
    /// `block`: the disruptive action of the phase's `SecDefaultAction`.
    Block,
    /// `status`.
    Status(u16),
    /// `skip`.
    Skip(u32),
    /// `skipAfter`.
    SkipAfter(Vec<u8>),
    /// `setvar`.
    SetVar(SetVar),
    /// `expirevar:collection.name=seconds`.
    ExpireVar(Variable, Template, Template),
    /// `initcol:collection=key`; `setsid`, `setuid` and `setrsc` with their collections.
    OpenCollection(Variable, Template),
    /// `setenv:name=value`.
    SetEnv(Template),
    /// `exec`, with a Lua script.
    Exec(PathBuf),
    /// `ctl`.
    Control(Control),
}

/// The actions that decide the fate of a transaction.
#[derive(Clone, Debug, PartialEq)]
pub enum Disruption {
    /// Go on with the next rule.
    Pass,
    /// Block.
    Deny,
    /// Block; libmodsecurity 3 does not close the connection.
    Drop,
    /// Skip later rules.
    Allow(Allow),
    /// Block with a redirection to this URL.
    Redirect(Template),
}

/// How far `allow` reaches.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Allow {
    /// To the end of this phase.
    Phase,
    /// To the end of the request.
    Request,
    /// To the logging phase.
    Transaction,
}

/// A `setvar` action.
#[derive(Clone, Debug, PartialEq)]
pub struct SetVar {
    /// `TX` or a persistent collection.
    pub collection: Variable,
    /// The member.
    pub name: Template,
    /// What becomes of it.
    pub assignment: Assignment<Template>,
}

/// What `setvar` does to a member, with an operand of type `T`.
#[derive(Clone, Debug, PartialEq)]
pub enum Assignment<T> {
    /// `name=value`; `name` alone sets 1.
    Set(T),
    /// `name=+value`.
    Add(T),
    /// `name=-value`.
    Subtract(T),
    /// `!name`.
    Remove,
}

/// A `ctl` action: a change of configuration for the rest of the transaction.
#[derive(Clone, Debug, PartialEq)]
pub enum Control {
    /// `auditEngine`.
    AuditEngine(AuditEngine),
    /// `auditLogParts`: whether to add the parts, and their letters.
    AuditLogParts(bool, Vec<u8>),
    /// `forceRequestBodyVariable`. `REQUEST_BODY` is always set in version 3.
    ForceRequestBodyVariable(bool),
    /// `requestBodyAccess`.
    RequestBodyAccess(bool),
    /// `requestBodyProcessor`.
    RequestBodyProcessor(BodyProcessor),
    /// `ruleEngine`.
    RuleEngine(EngineMode),
    /// `ruleRemoveById`, `ruleRemoveByTag` or `ruleRemoveByMsg`.
    RemoveRules(RuleSelector),
    /// `ruleRemoveTargetById`, `ruleRemoveTargetByTag` or `ruleRemoveTargetByMsg`.
    RemoveTarget(RuleSelector, Selection),
}
