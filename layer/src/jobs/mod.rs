//! Translation off the application's threads: one job for each distinct payload, run exactly once,
//! by a worker or by the first thread that cannot go on without it.

mod cache;
mod files;
mod pool;
mod work;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use vkguest::{OutputCopy, Payload, PayloadHash, Stage};

use self::cache::Cache;
use self::pool::{Pool, Ticket};
pub use self::work::Work;
use crate::ffi::catch;

/// What a job costs the cache besides its code.
const JOB_OVERHEAD_BYTES: usize = 512;

/// Host code for a payload.
pub struct Translated {
    pub key: Key,
    pub spirv: Arc<[u32]>,
    pub stage: Stage,
    /// The size of the full subgroups that it needs, if it needs any.
    pub subgroup_size: Option<u32>,
    /// What a pixel shader needs the stage before it to write twice.
    pub needed_copies: Vec<OutputCopy>,
    /// What a version with such copies is made from, if a pixel shader can follow this stage.
    source: Option<Arc<Source>>,
}

/// A failure is a message that names the shader and the cause.
pub type Outcome = Result<Translated, String>;

/// Tells a device's jobs apart. It prints as the name that logs, dumps and replacements use.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    hash: PayloadHash,
    copies: Vec<OutputCopy>,
}

impl From<PayloadHash> for Key {
    fn from(hash: PayloadHash) -> Self {
        Self { hash, copies: Vec::new() }
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.hash.fmt(f)?;
        self.copies.iter().try_for_each(|copy| write!(f, "-{}to{}", copy.from, copy.to))
    }
}

struct Source {
    payload: Payload,
    /// The module as it came, if it is to be dumped.
    words: Vec<u32>,
}

impl Source {
    fn bytes(&self) -> usize {
        self.payload.size() + size_of_val(&self.words[..])
    }
}

#[derive(Default)]
pub struct Job {
    /// Absent if the payload is damaged.
    hash: Option<PayloadHash>,
    /// Whoever takes this must set `outcome`.
    input: Mutex<Option<(Key, Arc<Source>)>>,
    /// Its place in the pool's line.
    ticket: OnceLock<Ticket>,
    /// How many reasons there are to run it. It changes only while the cache is locked.
    claims: AtomicUsize,
    outcome: OnceLock<Outcome>,
}

impl Job {
    pub fn hash(&self) -> Option<PayloadHash> {
        self.hash
    }
}

/// A device's jobs. Dropping it joins the workers and abandons the queue.
pub struct Jobs {
    shared: Arc<Shared>,
    pool: Pool,
}

struct Shared {
    work: Work,
    cache: Mutex<Cache<Key, Arc<Job>>>,
}

impl Jobs {
    pub fn new(work: Work) -> Self {
        let pool = Pool::new(work.settings.threads);
        let cache = Mutex::new(Cache::new(work.settings.cache_bytes));
        Self { shared: Arc::new(Shared { work, cache }), pool }
    }

    /// The job for a module that says that it is a payload, with one more claim on it. It never waits for a translation.
    pub fn submit(&self, words: &[u32]) -> Arc<Job> {
        match Payload::parse(words) {
            Ok(payload) => {
                let words = if self.shared.work.settings.dump_dir.is_some() { words.to_vec() } else { Vec::new() };
                self.queue(payload.hash().into(), Arc::new(Source { payload, words }))
            }
            Err(error) => {
                let outcome = Err(self.shared.work.refuse(words, &error));
                Arc::new(Job { outcome: outcome.into(), ..Job::default() })
            }
        }
    }

    /// The job for a version of the `last` stage before the rasteriser that makes `copies`, if it has to make any.
    pub fn submit_with_copies(&self, last: &Translated, copies: &[OutputCopy]) -> Option<Arc<Job>> {
        let source = last.source.as_ref().filter(|_| !copies.is_empty())?;
        Some(self.queue(Key { hash: last.key.hash, copies: copies.into() }, source.clone()))
    }

    fn queue(&self, key: Key, source: Arc<Source>) -> Arc<Job> {
        let mut cache = self.shared.cache.lock();
        let job = cache.get(&key).unwrap_or_else(|| {
            let bytes = JOB_OVERHEAD_BYTES + source.bytes();
            let job =
                Arc::new(Job { hash: Some(key.hash), input: Some((key.clone(), source)).into(), ..Job::default() });
            cache.insert(key, job.clone(), bytes);
            // The line keeps no job alive, so the cache's bound covers the backlog too.
            let (shared, queued) = (self.shared.clone(), Arc::downgrade(&job));
            job.ticket.get_or_init(|| self.pool.queue(move || queued.upgrade().iter().for_each(|job| shared.run(job))));
            job
        });
        job.claims.fetch_add(1, Ordering::Relaxed);
        job
    }

    /// Adds a claim that is never given up, so that the job runs even if its module is destroyed.
    pub fn keep(&self, job: &Job) {
        let _cache = self.shared.cache.lock();
        job.claims.fetch_add(1, Ordering::Relaxed);
    }

    /// Gives up a claim from [`Self::submit`]. A job that has none left and has not started is forgotten.
    pub fn release(&self, job: &Arc<Job>) {
        let (Some(hash), Some(&ticket)) = (job.hash, job.ticket.get()) else { return };
        let mut cache = self.shared.cache.lock();
        if job.claims.fetch_sub(1, Ordering::Relaxed) == 1 && self.pool.cancel(ticket) {
            cache.remove_if(&hash.into(), |cached| Arc::ptr_eq(cached, job));
        }
    }

    /// The job for a payload, if the cache has it.
    pub fn find(&self, hash: PayloadHash) -> Option<Arc<Job>> {
        self.shared.cache.lock().get(&hash.into())
    }

    /// The outcome if it is there. Otherwise the job moves to the front of the line.
    pub fn ask<'a>(&self, job: &'a Job) -> Option<&'a Outcome> {
        if let (None, Some(&ticket)) = (job.outcome.get(), job.ticket.get()) {
            self.pool.promote(ticket);
        }
        job.outcome.get()
    }

    /// Runs a job on this thread if it would have to wait for a worker.
    pub fn hurry(&self, job: &Job) {
        if let (None, Some(&ticket)) = (job.outcome.get(), job.ticket.get()) {
            self.pool.hurry(ticket);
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
        let Some((key, source)) = job.input.lock().take() else { return };
        let outcome = catch(|| self.work.run(&key, &source)).and_then(|outcome| outcome);
        let outcome = outcome.map_err(|cause| format!("shader {key} ({}): {cause}", source.payload.stage()));
        let bytes = match &outcome {
            Ok(done) => size_of_val(&*done.spirv) + done.source.as_deref().map_or(0, Source::bytes),
            Err(message) => message.len(),
        };
        self.cache.lock().resize(&key, JOB_OVERHEAD_BYTES + bytes);
        job.outcome.get_or_init(|| outcome);
    }
}

#[cfg(test)]
mod tests {
    use vkguest::{Options, Target, Translation, gcn};

    use super::*;
    use crate::settings::Settings;

    fn empty_shader(stage: Stage) -> Vec<u32> {
        let end_program = |_, bytes: &mut [u8]| {
            bytes.chunks_mut(4).for_each(|word| word.copy_from_slice(&0xbf81_0000_u32.to_le_bytes()));
            true
        };
        let shader = gcn::Shader { stage, address: 0, user_data: &[], registers: &Default::default() };
        gcn::pack(&shader, &end_program, &Default::default()).unwrap().payload().into()
    }

    fn panic_for_pixels(payload: &Payload, target: &Target, options: &Options) -> Result<Translation, vkguest::Error> {
        assert!(payload.stage() != Stage::Pixel, "a bug");
        vkguest::translate(payload, target, options)
    }

    #[test]
    fn a_panic_fails_its_own_job_and_no_other() {
        let mut settings = Settings::default();
        settings.threads = 1;
        let mut work = Work::new(Arc::new(settings), Some(Target::default()));
        work.translate = panic_for_pixels;
        let jobs = Jobs::new(work);

        let [pixel, vertex] = [Stage::Pixel, Stage::Vertex].map(|stage| jobs.submit(&empty_shader(stage)));
        // Waiting without hurrying leaves both to the one worker.
        assert!(vertex.outcome.wait().is_ok());
        let message = jobs.finish(&pixel).as_ref().err().unwrap();
        assert!(message.ends_with("(ps): internal error: a bug"), "{message}");
    }
}
