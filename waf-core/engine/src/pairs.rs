//! A list of byte-string pairs in one buffer.

/// Keys and values in order of arrival. Once its buffers have grown, refilling it allocates
/// nothing.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Pairs {
    bytes: Vec<u8>,
    /// Where each key and its value start. A value ends where the next key starts.
    starts: Vec<(usize, usize)>,
}

impl Pairs {
    /// Buffers larger than this are freed between requests, so one large body is not kept for good.
    const KEPT_BYTES: usize = 64 * 1024;

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// The length of all keys and values together.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The key and value at `index`, which must be below [`len`](Self::len).
    pub fn get(&self, index: usize) -> (&[u8], &[u8]) {
        let (key, value) = self.starts[index];
        let end = self.starts.get(index + 1).map_or(self.bytes.len(), |next| next.0);
        (&self.bytes[key..value], &self.bytes[value..end])
    }

    /// The newest pair.
    pub fn last(&self) -> Option<(&[u8], &[u8])> {
        self.len().checked_sub(1).map(|index| self.get(index))
    }

    /// All pairs, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> + ExactSizeIterator {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Adds a pair.
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        self.push_with(|out| out.extend_from_slice(key), |out| out.extend_from_slice(value));
    }

    /// Adds a pair that is composed in place. Both functions may only append.
    pub fn push_with(&mut self, key: impl FnOnce(&mut Vec<u8>), value: impl FnOnce(&mut Vec<u8>)) {
        let key_start = self.bytes.len();
        key(&mut self.bytes);
        self.starts.push((key_start, self.bytes.len()));
        value(&mut self.bytes);
    }

    /// Adds all of `other`.
    pub fn append(&mut self, other: &Self) {
        let base = self.bytes.len();
        self.starts.extend(other.starts.iter().map(|(key, value)| (base + key, base + value)));
        self.bytes.extend_from_slice(&other.bytes);
    }

    /// Lengthens the newest value, or starts one under the empty key.
    pub fn extend_last(&mut self, more: &[u8]) {
        if self.is_empty() {
            self.starts.push((0, 0));
        }
        self.bytes.extend_from_slice(more);
    }

    /// Removes every pair.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.starts.clear();
    }

    /// Removes every pair, and frees buffers that have grown unusually large.
    pub fn reset(&mut self) {
        self.clear();
        self.bytes.shrink_to(Self::KEPT_BYTES);
        self.starts.shrink_to(Self::KEPT_BYTES / size_of::<(usize, usize)>());
    }
}
