//! Phrase search with libmodsecurity's faults, so that a comparison can attribute a difference.
//!
//! Aho-Corasick links each node to its longest suffix in the trie, which takes walking the
//! parent's chain of links. libmodsecurity tries only the first, and then falls back to the root.

use std::collections::{BTreeMap, VecDeque};

use crate::c_string::until_nul;

const ROOT: usize = 0;

#[derive(Clone, Debug, Default)]
struct Node {
    children: BTreeMap<u8, usize>,
    fallback: usize,
    /// Whether a phrase ends here or at a node that the fallbacks lead to.
    accepts: bool,
    /// The first phrase to pass through here, and how much of it leads here.
    phrase: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub(super) struct LibraryTrie(Vec<Node>);

impl LibraryTrie {
    pub(super) fn new(phrases: &[Vec<u8>]) -> Self {
        let mut nodes = vec![Node::default()];
        for (phrase, bytes) in phrases.iter().enumerate() {
            let mut at = ROOT;
            for (byte, depth) in bytes.iter().zip(1..) {
                let next = nodes.len();
                at = *nodes[at].children.entry(byte.to_ascii_lowercase()).or_insert(next);
                if at == next {
                    nodes.push(Node { phrase, depth, ..Node::default() });
                }
            }
            nodes[at].accepts = true;
        }
        let mut queue: VecDeque<usize> = nodes[ROOT].children.values().copied().collect();
        while let Some(parent) = queue.pop_front() {
            for (byte, child) in nodes[parent].children.clone() {
                let fallback = *nodes[nodes[parent].fallback].children.get(&byte).unwrap_or(&ROOT);
                nodes[child].fallback = fallback;
                nodes[child].accepts |= nodes[fallback].accepts;
                queue.push_back(child);
            }
        }
        Self(nodes)
    }

    /// The text of the first accepting node, which may be only the start of one of `phrases`.
    pub(super) fn find<'a>(&self, value: &[u8], phrases: &'a [Vec<u8>]) -> Option<&'a [u8]> {
        let mut at = ROOT;
        value.iter().find_map(|byte| {
            at = self.step(at, byte.to_ascii_lowercase());
            let node = &self.0[at];
            node.accepts.then(|| until_nul(&phrases[node.phrase][..node.depth]))
        })
    }

    fn step(&self, mut at: usize, byte: u8) -> usize {
        // In a phrase, `tolower` takes 0xff for EOF, which no byte of a value equals.
        if byte == 0xff {
            return ROOT;
        }
        loop {
            match self.0[at].children.get(&byte) {
                Some(&child) => return child,
                None if at == ROOT => return ROOT,
                None => at = self.0[at].fallback,
            }
        }
    }
}
