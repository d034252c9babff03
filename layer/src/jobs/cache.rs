//! A map with a budget in bytes, which forgets what was used least recently.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

pub struct Cache<K, V> {
    entries: HashMap<K, Entry<V>>,
    /// The keys by the time of their last use.
    order: BTreeMap<u64, K>,
    clock: u64,
    bytes: usize,
    budget: usize,
}

struct Entry<V> {
    value: V,
    bytes: usize,
    used: u64,
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(budget: usize) -> Self {
        Self { entries: HashMap::new(), order: BTreeMap::new(), clock: 0, bytes: 0, budget }
    }

    pub fn get(&mut self, key: &K) -> Option<V> {
        let entry = self.entries.get_mut(key)?;
        self.order.remove(&entry.used);
        self.clock += 1;
        entry.used = self.clock;
        self.order.insert(self.clock, key.clone());
        Some(entry.value.clone())
    }

    /// Adds a key that the cache does not have.
    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        self.clock += 1;
        self.order.insert(self.clock, key.clone());
        self.entries.insert(key.clone(), Entry { value, bytes: 0, used: self.clock });
        self.resize(&key, bytes);
    }

    /// Forgets an entry, if it has a value that `is_meant`.
    pub fn remove_if(&mut self, key: &K, is_meant: impl FnOnce(&V) -> bool) {
        if self.entries.get(key).is_some_and(|entry| is_meant(&entry.value))
            && let Some(entry) = self.entries.remove(key)
        {
            self.order.remove(&entry.used);
            self.bytes -= entry.bytes;
        }
    }

    /// Changes what an entry costs, if it is still there.
    pub fn resize(&mut self, key: &K, bytes: usize) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        self.bytes = self.bytes - entry.bytes + bytes;
        entry.bytes = bytes;
        while self.bytes > self.budget
            && let Some((_, oldest)) = self.order.pop_first()
        {
            self.bytes -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_entry_goes_first() {
        let mut cache = Cache::new(30);
        for key in 0..3 {
            cache.insert(key, key, 10);
        }
        cache.get(&0);
        cache.insert(3, 3, 10);
        assert_eq!([0, 1, 2, 3].map(|key| cache.get(&key)), [Some(0), None, Some(2), Some(3)]);
        cache.resize(&3, 25);
        assert_eq!([0, 2, 3].map(|key| cache.get(&key)), [None, None, Some(3)]);
        cache.insert(4, 4, 31);
        assert_eq!((cache.entries.len(), cache.order.len(), cache.bytes), (0, 0, 0));
    }
}
