//! Opening a system's query only when it is used, and only as far as that use needs.

use std::mem::ManuallyDrop;
use std::sync::{Mutex, OnceLock, PoisonError};

use ecs_query::{Kept, Query, Term, World};

use super::Context;

const OPENING_FAILED: &str = "an earlier use of the query has panicked";

/// A query that is in exactly one of three fields. It is small, since it is passed by value: moving an open
/// query would cost a system more than opening it.
pub(super) struct LazyQuery<'w, Q: Term> {
    /// The mutex lets `&self` take it.
    closed: Mutex<Option<Closed<'w, Q>>>,
    /// The two open forms are dropped by hand, so that dropping a closed query is one test.
    open: ManuallyDrop<Option<Box<Query<'w, Q>>>>,
    opened_by_ref: ManuallyDrop<OnceLock<Box<Query<'w, Q>>>>,
}

struct Closed<'w, Q: Term> {
    kept: &'w mut Kept<Q>,
    context: Context<'w>,
}

impl<'w, Q: Term> Closed<'w, Q> {
    #[inline(never)]
    fn open(self) -> Box<Query<'w, Q>> {
        let Some(split) = self.context.split else {
            // Allocating first lets the compiler write the fields in place.
            return Box::write(Box::new_uninit(), self.kept.on(self.context.world));
        };
        Box::new(split.open(self.kept).unwrap_or_else(|error| panic!("{error}")))
    }
}

impl<'w, Q: Term> LazyQuery<'w, Q> {
    #[inline(always)]
    fn new(closed: Option<Closed<'w, Q>>, open: Option<Box<Query<'w, Q>>>) -> Self {
        let (open, opened_by_ref) = (ManuallyDrop::new(open), ManuallyDrop::default());
        LazyQuery { closed: Mutex::new(closed), open, opened_by_ref }
    }

    /// It opens through the context's split, if that has one.
    #[inline(always)]
    pub(super) fn closed(kept: &'w mut Kept<Q>, context: Context<'w>) -> Self {
        LazyQuery::new(Some(Closed { kept, context }), None)
    }

    pub(super) fn opened(open: Query<'w, Q>) -> Self {
        LazyQuery::new(None, Some(Box::new(open)))
    }

    #[inline(always)]
    fn if_closed(&mut self) -> &mut Option<Closed<'w, Q>> {
        self.closed.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(always)]
    pub(super) fn is_known_empty(&mut self) -> bool {
        self.if_closed()
            .as_mut()
            .is_some_and(|closed| closed.kept.is_known_empty(closed.context.world))
    }

    #[inline(always)]
    fn take_open(&mut self) -> Box<Query<'w, Q>> {
        match self.if_closed().take() {
            Some(closed) => closed.open(),
            None => self.open.take().or_else(|| self.opened_by_ref.take()).expect(OPENING_FAILED),
        }
    }

    /// The query, which stays open from now on.
    #[inline(always)]
    pub(super) fn open(&mut self) -> &mut Query<'w, Q> {
        if self.open.is_none() {
            *self.open = Some(self.take_open());
        }
        self.open.as_mut().expect("it was opened")
    }

    /// As [`open`](Self::open), through `&self`.
    #[inline(always)]
    pub(super) fn open_shared(&self) -> &Query<'w, Q> {
        self.open.as_ref().unwrap_or_else(|| {
            self.opened_by_ref.get_or_init(|| {
                let closed = self.closed.lock().unwrap_or_else(PoisonError::into_inner).take();
                closed.expect(OPENING_FAILED).open()
            })
        })
    }

    /// Gives `input` to `pass` with the open query, or gives it back if nothing matches. A query that is
    /// still closed is opened on the stack, for just this pass.
    #[inline(always)]
    pub(super) fn pass<I, R>(
        &mut self,
        input: I,
        pass: impl FnOnce(&mut Query<'_, Q>, I) -> R,
    ) -> Result<R, I> {
        if self.is_known_empty() {
            return Err(input);
        }
        Ok(match self.if_closed() {
            Some(Closed { kept, context: Context { world, split: None } }) => {
                pass_on(kept, world, input, pass)
            }
            _ => pass(self.open(), input),
        })
    }

    pub(super) fn narrowed(mut self, narrow: impl FnOnce(Query<'w, Q>) -> Query<'w, Q>) -> Self {
        LazyQuery::opened(narrow(*self.take_open()))
    }
}

impl<Q: Term> Drop for LazyQuery<'_, Q> {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn drop_both<T>(_: Option<Box<T>>, _: OnceLock<Box<T>>) {}

        if self.if_closed().is_none() {
            drop_both(self.open.take(), std::mem::take(&mut self.opened_by_ref));
        }
    }
}

/// It is not inlined, so that a system whose query is empty need not set up a large stack frame.
#[inline(never)]
fn pass_on<Q: Term, I, R>(
    kept: &mut Kept<Q>,
    world: &World,
    input: I,
    pass: impl FnOnce(&mut Query<'_, Q>, I) -> R,
) -> R {
    pass(&mut kept.on(world), input)
}
