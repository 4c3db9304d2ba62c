//! Actions.

use weir_seclang::{
    Action, Assignment, Control, Disruption, Key, Located, Piece, Position, RuleSelector,
    Selection, SetVar, Template, is_printed_bare,
};

use super::files::absolute;
use super::{
    Order, Result, Translation, chains, encoded, inexpressible, is_plain, located, marker,
};

impl Translation<'_> {
    /// The actions of the directive at `at`.
    pub(super) fn actions(
        &mut self,
        written: &[Located<Action>],
        is_chained: bool,
        at: &Position,
    ) -> Result<Vec<Located<Action>>> {
        let mut actions = Vec::new();
        for Located { value, at } in written {
            let rewritten = self.action(value, at)?.into_iter().map(|it| located(it, at));
            match value {
                Action::Id(_) if is_chained => {}
                Action::ExpireVar(..) if !self.release.expires() => self.expiries.extend(rewritten),
                _ => actions.extend(rewritten),
            }
        }
        if !chains(written) {
            actions.append(&mut self.expiries);
        }
        // Without any, the library takes the next line for them. This one changes nothing.
        if actions.is_empty() {
            actions.push(located(Action::Accuracy(0), at));
        }
        Ok(actions)
    }

    fn action(&self, action: &Action, at: &Position) -> Result<Vec<Action>> {
        let exact = |text: &Template| match is_read_exactly(text) {
            true => Ok(self.seal.filled(text.clone())),
            false => Err(inexpressible(at, "this mix of quotes, commas and `%`")),
        };
        Ok(vec![match action {
            Action::Message(text) => Action::Message(self.for_log(text)),
            Action::LogData(text) => Action::LogData(self.for_log(text)),
            Action::Tag(text) => Action::Tag(self.for_log(text)),
            Action::Revision(text) | Action::Version(text) if text.is_empty() => return Ok(vec![]),
            Action::Revision(text) => Action::Revision(without(text, b"\"',")),
            Action::Version(text) => Action::Version(without(text, b"\"'")),
            Action::Disrupt(Disruption::Redirect(url)) => {
                Action::Disrupt(Disruption::Redirect(exact(url)?))
            }
            Action::SetEnv(equation) => Action::SetEnv(exact(equation)?),
            Action::OpenCollection(collection, key) => {
                Action::OpenCollection(*collection, exact(key)?)
            }
            Action::SkipAfter(name) => Action::SkipAfter(marker(name)),
            Action::SetVar(setvar) => Action::SetVar(self.setvar(setvar.clone(), at)?),
            Action::ExpireVar(collection, ..) if !collection.is_persistent() => return Ok(vec![]),
            Action::ExpireVar(collection, name, seconds) if !self.release.expires() => {
                let name = self.seal.close(Order::Expire, name);
                let assignment = Assignment::Set(seconds.clone());
                Action::SetVar(
                    self.setvar(SetVar { collection: *collection, name, assignment }, at)?,
                )
            }
            Action::Exec(script) => Action::Exec(absolute(script, at)?),
            Action::Control(control) => {
                return Ok(self.control(control, at)?.into_iter().map(Action::Control).collect());
            }
            _ => action.clone(),
        }])
    }

    /// Text that is only logged is worth no error: what cannot be said becomes `?`.
    fn for_log(&self, text: &Template) -> Template {
        let mut text = text.clone();
        if !is_read_exactly(&text) {
            for piece in &mut text.0 {
                if let Piece::Text(text) = piece {
                    *text = without(text, b"\"'%");
                }
            }
        }
        self.seal.filled(text)
    }

    fn setvar(&self, setvar: SetVar, at: &Position) -> Result<SetVar> {
        let SetVar { collection, mut name, assignment } = setvar;
        let operand = |operand: Template| {
            let ends_value = |text: &[u8]| text.iter().any(|byte| b"\"',=".contains(byte));
            match any_text(&operand, |text| ends_value(text) || text.ends_with(b"%")) {
                true => {
                    Err(inexpressible(at, "a quote, comma, `=` or last `%` in a setvar's value"))
                }
                false => Ok(self.seal.filled(operand)),
            }
        };
        let mut order = |order, value| {
            name = self.seal.close(order, &name);
            operand(value).map(Assignment::Set)
        };
        let assignment = match assignment {
            Assignment::Add(value) if collection.is_persistent() => order(Order::Add, value)?,
            Assignment::Subtract(value) if collection.is_persistent() => {
                order(Order::Subtract, value)?
            }
            Assignment::Add(value) => Assignment::Add(operand(value)?),
            Assignment::Subtract(value) => Assignment::Subtract(operand(value)?),
            Assignment::Set(value) => Assignment::Set(operand(value)?),
            Assignment::Remove => Assignment::Remove,
        };
        Ok(SetVar { collection, name, assignment })
    }

    fn control(&self, control: &Control, at: &Position) -> Result<Vec<Control>> {
        Ok(match control {
            Control::RemoveRules(rules) => {
                self.each_selector(rules).map(Control::RemoveRules).collect()
            }
            Control::RemoveTarget(rules, target) => {
                let target = removed_target(target, at)?;
                let removal = |rules: RuleSelector| Control::RemoveTarget(rules, target.clone());
                match self.few_ids(rules) {
                    Some(ids) => ids.map(removal).collect(),
                    None => self.each_single_selector(rules).map(removal).collect(),
                }
            }
            // It does nothing, and 3.0.14 refuses it.
            Control::ForceRequestBodyVariable(_) => Vec::new(),
            _ => vec![control.clone()],
        })
    }
}

/// A key that the scanner does not take is encoded, and the shim decodes it once it is removed.
fn removed_target(target: &Selection, at: &Position) -> Result<Selection> {
    let name = match &target.key {
        None => return Ok(target.clone()),
        Some(Key::Pattern(_)) => {
            return Err(inexpressible(at, "a regular-expression key in a ctl action"));
        }
        Some(Key::XPath(expression)) => expression,
        Some(Key::Name(name)) => name.as_text().unwrap_or_default(),
    };
    let is_read = is_plain(name) && !name.starts_with(b"/");
    let key = if is_read { name.to_vec() } else { encoded(name) };
    Ok(Selection { variable: target.variable, key: Some(Key::Name(Template::text(&key))) })
}

fn any_text(template: &Template, test: impl Fn(&[u8]) -> bool) -> bool {
    template.0.iter().any(|piece| matches!(piece, Piece::Text(text) if test(text)))
}

/// Whether the library reads an action's value as it is meant, once it is printed.
fn is_read_exactly(value: &Template) -> bool {
    !any_text(value, |text| match is_printed_bare(value) {
        true => text.ends_with(b"%") || text.windows(2).any(|pair| pair == b"%{"),
        false => text.iter().any(|byte| b"\"'%".contains(byte)),
    })
}

fn without(text: &[u8], unsayable: &[u8]) -> Vec<u8> {
    text.iter().map(|byte| if unsayable.contains(byte) { b'?' } else { *byte }).collect()
}
