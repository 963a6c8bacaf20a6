//! Running the archive's jobs in order: on a thread of its own, or else at once.

use std::io;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;

use super::ArchiveError;
use super::error::guarded;
use super::worker::Worker;

/// The usual stack of a main thread, since users' serde code may recurse.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

/// What some jobs hold in memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Backlog {
    pub(super) entities: usize,
    pub(super) saves: usize,
    /// Unloads with values that may share something with the game, which could still change it.
    pub(super) sharing: usize,
}

/// The number of jobs that are not done, and what they hold.
#[derive(Default)]
struct Waiting {
    sum: Mutex<(usize, Backlog)>,
    has_fallen: Condvar,
}

impl Waiting {
    fn sum(&self) -> MutexGuard<'_, (usize, Backlog)> {
        lock(&self.sum)
    }

    fn add(&self, load: Backlog) {
        let (jobs, all) = &mut *self.sum();
        *jobs += 1;
        all.entities += load.entities;
        all.saves += load.saves;
        all.sharing += load.sharing;
    }

    fn subtract(&self, load: Backlog) {
        let (jobs, all) = &mut *self.sum();
        *jobs -= 1;
        all.entities -= load.entities;
        all.saves -= load.saves;
        all.sharing -= load.sharing;
        self.has_fallen.notify_all();
    }
}

struct Thread {
    jobs: Sender<(Job, Backlog)>,
    handle: JoinHandle<()>,
}

pub(super) struct Runner {
    worker: Arc<Mutex<Worker>>,
    thread: Mutex<Option<Thread>>,
    waiting: Arc<Waiting>,
}

/// A job's panic is caught within the lock, so none is ever poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runner {
    /// A runner without a thread.
    pub(super) fn new(worker: Worker) -> Runner {
        Runner {
            worker: Arc::new(Mutex::new(worker)),
            thread: None.into(),
            waiting: Arc::default(),
        }
    }

    pub(super) fn has_thread(&self) -> bool {
        lock(&self.thread).is_some()
    }

    pub(super) fn start_thread(&self) -> io::Result<()> {
        let mut thread = lock(&self.thread);
        if thread.is_none() {
            let ((jobs, queue), worker) = (mpsc::channel::<(Job, Backlog)>(), self.worker.clone());
            let waiting = self.waiting.clone();
            let serve = move || {
                for (job, load) in queue {
                    lock(&worker).run(job);
                    waiting.subtract(load);
                }
            };
            let builder =
                std::thread::Builder::new().name("ecs archive".into()).stack_size(STACK_BYTES);
            *thread = Some(Thread { jobs, handle: builder.spawn(serve)? });
        }
        Ok(())
    }

    /// Waits for the jobs that the thread has.
    pub(super) fn stop_thread(&self) {
        let mut thread = lock(&self.thread);
        if let Some(Thread { jobs, handle }) = thread.take() {
            drop(jobs);
            // Every job's panic is a failure, and none ends the thread.
            drop(handle.join());
        }
    }

    /// Waits until the thread has no job, or its backlog leaves room for more.
    pub(super) fn wait_until(&self, has_room: impl Fn(Backlog) -> bool) {
        let is_behind = |&mut (jobs, all): &mut (usize, Backlog)| jobs > 0 && !has_room(all);
        drop(self.waiting.has_fallen.wait_while(self.waiting.sum(), is_behind));
    }

    /// Queues a job that holds `load` in memory. Without a thread, it runs the job at once.
    pub(super) fn submit(&self, load: Backlog, job: impl FnOnce(&mut Worker) + Send + 'static) {
        match &*lock(&self.thread) {
            Some(Thread { jobs, .. }) => {
                self.waiting.add(load);
                assert!(jobs.send((Box::new(job), load)).is_ok(), "the thread waits for jobs");
            }
            None => lock(&self.worker).run(job),
        }
    }

    /// Queues a job whose answer can be waited for.
    pub(super) fn request<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Worker) -> Result<T, ArchiveError> + Send + 'static,
    ) -> Answer<T> {
        let (answer, answered) = mpsc::channel();
        self.submit(Backlog::default(), move |worker| drop(answer.send(guarded(|_| job(worker)))));
        Answer(Mutex::new(answered))
    }

    /// Runs a job after all earlier ones, and waits for it.
    pub(super) fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Worker) -> Result<T, ArchiveError> + Send + 'static,
    ) -> Result<T, ArchiveError> {
        let answer = self.request(job).wait();
        // The job is counted until just after it has answered, which `is_busy` must not see.
        self.wait_until(|_| false);
        answer
    }

    pub(super) fn is_busy(&self) -> bool {
        self.waiting.sum().0 > 0
    }
}

/// The result of a job, which can be taken once. The mutex only makes it `Sync`.
pub(super) struct Answer<T>(Mutex<Receiver<Result<T, ArchiveError>>>);

impl<T> Answer<T> {
    fn receiver(&mut self) -> &Receiver<Result<T, ArchiveError>> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn wait(&mut self) -> Result<T, ArchiveError> {
        self.receiver().recv().expect("every job answers")
    }

    pub(super) fn try_take(&mut self) -> Option<Result<T, ArchiveError>> {
        self.receiver().try_recv().ok()
    }
}
