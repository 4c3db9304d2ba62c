//! The place in a document that a check is about.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::Invalid;

/// A path such as `sites.shop.listeners[0]`.
#[derive(Clone, Default)]
pub struct Field(String);

impl Field {
    pub fn site(name: &str) -> Self {
        Self(format!("sites.{name}"))
    }

    pub fn policy(name: &str) -> Self {
        Self(format!("policies.{name}"))
    }

    pub fn key(&self, key: &str) -> Self {
        Self(if self.0.is_empty() { key.to_owned() } else { format!("{}.{key}", self.0) })
    }

    pub fn item(&self, index: usize) -> Self {
        Self(format!("{}[{index}]", self.0))
    }

    /// Each member of this list, with its place.
    pub fn items<T>(self, list: &[T]) -> impl Iterator<Item = (Self, &T)> {
        list.iter().enumerate().map(move |(index, member)| (self.item(index), member))
    }

    pub fn invalid(&self, problem: impl ToString) -> Invalid {
        Invalid::new(&self.0, problem)
    }

    pub fn require(&self, holds: bool, problem: impl ToString) -> Result<(), Invalid> {
        if holds { Ok(()) } else { Err(self.invalid(problem)) }
    }

    pub fn within<T: Display + PartialOrd>(
        &self,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<(), Invalid> {
        let (least, most) = (range.start(), range.end());
        self.require(range.contains(&value), format_args!("it must be from {least} to {most}"))
    }

    /// Checks a text, if there is one.
    pub fn text(&self, text: Option<&str>, form: Form) -> Result<(), Invalid> {
        text.map_or(Ok(()), form).map_err(|problem| self.invalid(problem))
    }

    /// Checks each text of a list, and that none is repeated in any case.
    pub fn texts(&self, list: &[String], form: Form) -> Result<(), Invalid> {
        let mut seen = BTreeSet::new();
        self.clone().items(list).try_for_each(|(field, text)| {
            field.text(Some(text), form)?;
            field.require(seen.insert(text.to_lowercase()), format_args!("`{text}` is there twice"))
        })
    }

    /// Checks the texts of `allow_KIND` and `deny_KIND`, and that none is in both.
    pub fn allowed_and_denied(
        &self,
        kind: &str,
        allowed: &[String],
        denied: &[String],
        form: Form,
    ) -> Result<(), Invalid> {
        let [allow, deny] = ["allow", "deny"].map(|verb| self.key(&format!("{verb}_{kind}")));
        allow.texts(allowed, form)?;
        deny.texts(denied, form)?;
        deny.items(denied).try_for_each(|(field, text)| {
            let is_allowed = allowed.iter().any(|it| it.eq_ignore_ascii_case(text));
            field.require(!is_allowed, format_args!("{text} is in `allow_{kind}` too"))
        })
    }
}

/// Says what is wrong with a text.
pub type Form = fn(&str) -> Result<(), String>;

impl From<Field> for String {
    fn from(field: Field) -> Self {
        field.0
    }
}
