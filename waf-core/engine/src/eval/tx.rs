//! The `TX` collection.

use crate::caseless::CaselessIndex;
use crate::rules::SlotNames;
use crate::rules::model::Slot;

/// Members that rules name outright have fixed slots; those whose names come from macros follow.
/// Buffers are kept from one transaction to the next.
#[derive(Clone, Debug)]
pub struct Tx {
    members: Vec<Member>,
    /// How many of `members` are fixed slots, and how many are in use.
    fixed: usize,
    used: usize,
    /// Over the members after the fixed ones.
    index: CaselessIndex,
}

#[derive(Clone, Debug, Default)]
struct Member {
    name: Vec<u8>,
    value: Vec<u8>,
    is_set: bool,
}

impl Tx {
    /// The member that is set when a search runs out of its budget.
    pub const EXHAUSTED: &[u8] = b"MSC_PCRE_LIMITS_EXCEEDED";
    /// More members, or longer values, than these are not kept for the next transaction.
    const KEPT_MEMBERS: usize = 256;
    const KEPT_BYTES: usize = 4096;

    pub fn new(slots: &SlotNames) -> Self {
        let member = |slot| Member { name: slots.name(slot).to_vec(), ..Member::default() };
        let fixed = slots.len();
        let members = (0..fixed).map(member).collect();
        Self { members, fixed, used: fixed, index: CaselessIndex::default() }
    }

    pub fn get(&self, slot: Slot) -> Option<&[u8]> {
        let member = &self.members[slot];
        member.is_set.then_some(&member.value)
    }

    pub fn set(&mut self, slot: Slot, value: &[u8]) {
        let member = &mut self.members[slot];
        member.is_set = true;
        member.value.clear();
        member.value.extend_from_slice(value);
    }

    pub fn remove(&mut self, slot: Slot) {
        self.members[slot].is_set = false;
    }

    pub fn find(&self, name: &[u8], slots: &SlotNames) -> Option<Slot> {
        slots.find(name).or_else(|| self.index.find(name, |slot| &self.members[slot].name))
    }

    /// The slot of `name`, which is made if there is none.
    pub fn slot(&mut self, name: &[u8], slots: &SlotNames) -> Slot {
        self.find(name, slots).unwrap_or_else(|| {
            let slot = self.used;
            self.used += 1;
            self.members.resize_with(self.used.max(self.members.len()), Member::default);
            self.members[slot].name.clear();
            self.members[slot].name.extend_from_slice(name);
            self.index.insert(slot, |slot| &self.members[slot].name);
            slot
        })
    }

    /// The name and value of each member that is set: those in the `fixed` slots given, and all
    /// those that have none.
    pub fn iter(&self, fixed: impl Iterator<Item = Slot>) -> impl Iterator<Item = (&[u8], &[u8])> {
        let members = fixed.chain(self.fixed..self.used).map(|slot| &self.members[slot]);
        members.filter(|member| member.is_set).map(|member| (&member.name[..], &member.value[..]))
    }

    /// Becomes a copy of `other`, which has the same fixed slots, in the buffers that it has.
    pub fn copy_from(&mut self, other: &Self) {
        self.reset();
        self.members.resize_with(other.used.max(self.members.len()), Member::default);
        for (slot, member) in other.members[..other.used].iter().enumerate() {
            if slot >= other.fixed {
                self.members[slot].name.clone_from(&member.name);
            }
            if member.is_set {
                self.set(slot, &member.value);
            }
        }
        self.used = other.used;
        self.index.clone_from(&other.index);
    }

    pub fn reset(&mut self) {
        for member in &mut self.members[..self.used] {
            member.is_set = false;
            if member.value.capacity().max(member.name.capacity()) > Self::KEPT_BYTES {
                member.value = Vec::new();
                member.name.shrink_to_fit();
            }
        }
        self.used = self.fixed;
        self.index.clear();
        if self.members.len() > self.fixed + Self::KEPT_MEMBERS {
            self.members.truncate(self.fixed);
            self.members.shrink_to_fit();
            self.index = CaselessIndex::default();
        }
    }
}
