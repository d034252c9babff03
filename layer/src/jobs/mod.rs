//! Translation off the application's threads: one job for each distinct payload, run exactly once,
//! by a worker or by the first thread that cannot go on without it.

mod cache;
mod pool;
mod work;

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use vkguest::{OutputCopy, Payload, PayloadHash, Stage};

use self::cache::Cache;
use self::pool::Pool;
pub use self::work::Work;
use crate::ffi::catch;

/// What a job costs the cache besides its code.
const JOB_OVERHEAD_BYTES: usize = 256;

/// Host code for a payload.
pub struct Translated {
    pub spirv: Vec<u32>,
    pub stage: Stage,
    /// Whether it needs full subgroups of the target's size.
    pub whole_wave: bool,
    /// What a pixel shader needs its vertex shader to write twice.
    pub needed_copies: Vec<OutputCopy>,
    /// A vertex shader's payload, from which a version with such copies can be made.
    vertex_payload: Option<Payload>,
}

/// A failure is a message that names the shader and the cause.
pub type Outcome = Result<Translated, String>;

struct Input {
    payload: Payload,
    /// The module as it came, if it is to be dumped.
    words: Vec<u32>,
}

#[derive(Default)]
pub struct Job {
    /// Absent if the payload is damaged.
    hash: Option<PayloadHash>,
    /// Whoever takes this must set `outcome`.
    input: Mutex<Option<Input>>,
    /// Whether a worker was free for it, so that it is not waiting in line.
    has_worker: AtomicBool,
    outcome: OnceLock<Outcome>,
}

impl Job {
    pub fn hash(&self) -> Option<PayloadHash> {
        self.hash
    }

    /// The outcome, if it is there.
    pub fn poll(&self) -> Option<&Outcome> {
        self.outcome.get()
    }
}

/// A device's jobs. Dropping it joins the workers and abandons the queue.
pub struct Jobs {
    shared: Arc<Shared>,
    pool: Pool,
}

struct Shared {
    work: Work,
    cache: Mutex<Cache<PayloadHash, Arc<Job>>>,
}

impl Jobs {
    pub fn new(work: Work) -> Self {
        let pool = Pool::new(work.settings.threads);
        let cache = Mutex::new(Cache::new(work.settings.cache_bytes));
        Self { shared: Arc::new(Shared { work, cache }), pool }
    }

    /// The job for a module that claims to be a payload. It never waits for a translation.
    pub fn submit(&self, words: &[u32]) -> Arc<Job> {
        let payload = match Payload::parse(words) {
            Ok(payload) => payload,
            Err(error) => {
                let outcome = Err(self.shared.work.refuse(words, &error));
                return Arc::new(Job { outcome: outcome.into(), ..Job::default() });
            }
        };
        let hash = payload.hash();
        let dumped = self.shared.work.settings.dump_dir.is_some();
        let input = Input { payload, words: if dumped { words.to_vec() } else { Vec::new() } };

        let mut cache = self.shared.cache.lock();
        if let Some(job) = cache.get(&hash) {
            return job;
        }
        let job = Arc::new(Job { hash: Some(hash), input: Mutex::new(Some(input)), ..Job::default() });
        cache.insert(hash, job.clone(), JOB_OVERHEAD_BYTES + size_of_val(words));
        drop(cache);

        // The queue keeps no job alive, so the cache's bound covers the backlog too.
        let (shared, queued) = (self.shared.clone(), Arc::downgrade(&job));
        let has_worker = self.pool.run(move || queued.upgrade().into_iter().for_each(|job| shared.run(&job)));
        job.has_worker.store(has_worker, Ordering::Relaxed);
        job
    }

    /// The job for a payload, if the cache has it.
    pub fn find(&self, hash: PayloadHash) -> Option<Arc<Job>> {
        self.shared.cache.lock().get(&hash)
    }

    /// Runs a job on this thread if it is still waiting in line.
    pub fn hurry(&self, job: &Job) {
        if job.poll().is_none() && !job.has_worker.load(Ordering::Relaxed) {
            self.shared.run(job);
        }
    }

    /// The code of a stage in a pipeline whose pixel shader needs `copies`. That is rare, so it is not kept.
    pub fn with_copies<'a>(&self, translated: &'a Translated, copies: &[OutputCopy]) -> Result<Cow<'a, [u32]>, String> {
        match translated.vertex_payload.as_ref().filter(|_| !copies.is_empty()) {
            Some(payload) => self.shared.work.translate_with_copies(payload, copies).map(Cow::Owned),
            None => Ok(Cow::Borrowed(&translated.spirv)),
        }
    }

    /// The outcome, as soon as it can be had.
    pub fn finish<'a>(&self, job: &'a Job) -> &'a Outcome {
        self.hurry(job);
        job.outcome.wait()
    }
}

impl Shared {
    fn run(&self, job: &Job) {
        self.run_with(job, |input| self.work.run(&input.payload, &input.words));
    }

    fn run_with(&self, job: &Job, work: impl FnOnce(&Input) -> Outcome) {
        let Some(input) = job.input.lock().take() else { return };
        let hash = input.payload.hash();
        let outcome = catch(|| work(&input)).unwrap_or_else(|panic| Err(format!("shader {hash}: {panic}")));
        let bytes = match job.outcome.get_or_init(|| outcome) {
            Ok(translated) => {
                translated.spirv.capacity() * 4 + translated.vertex_payload.as_ref().map_or(0, Payload::size)
            }
            Err(message) => message.len(),
        };
        self.cache.lock().resize(&hash, JOB_OVERHEAD_BYTES + bytes);
    }
}
