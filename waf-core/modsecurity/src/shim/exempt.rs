//! Tells each rule's gate what a site's exclusions take from it.
//!
//! The library can only be told to leave out a value by its exact name. So the names are looked up
//! as the rule is reached, and no text of an exclusion ever becomes SecLang.

use std::ffi::c_void;
use std::rc::Rc;

use weir_engine::Exemptions;

use super::assist::values;
use super::{Bytes, Exchange, Lent};

type IsRemoved = extern "C" fn(&Exemptions, u32) -> bool;
type HideTargets = extern "C" fn(&Exemptions, u32, Lent);

unsafe extern "C" {
    fn weir_msc_exempt(exchange: Lent, own: *const c_void, removed: IsRemoved, hide: HideTargets);
    safe fn weir_msc_hide(exchange: Lent, name: Bytes);
}

impl Exchange {
    /// To be called before any rule runs.
    pub(crate) fn exempt(&mut self, exemptions: Exemptions) {
        let own = Rc::as_ptr(self.exemptions.insert(Rc::new(exemptions))).cast();
        // SAFETY: `self.exemptions` keeps them, unchanged, for as long as the exchange can call.
        unsafe { weir_msc_exempt(self.lend(), own, is_removed, hide_targets) }
    }
}

extern "C" fn is_removed(exemptions: &Exemptions, id: u32) -> bool {
    let rule = exemptions.index_of(id);
    rule.is_some_and(|rule| exemptions.removed().any(|rules| rules.contains(rule)))
}

extern "C" fn hide_targets(exemptions: &Exemptions, id: u32, exchange: Lent) {
    let Some(rule) = exemptions.index_of(id) else { return };
    for target in exemptions.hidden(rule) {
        let variable = target.variable.name().as_bytes();
        if target.takes(b"") {
            weir_msc_hide(exchange, Bytes::new(variable));
        }
        // Hiding a name leaves the variables as they are.
        let members = values(exchange, target.variable).unwrap_or_default();
        let keys = members.iter().map(|&(key, _)| key);
        let keys = keys.chain(exemptions.unlisted_keys(rule, target.variable));
        for key in keys.filter(|key| target.takes(key)) {
            weir_msc_hide(exchange, Bytes::new(&[variable, b":", key].concat()));
        }
    }
}
