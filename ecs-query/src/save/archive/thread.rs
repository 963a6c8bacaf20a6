//! The archive's thread, and the queue of its jobs.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use super::error::{ArchiveError, guarded};
use super::worker::{Failures, Worker};

/// As much as a program's first thread mostly has, since users' serde code may recurse.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

/// What some jobs hold in memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Backlog {
    pub(super) entities: usize,
    pub(super) saves: usize,
}

/// The number of jobs that are not done, and what they hold.
#[derive(Default)]
struct Waiting {
    sum: Mutex<(usize, Backlog)>,
    has_fallen: Condvar,
}

impl Waiting {
    fn sum(&self) -> MutexGuard<'_, (usize, Backlog)> {
        self.sum.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, own: Backlog) {
        let (jobs, all) = &mut *self.sum();
        (*jobs, all.entities, all.saves) =
            (*jobs + 1, all.entities + own.entities, all.saves + own.saves);
    }

    fn subtract(&self, own: Backlog) {
        let (jobs, all) = &mut *self.sum();
        (*jobs, all.entities, all.saves) =
            (*jobs - 1, all.entities - own.entities, all.saves - own.saves);
        self.has_fallen.notify_all();
    }
}

pub(super) struct Thread {
    jobs: Option<Sender<(Job, Backlog)>>,
    handle: Option<JoinHandle<()>>,
    waiting: Arc<Waiting>,
    failures: Failures,
}

impl Thread {
    pub(super) fn start(worker: Worker) -> io::Result<Thread> {
        let ((jobs, queue), waiting) = (mpsc::channel(), Arc::<Waiting>::default());
        let (failures, shared) = (worker.failures(), waiting.clone());
        let builder =
            std::thread::Builder::new().name("ecs archive".into()).stack_size(STACK_BYTES);
        let handle = builder.spawn(move || serve(worker, &queue, &shared))?;
        Ok(Thread { jobs: Some(jobs), handle: Some(handle), waiting, failures })
    }

    /// Waits until the thread has no job, or its backlog leaves room for more.
    pub(super) fn wait_until(&self, has_room: impl Fn(Backlog) -> bool) {
        let is_behind = |&mut (jobs, all): &mut (usize, Backlog)| jobs > 0 && !has_room(all);
        drop(self.waiting.has_fallen.wait_while(self.waiting.sum(), is_behind));
    }

    /// Queues a job that holds so much.
    pub(super) fn submit(&self, load: Backlog, job: impl FnOnce(&mut Worker) + Send + 'static) {
        self.waiting.add(load);
        let sent = self.jobs.as_ref().map(|jobs| jobs.send((Box::new(job), load)));
        assert!(sent.is_some_and(|sent| sent.is_ok()), "the thread lasts as long as the archive");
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
fn serve(mut worker: Worker, queue: &Receiver<(Job, Backlog)>, waiting: &Waiting) {
    while let Ok(first) = queue.recv() {
        for (job, load) in std::iter::once(first).chain(queue.try_iter()) {
            worker.run(job);
            waiting.subtract(load);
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
