//! Writing and reading messages.

use ecs_query::{Component, DynType, Error, Ref, RefMut, World};

use super::{Context, Param, Phase, Setup};
use crate::access::{Claim, Declaration};
use crate::state::Messages;

/// Writes messages of the type `M`, which is any `Send + Sync + 'static` type. A [`Reader`] that is listed
/// later gets them in the same run, and any other in its next one. [`Messages`] says how long they are
/// kept.
#[derive(Debug)]
pub struct Writer<'w, M>(RefMut<'w, Messages<M>>);

impl<M> Writer<'_, M> {
    /// Adds a message. Amortised O(1).
    #[inline]
    pub fn write(&mut self, message: M) {
        self.0.write(message);
    }
}

/// Adds messages, in order.
impl<M> Extend<M> for Writer<'_, M> {
    #[inline]
    fn extend<I: IntoIterator<Item = M>>(&mut self, messages: I) {
        self.0.extend(messages);
    }
}

fn declare<Parameter, M: Component>(declaration: &mut Declaration, writes: bool) {
    declaration.claim::<Parameter>(Claim::Resource { of: DynType::of::<Messages<M>>(), writes });
    (declaration.uses.needs.messages, declaration.uses.needs.state) = (true, true);
}

impl<M: Component> Param for Writer<'_, M> {
    type Item<'w> = Writer<'w, M>;
    type State = ();

    fn declare(declaration: &mut Declaration) {
        declare::<Self, M>(declaration, true);
    }

    fn new_state(_: &mut Setup<'_>) {}

    #[inline]
    fn fetch<'w>((): &'w mut (), context: Context<'w>) -> Result<Writer<'w, M>, Error> {
        context.world.try_resource_mut().map(Writer)
    }

    #[inline]
    fn tend((): &mut (), phase: &mut Phase<'_>, world: &mut World) {
        match phase {
            Phase::Trim => Messages::<M>::of(world).trim(),
            Phase::Load if !world.has_resource::<Messages<M>>() => drop(Messages::<M>::of(world)),
            _ => {}
        }
    }
}

/// Reads each message of the type `M` once, in the order in which they were written. A type can have any
/// number of readers, which do not wait for each other. Each method is O(1).
#[derive(Debug)]
pub struct Reader<'w, M> {
    messages: Ref<'w, Messages<M>>,
    place: &'w mut u64,
    missed: u64,
}

impl<M> Reader<'_, M> {
    /// The messages that this reader has not read yet. They then count as read.
    #[inline]
    pub fn read(&mut self) -> &[M] {
        self.messages.since(std::mem::replace(self.place, self.messages.end()))
    }

    /// As [`read`](Self::read), but they stay unread.
    #[inline]
    pub fn peek(&self) -> &[M] {
        self.messages.since(*self.place)
    }

    /// How many messages were [dropped](Messages) since this reader last read, because it lagged too far.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

#[derive(Debug)]
pub struct ReaderState {
    name: String,
    /// The reader's place during a stage, and what it was before.
    place: u64,
    loaded: u64,
}

impl<M: Component> Param for Reader<'_, M> {
    type Item<'w> = Reader<'w, M>;
    type State = ReaderState;

    fn declare(declaration: &mut Declaration) {
        declare::<Self, M>(declaration, false);
    }

    fn new_state(setup: &mut Setup<'_>) -> ReaderState {
        ReaderState { name: setup.names.next_in::<Messages<M>>(), place: 0, loaded: 0 }
    }

    #[inline]
    fn fetch<'w>(state: &'w mut ReaderState, context: Context<'w>) -> Result<Reader<'w, M>, Error> {
        let messages = context.world.try_resource::<Messages<M>>()?;
        let missed = messages.first().saturating_sub(state.place);
        Ok(Reader { messages, place: &mut state.place, missed })
    }

    #[inline]
    fn tend(state: &mut ReaderState, phase: &mut Phase<'_>, world: &mut World) {
        let ReaderState { name, place, loaded } = state;
        match phase {
            Phase::Enrol | Phase::Load => {
                *loaded = Messages::<M>::of(world).place_of(name);
                *place = *loaded;
            }
            Phase::Trim => Messages::<M>::of(world).trim(),
            Phase::Store if place != loaded => Messages::<M>::of(world).set_place(name, *place),
            _ => {}
        }
    }
}
