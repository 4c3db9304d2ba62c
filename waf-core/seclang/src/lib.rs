//! SecLang, ModSecurity's rule language: text to syntax tree and back, with diagnostics.
//!
//! The parser is hand-written, since no library reads the language. It takes what libmodsecurity 3
//! takes, and also the forms that editors and ModSecurity 2 habits produce. This crate must not
//! know how rules run.

mod action;
mod body_processor;
mod diagnostic;
mod directive;
mod lines;
mod load;
mod operator;
mod parse;
mod print;
mod setting;
mod target;
mod transformation;
mod variable;

pub use action::{Action, Allow, Assignment, Control, Disruption, Phase, SetVar};
pub use body_processor::BodyProcessor;
pub use diagnostic::{Diagnostic, Located, Position};
pub use directive::{Directive, RuleSelector};
pub use lines::{decode, physical_lines};
pub use load::{Document, Sources, list_entries, load, load_with_sources, locate};
pub use operator::{Operator, OperatorKind};
pub use parse::parse;
pub use print::{is_printed_bare, print};
pub use setting::{
    AuditEngine, AuditFormat, AuditType, EngineMode, FailAction, LimitAction, NumberSetting,
    PathSetting, Setting, SwitchSetting, TextSetting,
};
pub use target::{Key, Piece, Selection, Target, TargetMode, Template};
pub use transformation::Transformation;
pub use variable::Variable;
