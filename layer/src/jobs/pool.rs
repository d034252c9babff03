//! Worker threads, started as they are needed: an application with no guest shaders gets none.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;

use crate::ffi::guard;

type Task = Box<dyn FnOnce() + Send>;

pub struct Pool {
    /// Absent only while the pool is dropped.
    sender: Option<Sender<Task>>,
    receiver: Receiver<Task>,
    /// The tasks that are queued or running.
    unfinished: Arc<AtomicUsize>,
    workers: Mutex<Vec<JoinHandle<()>>>,
    most_workers: usize,
}

impl Pool {
    pub fn new(most_workers: usize) -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self { sender: Some(sender), receiver, unfinished: Arc::default(), workers: Mutex::default(), most_workers }
    }

    /// Queues `task`, and tells whether a worker is free to start on it at once.
    pub fn run(&self, task: impl FnOnce() + Send + 'static) -> bool {
        // The lock also keeps tasks in the order in which they are counted.
        let mut workers = self.workers.lock();
        let ahead = self.unfinished.fetch_add(1, Ordering::Relaxed);
        let queued = self.sender.as_ref().is_some_and(|sender| sender.send(Box::new(task)).is_ok());
        if ahead >= workers.len() && workers.len() < self.most_workers {
            // If the system has no thread to give, whoever needs the result does the work.
            let worker = self.spawn(workers.len());
            workers.extend(worker);
        }
        queued && ahead < workers.len()
    }

    fn spawn(&self, index: usize) -> std::io::Result<JoinHandle<()>> {
        let (tasks, unfinished) = (self.receiver.clone(), self.unfinished.clone());
        thread::Builder::new().name(format!("vkguest-{index}")).spawn(move || {
            for task in tasks {
                guard((), task);
                unfinished.fetch_sub(1, Ordering::Relaxed);
            }
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.sender = None;
        self.receiver.try_iter().for_each(drop);
        for worker in self.workers.get_mut().drain(..) {
            // A worker catches its tasks' panics.
            let _ = worker.join();
        }
    }
}
