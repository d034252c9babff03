//! A line of tasks, and worker threads that start as they are needed: an application with no guest shaders gets none.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::ffi::guard;

type Task = Box<dyn FnOnce() + Send>;

/// Names a task. It means nothing once the task has left the line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

/// A place in the line, whose front is the least. Each number is a reading of [`Line::clock`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Position {
    /// A thread is blocked until the task is done.
    Awaited(u64),
    /// The application has asked for the result. The latest request goes first.
    Asked(Reverse<u64>),
    /// Nobody needs the result yet.
    Queued(u64),
}

#[derive(Default)]
struct Line {
    tasks: BTreeMap<Position, (Ticket, Task)>,
    positions: HashMap<Ticket, Position>,
    clock: u64,
    workers: Vec<JoinHandle<()>>,
    busy_workers: usize,
    closed: bool,
}

impl Line {
    fn insert(&mut self, ticket: Ticket, task: Task, position: fn(u64) -> Position) {
        self.clock += 1;
        self.positions.insert(ticket, position(self.clock));
        self.tasks.insert(position(self.clock), (ticket, task));
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Task> {
        Some(self.tasks.remove(&self.positions.remove(&ticket)?)?.1)
    }

    fn has_a_worker_for_each_task(&self) -> bool {
        self.tasks.len() + self.busy_workers <= self.workers.len()
    }
}

#[derive(Default)]
struct Shared {
    line: Mutex<Line>,
    changed: Condvar,
}

/// Dropping it abandons the line and joins the workers.
pub struct Pool {
    shared: Arc<Shared>,
    most_workers: usize,
}

impl Pool {
    pub fn new(most_workers: usize) -> Self {
        Self { shared: Arc::default(), most_workers }
    }

    /// Puts `task` at the back of the line.
    pub fn queue(&self, task: impl FnOnce() + Send + 'static) -> Ticket {
        let mut line = self.shared.line.lock();
        let ticket = Ticket(line.clock);
        line.insert(ticket, Box::new(task), Position::Queued);
        if !line.has_a_worker_for_each_task() && line.workers.len() < self.most_workers {
            let (shared, name) = (self.shared.clone(), format!("vkguest-{}", line.workers.len()));
            // If the system has no thread to give, whoever needs the result does the work.
            line.workers.extend(thread::Builder::new().name(name).spawn(move || shared.work()));
        }
        self.shared.changed.notify_one();
        ticket
    }

    /// Moves a task to the front of the line.
    pub fn promote(&self, ticket: Ticket) {
        let mut line = self.shared.line.lock();
        if !matches!(line.positions.get(&ticket), Some(Position::Awaited(_)))
            && let Some(task) = line.remove(ticket)
        {
            line.insert(ticket, task, |now| Position::Asked(Reverse(now)));
        }
    }

    /// Sees to it that a task starts at once: on a worker if one is free for it, and otherwise on this thread.
    pub fn hurry(&self, ticket: Ticket) {
        let mut line = self.shared.line.lock();
        let has_worker = line.has_a_worker_for_each_task();
        let Some(task) = line.remove(ticket) else { return };
        if has_worker {
            line.insert(ticket, task, Position::Awaited);
        } else {
            drop(line);
            task();
        }
    }

    /// Takes a task out of the line, and tells whether it was still there.
    pub fn cancel(&self, ticket: Ticket) -> bool {
        self.shared.line.lock().remove(ticket).is_some()
    }
}

impl Shared {
    fn work(&self) {
        vkguest_recycler::keep_spares();
        let mut line = self.line.lock();
        while !line.closed {
            let Some((_, (ticket, task))) = line.tasks.pop_first() else {
                self.changed.wait(&mut line);
                continue;
            };
            line.positions.remove(&ticket);
            line.busy_workers += 1;
            MutexGuard::unlocked(&mut line, || guard((), task));
            line.busy_workers -= 1;
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut line = self.shared.line.lock();
        line.closed = true;
        let workers = std::mem::take(&mut line.workers);
        drop(line);
        self.shared.changed.notify_all();
        for worker in workers {
            // A worker catches its tasks' panics.
            let _ = worker.join();
        }
    }
}
