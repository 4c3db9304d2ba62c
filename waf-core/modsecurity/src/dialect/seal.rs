//! Orders to the store, which pass through the library as the name in a `setvar`.

use std::hash::{BuildHasher, RandomState};

use weir_seclang::{Key, Piece, Selection, Template, Variable};

/// What the library cannot ask of a collection.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// `=+`, in one step. The library reads and then writes, so workers would lose counts.
    Add,
    /// `=-`, likewise.
    Subtract,
    /// `expirevar`, which 3.0.9 ignores.
    Expire,
}

/// The start of a name that holds an order. It is random, since clients choose parts of names.
pub(crate) struct Seal(String);

impl Seal {
    pub(crate) fn random() -> Self {
        Self(format!("weir{:016x}", RandomState::new().hash_one(())))
    }

    /// The name that stands for `order` on the variable `name`.
    pub(super) fn close(&self, order: Order, name: &Template) -> Template {
        let mut sealed = Template::text(format!("{}{}", self.0, order as u8).as_bytes());
        sealed.0.extend_from_slice(&name.0);
        sealed
    }

    /// The order in `name` and the variable that it is about, if there is one.
    pub(crate) fn open<'a>(&self, name: &'a [u8]) -> Option<(Order, &'a [u8])> {
        let (digit, name) = name.strip_prefix(self.0.as_bytes())?.split_first()?;
        let mut orders = [Order::Add, Order::Subtract, Order::Expire].into_iter();
        Some((orders.find(|&order| b'0' + order as u8 == *digit)?, name))
    }

    /// `template`; or, since the library takes no empty one, a macro for a member that is never set.
    pub(super) fn filled(&self, template: Template) -> Template {
        let key = Some(Key::Name(Template::text(self.0.as_bytes())));
        let unset = Piece::Macro(Selection { variable: Variable::Tx, key });
        if template.0.is_empty() { Template(vec![unset]) } else { template }
    }
}
