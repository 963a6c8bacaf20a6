//! The types that a world clusters by, in order of precedence.

use std::borrow::Cow;

use crate::types::{Key, KeyMap};

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    /// `None` if it came from a save, and the registry has no saved type for it. It then stands for
    /// the type of its `name`.
    pub(crate) key: Option<Key>,
    pub(crate) name: Cow<'static, str>,
    pub(crate) is_in_groups: bool,
}

/// The number of a cluster is the position of its declaration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declarations {
    all: Vec<Declaration>,
    by_key: KeyMap<u32>,
    /// The clusters whose declarations have no key.
    by_name: Vec<u32>,
}

impl Declarations {
    #[inline]
    pub(crate) fn all(&self) -> &[Declaration] {
        &self.all
    }

    /// The cluster of a type, if it has one.
    #[inline]
    pub(crate) fn find(&self, key: Key, name: &str) -> Option<u32> {
        match self.by_key.get(&key) {
            None if !self.by_name.is_empty() => self.find_by_name(name),
            found => found.copied(),
        }
    }

    #[cold]
    fn find_by_name(&self, name: &str) -> Option<u32> {
        self.by_name.iter().copied().find(|&cluster| self.all[cluster as usize].name == name)
    }

    /// Adds a declaration after all others.
    pub(crate) fn push(&mut self, declaration: Declaration) {
        let cluster = self.all.len() as u32;
        match declaration.key {
            Some(key) => _ = self.by_key.entry(key).or_insert(cluster),
            None => self.by_name.push(cluster),
        }
        self.all.push(declaration);
    }

    pub(crate) fn set_in_groups(&mut self, cluster: u32, is_in_groups: bool) {
        self.all[cluster as usize].is_in_groups = is_in_groups;
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.all.capacity() * size_of::<Declaration>()
            + self.by_key.allocation_size()
            + self.by_name.capacity() * size_of::<u32>()
    }
}
