//! The library's persistent collections, in the store that all workers share.

use std::io;
use std::path::Path;

use weir_engine::Pairs;
use weir_engine::operator::compare::small_number;
use weir_engine::store::{Record, Store};
use weir_seclang::{Directive, Document, NumberSetting, Setting, TextSetting, Variable};

use crate::dialect::{Order, Seal};

pub(crate) struct Collections {
    store: Store,
    app: Vec<u8>,
    seal: Seal,
}

impl Collections {
    /// Keeps them in `file`, or else for as long as this and its forks last.
    pub(crate) fn open(document: &Document, file: Option<&Path>, seal: Seal) -> io::Result<Self> {
        let (mut store, mut app) = (file.map_or_else(Store::anonymous, Store::open)?, Vec::new());
        for directive in &document.directives {
            match &directive.value {
                Directive::Setting(Setting::Text(TextSetting::WebAppId, id)) => app.clone_from(id),
                &Directive::Setting(Setting::Number(NumberSetting::CollectionTimeout, seconds)) => {
                    store = store.with_timeout(seconds.try_into().unwrap_or(u32::MAX));
                }
                _ => {}
            }
        }
        Ok(Self { store, app, seal })
    }

    fn record<'a>(&'a self, collection: Variable, key: &'a [u8]) -> Record<'a> {
        Record { collection, app: &self.app, key }
    }

    /// The variable called `name`, or all of the record's.
    pub(crate) fn read(&self, collection: Variable, key: &[u8], name: Option<&[u8]>) -> Pairs {
        let (record, mut found, mut value) =
            (self.record(collection, key), Pairs::default(), vec![]);
        match name {
            Some(name) if self.store.get(record, name, &mut value) => found.push(name, &value),
            Some(_) => {}
            None => self.store.all(record, &mut found),
        }
        found
    }

    /// Sets or removes a variable, or carries out the [`Order`] in its name.
    pub(crate) fn write(
        &self,
        collection: Variable,
        key: &[u8],
        name: &[u8],
        value: Option<&[u8]>,
    ) {
        let record = self.record(collection, key);
        let Some(value) = value else { return self.store.remove(record, name) };
        let number = small_number(value);
        match self.seal.open(name) {
            None => self.store.set(record, name, value),
            Some((Order::Add, name)) => self.store.add(record, name, number),
            Some((Order::Subtract, name)) => self.store.add(record, name, number.wrapping_neg()),
            Some((Order::Expire, name)) if value.iter().all(u8::is_ascii_digit) => {
                self.store.expire(record, name, number.unsigned_abs());
            }
            Some((Order::Expire, _)) => {}
        }
    }

    pub(crate) fn expire(&self, collection: Variable, key: &[u8], name: &[u8], seconds: u32) {
        self.store.expire(self.record(collection, key), name, seconds);
    }
}
