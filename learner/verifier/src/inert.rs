//! Rewrites rules so that they touch nothing outside the process and remember nothing.
//!
//! The outcome stays the same for every request that is not skipped.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{MemfdFlags, memfd_create};
use weir_engine::list_files;
use weir_seclang::{
    Action, Directive, Document, Key, Located, Operator, OperatorKind, PathSetting, Piece,
    Selection, Setting, Template, Variable, locate,
};

/// Rules that the core can run, made harmless.
pub struct Inert {
    pub document: Document,
    /// Copies in memory of the data files. Rules are compiled again to explain a difference, when
    /// the files are out of reach, and may have changed.
    copies: Vec<File>,
}

impl Inert {
    pub fn new(mut document: Document) -> io::Result<Self> {
        let mut directives = std::mem::take(&mut document.directives);
        directives.retain(|directive| !names_a_log(&directive.value));
        let mut this = Self { document, copies: Vec::new() };
        for Located { value, at } in &mut directives {
            match value {
                Directive::Rule { operator, actions, .. } => {
                    this.operator(operator)?;
                    actions.retain(is_transient);
                }
                Directive::Action(actions)
                | Directive::DefaultAction(actions)
                | Directive::UpdateActions(_, actions) => actions.retain(is_transient),
                Directive::Setting(
                    Setting::UnicodeMapFile(file, _)
                    | Setting::Path(PathSetting::GeoLookupDb, file),
                ) => *file = this.copy(&locate(file, at))?.into(),
                _ => {}
            }
        }
        this.document.directives = directives;
        Ok(this)
    }

    fn operator(&mut self, written: &mut Located<Operator>) -> io::Result<()> {
        let Located { value: Operator { kind, parameter, .. }, at } = written;
        match (*kind, parameter.as_text()) {
            (OperatorKind::PmFromFile | OperatorKind::IpMatchFromFile, Some(names)) => {
                let copies: io::Result<Vec<_>> =
                    list_files(names, at).iter().map(|file| self.copy(file)).collect();
                *parameter = Template::text(copies?.join(" ").as_bytes());
            }
            // This asks no server, and a request that reaches it has read the environment.
            (OperatorKind::Rbl, _) => {
                let key = Some(Key::Name(Template::text(b"blocklist")));
                *kind = OperatorKind::Streq;
                *parameter =
                    Template(vec![Piece::Macro(Selection { variable: Variable::Env, key })]);
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the copy's path.
    fn copy(&mut self, file: &Path) -> io::Result<String> {
        let mut copy = File::from(memfd_create("weir-rule-data", MemfdFlags::CLOEXEC)?);
        io::copy(&mut File::open(file)?, &mut copy)?;
        let path = format!("/proc/self/fd/{}", copy.as_raw_fd());
        self.copies.push(copy);
        Ok(path)
    }
}

/// The library opens a log that is named, even if it is off.
fn names_a_log(directive: &Directive) -> bool {
    use PathSetting::*;
    matches!(
        directive,
        Directive::Setting(Setting::Path(AuditLog | AuditLog2 | AuditLogStorageDir | DebugLog, _))
    )
}

/// Without the others, the persistent collections stay empty. That is how the worker saw them,
/// or the request is skipped; as is one that reads the environment.
fn is_transient(action: &Located<Action>) -> bool {
    match &action.value {
        Action::SetVar(setvar) => !setvar.collection.is_persistent(),
        Action::ExpireVar(..) | Action::SetEnv(_) => false,
        _ => true,
    }
}
