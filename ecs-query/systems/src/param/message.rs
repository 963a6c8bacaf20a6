//! Writing and reading messages.

use ecs_query::{Component, DynType, Error, Ref, RefMut, World};

use super::{Context, Param, Phase, Setup};
use crate::access::{Claim, Declaration};
use crate::state::{Bookmark, Messages, StateName, resource_or_default};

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

fn queue<M: Component>(world: &mut World) -> RefMut<'_, Messages<M>> {
    resource_or_default(world)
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
            Phase::Trim => queue::<M>(world).trim(),
            Phase::Load if !world.has_resource::<Messages<M>>() => drop(queue::<M>(world)),
            _ => {}
        }
    }
}

/// Reads each message of the type `M` once, in the order in which they were written. A type can have any
/// number of readers, which do not wait for each other. Each method is O(1).
#[derive(Debug)]
pub struct Reader<'w, M> {
    messages: Ref<'w, Messages<M>>,
    place: &'w mut Bookmark,
    missed: u64,
}

impl<M> Reader<'_, M> {
    /// The messages that this reader has not read yet. They then count as read.
    #[inline]
    pub fn read(&mut self) -> &[M] {
        self.messages.since(std::mem::replace(self.place, self.messages.at_end()))
    }

    /// As [`read`](Self::read), but they stay unread. A [condition](crate::IntoSystem::run_if) is a reader of
    /// its own, and so must `read`.
    #[inline]
    pub fn peek(&self) -> &[M] {
        self.messages.since(*self.place)
    }

    /// How many messages this reader will [never get](Messages), of those before the ones that it now reads:
    /// it has lagged too far, or has only just begun.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

#[derive(Debug)]
pub struct ReaderState {
    name: StateName,
    /// The reader's place during a stage, and what it was before. They are `None` if a different system
    /// owns the bookmark.
    place: Option<Bookmark>,
    loaded: Option<Bookmark>,
}

impl<M: Component> Param for Reader<'_, M> {
    type Item<'w> = Reader<'w, M>;
    type State = ReaderState;

    fn declare(declaration: &mut Declaration) {
        declare::<Self, M>(declaration, false);
    }

    fn new_state(setup: &mut Setup<'_>) -> ReaderState {
        ReaderState { name: setup.names.next_in::<Messages<M>>(), place: None, loaded: None }
    }

    #[inline]
    fn fetch<'w>(state: &'w mut ReaderState, context: Context<'w>) -> Result<Reader<'w, M>, Error> {
        let messages = context.world.try_resource::<Messages<M>>()?;
        let place = state.place.as_mut().unwrap_or_else(|| state.name.refuse());
        Ok(Reader { missed: messages.missed_by(*place), messages, place })
    }

    #[inline]
    fn tend(state: &mut ReaderState, phase: &mut Phase<'_>, world: &mut World) {
        let ReaderState { name, place, loaded } = state;
        match phase {
            Phase::Enrol | Phase::Load => {
                *loaded = queue::<M>(world).bookmark(name);
                *place = *loaded;
            }
            Phase::Trim => queue::<M>(world).trim(),
            Phase::Store if place != loaded => {
                place.iter().for_each(|&place| queue::<M>(world).set_bookmark(&name.text, place))
            }
            _ => {}
        }
    }
}
