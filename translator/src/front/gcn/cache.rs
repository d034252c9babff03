//! Finds the packed version of a shader that serves a draw, and remembers payloads from run to run.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{GuestMemory, PackOptions, Packed, PackedStages, Shader, Stages, pack, pack_stages};
use crate::error::{Error, Result};
use crate::{Payload, PayloadHash, Stage};

/// A draw that finds no version has checked all those at its address, so they must be few.
const VERSIONS_AT_AN_ADDRESS: usize = 64;
const DEFAULT_CAPACITY: usize = 16384;
/// A saved cache starts with this. Then come the payloads, each after its length in words, and last the BLAKE3 hash of
/// all before it. Words are little-endian.
const SAVED_MAGIC: &[u8] = b"vkguest cache 1\n";

/// The packed versions of a guest's shaders. Any number of threads may use it at once.
///
/// `T` is something of the application's to keep with each version, such as its `VkShaderModule`.
#[derive(Debug)]
pub struct Cache<T = ()> {
    capacity: usize,
    /// Counts the versions that were ever added. It tells the time well enough to say which to drop.
    clock: AtomicU64,
    contents: RwLock<Contents<T>>,
}

/// One way in which a shader, or a set of stages, was packed. It stays usable after the cache has dropped it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Version<T = (), P = Packed> {
    /// The packed shader, or the [`PackedStages`].
    pub packed: P,
    /// Its payload's hash, or one for all its payloads. Versions with equal hashes can share modules and pipelines,
    /// whatever their addresses.
    pub hash: PayloadHash,
    /// The hash of each payload, in order.
    pub hashes: Vec<PayloadHash>,
    /// The application's own.
    pub data: T,
    last_used: AtomicU64,
}

/// Where the guest has a shader, or each of a set of stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Shader(Stage, u64),
    Stages([u64; 5]),
}

#[derive(Debug)]
enum Entry<T> {
    Shader(Arc<Version<T>>),
    Stages(Arc<Version<T, PackedStages>>),
}

impl<T> Clone for Entry<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Shader(version) => Self::Shader(Arc::clone(version)),
            Self::Stages(version) => Self::Stages(Arc::clone(version)),
        }
    }
}

impl<T> Entry<T> {
    fn last_used(&self) -> &AtomicU64 {
        match self {
            Self::Shader(version) => &version.last_used,
            Self::Stages(version) => &version.last_used,
        }
    }

    /// Sorts the one that was used last to the front.
    fn age(&self) -> Reverse<u64> {
        Reverse(self.last_used().load(Relaxed))
    }

    fn payloads(&self) -> impl Iterator<Item = (PayloadHash, &[u32])> {
        let (hashes, shaders) = match self {
            Self::Shader(version) => (&version.hashes, std::slice::from_ref(&version.packed)),
            Self::Stages(version) => (&version.hashes, version.packed.shaders()),
        };
        hashes.iter().copied().zip(shaders.iter().map(Packed::payload))
    }
}

#[derive(Debug)]
struct Contents<T> {
    addresses: FxHashMap<Key, Arc<Versions<T>>>,
    version_count: usize,
    /// The payloads of earlier runs.
    loaded: Vec<(PayloadHash, Vec<u32>)>,
}

/// The versions at one address. The list is replaced and never changed, so that it is searched with no lock held.
#[derive(Debug)]
struct Versions<T> {
    list: Vec<Entry<T>>,
    /// The one that the last draw took, which the next is likely to take too.
    latest: AtomicUsize,
}

impl<T> Versions<T> {
    fn new(list: Vec<Entry<T>>) -> Arc<Self> {
        Arc::new(Self { list, latest: AtomicUsize::new(0) })
    }
}

impl<T> Default for Cache<T> {
    /// A cache for 16,384 versions.
    fn default() -> Self {
        Self::new(DEFAULT_CAPACITY)
    }
}

impl Cache {
    /// A version that [is current](Packed::is_current) for `shader`. If there is none, it packs one with `options`.
    pub fn find_or_pack(
        &self,
        shader: &Shader<'_>,
        memory: &dyn GuestMemory,
        options: &PackOptions,
    ) -> Result<Arc<Version>> {
        self.find_or_else(shader, memory, || Ok((pack(shader, memory, options)?, ())))
    }

    /// As [`find_or_pack`](Self::find_or_pack), for a set of stages.
    pub fn find_or_pack_stages(
        &self,
        stages: &Stages<'_>,
        memory: &dyn GuestMemory,
        options: &PackOptions,
    ) -> Result<Arc<Version<(), PackedStages>>> {
        self.find_stages_or_else(stages, memory, || Ok((pack_stages(stages, memory, options)?, ())))
    }
}

impl<T> Cache<T> {
    /// A cache that keeps up to `capacity` versions, and at least one. It drops those that were used longest ago.
    pub fn new(capacity: usize) -> Self {
        let contents = Contents { addresses: FxHashMap::default(), version_count: 0, loaded: Vec::new() };
        Self { capacity: capacity.max(1), clock: AtomicU64::new(0), contents: RwLock::new(contents) }
    }

    /// As [`Cache::find_or_pack`], where `make` packs `shader` and gives the data to keep with it.
    ///
    /// No lock is held while `memory` or `make` runs. So two threads that miss at once both pack, and get equal hashes.
    pub fn find_or_else<E: From<Error>>(
        &self,
        shader: &Shader<'_>,
        memory: &dyn GuestMemory,
        make: impl FnOnce() -> std::result::Result<(Packed, T), E>,
    ) -> std::result::Result<Arc<Version<T>>, E> {
        if let Some(version) = self.find(shader, memory) {
            return Ok(version);
        }
        let (packed, data) = make()?;
        let version = self.version(hashes_of(std::slice::from_ref(&packed))?, packed, data);
        self.insert(Key::Shader(shader.stage, shader.address), Entry::Shader(Arc::clone(&version)));
        Ok(version)
    }

    /// As [`find_or_else`](Self::find_or_else), for a set of stages.
    pub fn find_stages_or_else<E: From<Error>>(
        &self,
        stages: &Stages<'_>,
        memory: &dyn GuestMemory,
        make: impl FnOnce() -> std::result::Result<(PackedStages, T), E>,
    ) -> std::result::Result<Arc<Version<T, PackedStages>>, E> {
        if let Some(version) = self.find_stages(stages, memory) {
            return Ok(version);
        }
        let (packed, data) = make()?;
        let version = self.version(hashes_of(packed.shaders())?, packed, data);
        self.insert(Key::Stages(stages.addresses()), Entry::Stages(Arc::clone(&version)));
        Ok(version)
    }

    fn version<P>(&self, hashes: Vec<PayloadHash>, packed: P, data: T) -> Arc<Version<T, P>> {
        let hash = if let [only] = hashes[..] { only } else { joint_hash(&hashes) };
        Arc::new(Version { packed, hash, hashes, data, last_used: AtomicU64::new(self.clock.fetch_add(1, Relaxed)) })
    }

    /// A version that is current for `shader`, if the cache has one.
    pub fn find(&self, shader: &Shader<'_>, memory: &dyn GuestMemory) -> Option<Arc<Version<T>>> {
        self.search(Key::Shader(shader.stage, shader.address), |entry| match entry {
            Entry::Shader(version) if version.packed.is_current(shader, memory) => Some(Arc::clone(version)),
            _ => None,
        })
    }

    /// A version that is current for `stages`, if the cache has one.
    pub fn find_stages(&self, stages: &Stages<'_>, memory: &dyn GuestMemory) -> Option<Arc<Version<T, PackedStages>>> {
        self.search(Key::Stages(stages.addresses()), |entry| match entry {
            Entry::Stages(version) if version.packed.is_current(stages, memory) => Some(Arc::clone(version)),
            _ => None,
        })
    }

    fn search<V>(&self, key: Key, if_current: impl Fn(&Entry<T>) -> Option<V>) -> Option<V> {
        let versions = Arc::clone(self.read().addresses.get(&key)?);
        let latest = versions.latest.load(Relaxed);
        let mut order = (latest..versions.list.len()).chain(0..latest);
        let (found, version) = order.find_map(|at| Some((at, if_current(&versions.list[at])?)))?;
        versions.latest.store(found, Relaxed);
        versions.list[found].last_used().store(self.clock.load(Relaxed), Relaxed);
        Some(version)
    }

    /// Drops the versions of the shader at `address`, so that the next draw packs it again, as with other options.
    pub fn forget(&self, stage: Stage, address: u64) {
        self.remove(Key::Shader(stage, address));
    }

    /// As [`forget`](Self::forget), for the set of stages with these addresses.
    pub fn forget_stages(&self, stages: &Stages<'_>) {
        self.remove(Key::Stages(stages.addresses()));
    }

    fn remove(&self, key: Key) {
        let mut contents = self.write();
        let dropped = contents.addresses.remove(&key);
        contents.version_count -= dropped.as_ref().map_or(0, |versions| versions.list.len());
        // The application's data is dropped after the lock.
        drop(contents);
    }

    /// Each distinct payload, at most `capacity` of them: those of this run, last used first, and then those loaded.
    pub fn payloads(&self) -> Vec<Vec<u32>> {
        let contents = self.read();
        let mut versions: Vec<_> = contents.addresses.values().flat_map(|versions| &versions.list).collect();
        versions.sort_by_cached_key(|version| version.age());
        let current = versions.into_iter().flat_map(Entry::payloads);
        let loaded = contents.loaded.iter().map(|(hash, payload)| (*hash, &payload[..]));
        let mut seen = FxHashSet::default();
        let distinct = current.chain(loaded).filter(|&(hash, _)| seen.insert(hash));
        distinct.take(self.capacity).map(|(_, payload)| payload.to_vec()).collect()
    }

    /// The [payloads](Self::payloads), as bytes for the next run to [load](Self::load).
    pub fn save(&self) -> Vec<u8> {
        let words = self.payloads().into_iter().flat_map(|payload| [payload.len() as u32].into_iter().chain(payload));
        let mut saved: Vec<_> = SAVED_MAGIC.iter().copied().chain(words.flat_map(u32::to_le_bytes)).collect();
        saved.extend(*blake3::hash(&saved).as_bytes());
        saved
    }

    /// Takes the payloads that an earlier run has saved, in place of any loaded before. After an error it takes none.
    ///
    /// [`Self::payloads`] then lists them, so that their modules and pipelines can be made at start-up. A shader is
    /// still packed at its first draw, and then has the hash of the payload that was loaded for it.
    pub fn load(&self, saved: &[u8]) -> Result<()> {
        if !saved.starts_with(SAVED_MAGIC) {
            return Err(Error::invalid("this is not a saved cache"));
        }
        let damaged = || Error::invalid("the saved cache is damaged");
        let intact = saved.split_last_chunk().filter(|&(contents, hash)| blake3::hash(contents).as_bytes() == hash);
        let mut rest = intact.and_then(|(contents, _)| contents.strip_prefix(SAVED_MAGIC)).ok_or_else(damaged)?;
        let mut loaded = Vec::new();
        while !rest.is_empty() && loaded.len() < self.capacity {
            let (length, after) = rest.split_first_chunk().ok_or_else(damaged)?;
            let size = (u32::from_le_bytes(*length) as usize).saturating_mul(4);
            let bytes;
            (bytes, rest) = after.split_at_checked(size).ok_or_else(damaged)?;
            let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
            let payload = Payload::parse(&words).map_err(|error| error.at(format_args!("payload {}", loaded.len())))?;
            loaded.push((payload.hash(), words));
        }
        self.write().loaded = loaded;
        Ok(())
    }

    fn insert(&self, key: Key, version: Entry<T>) {
        let mut contents = self.write();
        let mut replaced =
            if contents.version_count >= self.capacity { contents.drop_oldest_quarter() } else { Vec::new() };
        let mut list = contents.addresses.get(&key).map(|versions| versions.list.clone()).unwrap_or_default();
        contents.version_count -= list.len();
        list.sort_by_cached_key(Entry::age);
        list.truncate(VERSIONS_AT_AN_ADDRESS - 1);
        list.insert(0, version);
        contents.version_count += list.len();
        replaced.extend(contents.addresses.insert(key, Versions::new(list)));
        // The application's data is dropped after the lock.
        drop(contents);
    }

    fn read(&self) -> RwLockReadGuard<'_, Contents<T>> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Contents<T>> {
        self.contents.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn hashes_of(shaders: &[Packed]) -> Result<Vec<PayloadHash>> {
    shaders.iter().map(|shader| Ok(Payload::parse(shader.payload())?.hash())).collect()
}

fn joint_hash(hashes: &[PayloadHash]) -> PayloadHash {
    let digest = blake3::hash(&hashes.iter().flat_map(|hash| hash.0).collect::<Vec<_>>());
    PayloadHash(std::array::from_fn(|index| digest.as_bytes()[index]))
}

impl<T> Contents<T> {
    /// Dropping many at once keeps the average cost of an insertion constant. Gives the lists as they were.
    fn drop_oldest_quarter(&mut self) -> Vec<Arc<Versions<T>>> {
        let old: Vec<_> = self.addresses.drain().collect();
        let mut all: Vec<_> =
            old.iter().flat_map(|(key, versions)| versions.list.iter().map(move |it| (key, it))).collect();
        all.sort_by_cached_key(|(_, version)| version.age());
        all.truncate(all.len() - all.len().div_ceil(4));
        self.version_count = all.len();
        let mut kept = FxHashMap::<_, Vec<_>>::default();
        all.into_iter().for_each(|(&key, version)| kept.entry(key).or_default().push(version.clone()));
        self.addresses.extend(kept.into_iter().map(|(key, list)| (key, Versions::new(list))));
        old.into_iter().map(|(_, versions)| versions).collect()
    }
}
