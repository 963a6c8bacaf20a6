//! The archive's thread, and the queue of its jobs.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use super::error::{ArchiveError, guarded};
use super::worker::{Failures, Worker};

/// Entities that may wait for the thread. More would ride out a longer stall of the disk, and take
/// more memory.
const MOST_WAITING: usize = 1 << 18;
/// What a job counts for besides its entities.
const JOB_WEIGHT: usize = 64;
/// As much as a program's first thread mostly has, since users' serde code may recurse.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

#[derive(Default)]
struct Backlog {
    weight: Mutex<usize>,
    has_fallen: Condvar,
}

impl Backlog {
    fn weight(&self) -> MutexGuard<'_, usize> {
        self.weight.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Thread {
    jobs: Option<Sender<(Job, usize)>>,
    handle: Option<JoinHandle<()>>,
    backlog: Arc<Backlog>,
    failures: Failures,
}

impl Thread {
    pub(super) fn start(worker: Worker) -> io::Result<Thread> {
        let ((jobs, queue), backlog) = (mpsc::channel(), Arc::<Backlog>::default());
        let (failures, shared) = (worker.failures(), backlog.clone());
        let builder =
            std::thread::Builder::new().name("ecs archive".into()).stack_size(STACK_BYTES);
        let handle = builder.spawn(move || serve(worker, &queue, &shared))?;
        Ok(Thread { jobs: Some(jobs), handle: Some(handle), backlog, failures })
    }

    /// Waits until the thread is not too far behind to be given more entities.
    pub(super) fn wait_for_room(&self) {
        drop(self.backlog.has_fallen.wait_while(self.backlog.weight(), |all| *all >= MOST_WAITING));
    }

    /// Queues a job that holds so many entities.
    pub(super) fn submit(&self, entities: usize, job: impl FnOnce(&mut Worker) + Send + 'static) {
        *self.backlog.weight() += entities + JOB_WEIGHT;
        let sent = self.jobs.as_ref().map(|jobs| jobs.send((Box::new(job), entities + JOB_WEIGHT)));
        assert!(sent.is_some_and(|sent| sent.is_ok()), "the thread lasts as long as the archive");
    }

    /// Queues a job whose answer can be waited for.
    pub(super) fn request<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Worker) -> Result<T, ArchiveError> + Send + 'static,
    ) -> Answer<T> {
        let (answer, answered) = mpsc::channel();
        self.submit(0, move |worker| drop(answer.send(guarded(|_| job(worker)))));
        Answer(Mutex::new(answered))
    }

    /// Runs a job after all earlier ones, and waits for it.
    pub(super) fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Worker) -> Result<T, ArchiveError> + Send + 'static,
    ) -> Result<T, ArchiveError> {
        let answer = self.request(job).wait();
        // The job is counted until just after it has answered, which `is_busy` must not see.
        drop(self.backlog.has_fallen.wait_while(self.backlog.weight(), |all| *all > 0));
        answer
    }

    pub(super) fn is_busy(&self) -> bool {
        *self.backlog.weight() > 0
    }

    pub(super) fn take_failure(&self) -> Option<ArchiveError> {
        self.failures.take()
    }
}

/// The result of a job, to be had once. The mutex only makes it `Sync`.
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

/// Cells are written when the queue runs dry, so that many share a transaction and no read waits
/// for one that could come later.
fn serve(mut worker: Worker, queue: &Receiver<(Job, usize)>, backlog: &Backlog) {
    while let Ok(first) = queue.recv() {
        for (job, weight) in std::iter::once(first).chain(queue.try_iter()) {
            worker.run(job);
            *backlog.weight() -= weight;
            backlog.has_fallen.notify_all();
        }
        worker.run(Worker::write_behind);
    }
    worker.run(Worker::close);
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.jobs = None;
        // A panic there has been printed, and there is nobody left to tell.
        drop(self.handle.take().map(JoinHandle::join));
    }
}
