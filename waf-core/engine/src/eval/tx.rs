//! The `TX` collection.

use crate::Pairs;
use crate::caseless::CaselessIndex;
use crate::rules::SlotNames;
use crate::rules::model::Slot;

/// Members that rules name outright have fixed slots; those whose names come from macros follow.
/// All values lie in one buffer, for a request sets a hundred of them and reads few.
#[derive(Clone, Debug)]
pub struct Tx {
    places: Vec<Place>,
    values: Vec<u8>,
    /// How many of `places` are fixed slots.
    fixed: usize,
    /// Those of the members after the fixed ones, as keys.
    names: Pairs,
    index: CaselessIndex,
}

/// Where a member's value is.
#[derive(Clone, Copy, Debug, Default)]
struct Place {
    start: usize,
    room: usize,
    /// None while it is not set.
    length: Option<usize>,
}

/// Changes to fixed slots that are known ahead, packed to be made at once.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    places: Vec<(Slot, Place)>,
    values: Vec<u8>,
}

impl Writes {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// None removes the member.
    pub fn push(&mut self, slot: Slot, value: Option<&[u8]>) {
        let length = value.map(<[u8]>::len);
        self.places
            .push((slot, Place { start: self.values.len(), room: length.unwrap_or(0), length }));
        self.values.extend_from_slice(value.unwrap_or_default());
    }

    pub fn append(&mut self, later: &Self) {
        later.iter().for_each(|(slot, value)| self.push(slot, value));
    }

    /// What must hold before `writes` for these values to be there after them, if anything can.
    pub fn before(&self, writes: &Self) -> Option<Self> {
        let mut left = Self::default();
        for (slot, value) in self.iter() {
            match writes.iter().rfind(|&(written, _)| written == slot) {
                Some((_, written)) if written != value => return None,
                Some(_) => {}
                None => left.push(slot, value),
            }
        }
        Some(left)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Slot, Option<&[u8]>)> {
        self.places.iter().map(|(slot, place)| (*slot, place.of(&self.values)))
    }
}

impl Place {
    fn of(self, values: &[u8]) -> Option<&[u8]> {
        Some(&values[self.start..self.start + self.length?])
    }
}

impl Tx {
    /// The member that is set when a search runs out of its budget.
    pub const EXHAUSTED: &[u8] = b"MSC_PCRE_LIMITS_EXCEEDED";
    /// More members, or more bytes of values, are not kept for the next transaction.
    const KEPT_MEMBERS: usize = 256;
    const KEPT_BYTES: usize = 64 << 10;

    pub fn new(slots: &SlotNames) -> Self {
        let (fixed, (values, names, index)) = (slots.len(), Default::default());
        Self { places: vec![Place::default(); fixed], values, fixed, names, index }
    }

    pub fn get(&self, slot: Slot) -> Option<&[u8]> {
        self.places[slot].of(&self.values)
    }

    /// Whether each of these members has that value already.
    pub fn has(&self, values: &Writes) -> bool {
        // They are a digit or two, which a call to `memcmp` would take longer over.
        values.iter().all(|(slot, expected)| match (self.get(slot), expected) {
            (Some(value), Some(expected)) => value.iter().eq(expected),
            (value, expected) => value == expected,
        })
    }

    /// Whether there are members beyond the fixed slots.
    pub fn has_unnamed_members(&self) -> bool {
        !self.names.is_empty()
    }

    /// Each rule's writes are made once in a transaction, so what they leave behind is bounded.
    pub fn apply(&mut self, writes: &Writes) {
        let base = self.values.len();
        self.values.extend_from_slice(&writes.values);
        for &(slot, place) in &writes.places {
            self.places[slot] = Place { start: base + place.start, ..place };
        }
    }

    pub fn set(&mut self, slot: Slot, value: &[u8]) {
        let place = &mut self.places[slot];
        place.length = Some(value.len());
        if value.len() <= place.room {
            return self.values[place.start..][..value.len()].copy_from_slice(value);
        }
        // The room at least doubles, so all that a member has left behind is less than it has.
        (place.start, place.room) = (self.values.len(), value.len().max(2 * place.room));
        self.values.extend_from_slice(value);
        self.values.resize(place.start + place.room, 0);
    }

    pub fn remove(&mut self, slot: Slot) {
        self.places[slot].length = None;
    }

    pub fn find(&self, name: &[u8], slots: &SlotNames) -> Option<Slot> {
        let named = || Some(self.fixed + self.index.find(name, |number| self.names.get(number).0)?);
        slots.find(name).or_else(named)
    }

    /// The slot of `name`, which is made if there is none.
    pub fn slot(&mut self, name: &[u8], slots: &SlotNames) -> Slot {
        self.find(name, slots).unwrap_or_else(|| {
            self.names.push(name, b"");
            self.index.insert(self.names.len() - 1, |number| self.names.get(number).0);
            self.places.push(Place::default());
            self.places.len() - 1
        })
    }

    /// The name and value of each member that is set: those in the `fixed` slots given, and all
    /// those that have none.
    pub fn iter<'a>(
        &'a self,
        fixed: impl Iterator<Item = Slot>,
        slots: &'a SlotNames,
    ) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let name = |slot: Slot| match slot.checked_sub(self.fixed) {
            Some(number) => self.names.get(number).0,
            None => slots.name(slot),
        };
        let all = fixed.chain(self.fixed..self.places.len());
        all.filter_map(move |slot| self.get(slot).map(|value| (name(slot), value)))
    }

    /// Becomes a copy of `other`, which has the same fixed slots, in the buffers that it has.
    pub fn copy_from(&mut self, other: &Self) {
        self.reset();
        self.places.clone_from(&other.places);
        self.values.clone_from(&other.values);
        self.names.append(&other.names);
        self.index.clone_from(&other.index);
    }

    pub fn reset(&mut self) {
        if self.names.len() > Self::KEPT_MEMBERS {
            self.index = CaselessIndex::default();
        }
        self.index.clear();
        self.names.reset();
        self.places.clear();
        self.places.resize(self.fixed, Place::default());
        self.places.shrink_to(self.fixed + Self::KEPT_MEMBERS);
        self.values.clear();
        self.values.shrink_to(Self::KEPT_BYTES);
    }
}
