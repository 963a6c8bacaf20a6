//! The queue of one type of message, and how far each reader has read.

use std::collections::{BTreeMap, VecDeque};

use ecs_query::{Component, RefMut, World};

use super::resource_or_default;

/// However many they are, the messages of this many runs are kept for a reader that lags.
const RUNS_KEPT: usize = 16;
const DEFAULT_BACKLOG: u64 = 65_536;

/// The resource that holds the messages of the type `M`, and each reader's place in them. Systems use
/// it through a [`Writer`](crate::Writer) or a [`Reader`](crate::Reader). Register it as you would an
/// `M`, and both are saved and rolled back with the world.
///
/// ```
/// use ecs_query::World;
/// use ecs_systems::{Messages, Reader, Schedule, Writer};
///
/// let mut frame = Schedule::new("frame");
/// frame.add(|mut keys: Reader<char>, mut sounds: Writer<&'static str>| {
///     sounds.extend(keys.read().iter().map(|_| "click"));
/// });
///
/// let mut world = World::new();
/// Messages::of(&mut world).write('w');
/// frame.run(&mut world)?;
/// assert_eq!(Messages::<&str>::of(&mut world).read_as("speaker"), ["click"]);
/// # Ok::<(), ecs_systems::RunError>(())
/// ```
///
/// Messages are dropped when a schedule that reads or writes them begins a run:
///
/// - **Those that every reader has read.** A reader counts from the first time that its schedule is run
///   or [prepared](crate::Schedule::prepare), even if a condition keeps it from running. It begins with
///   the oldest message that is still there.
/// - **The oldest, if a reader lags or there is none.** The newest 65,536 are kept, or up to half as
///   many again, and so are all that were written in the last 16 runs that wrote any.
///   [`Reader::missed`](crate::Reader::missed) tells a reader that it has lost some.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Messages<M> {
    list: Vec<M>,
    places: Places,
}

/// A *place* is a count of all the messages that were written before some point.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Places {
    /// That of the oldest message in the list.
    first: u64,
    readers: BTreeMap<String, u64>,
    /// The end of the list at each of the last runs that found new messages.
    runs: VecDeque<u64>,
    backlog: u64,
}

impl<M: Component> Messages<M> {
    /// The world's messages of this type, for code outside a schedule. The resource is inserted if need
    /// be. O(1).
    ///
    /// # Panics
    /// If a borrow of the resource was leaked.
    pub fn of(world: &mut World) -> RefMut<'_, Messages<M>> {
        resource_or_default(world)
    }
}

impl<M> Messages<M> {
    /// Adds a message. Amortised O(1).
    #[inline]
    pub fn write(&mut self, message: M) {
        self.list.push(message);
    }

    /// The messages that the reader of this name has not read yet, for code outside a schedule. It
    /// counts as a reader from its first call. O(log readers).
    pub fn read_as(&mut self, reader: &str) -> &[M] {
        let place = self.place_of(reader);
        self.set_place(reader, self.end());
        self.since(place)
    }

    /// How many messages are kept. O(1).
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether none is kept. O(1).
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Sets how many messages are kept for a reader that lags, in place of 65,536. O(1).
    pub fn set_backlog(&mut self, messages: usize) {
        self.places.backlog = messages as u64;
    }

    /// Converts each message, for [`Registry::migrated`](ecs_query::Registry). O(messages).
    pub fn map<U>(self, convert: impl FnMut(M) -> U) -> Messages<U> {
        Messages { list: self.list.into_iter().map(convert).collect(), places: self.places }
    }

    #[inline]
    pub(crate) fn first(&self) -> u64 {
        self.places.first
    }

    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.first().saturating_add(self.list.len() as u64)
    }

    /// The messages from `place` on. Any place is fine, since a file may have been edited.
    #[inline]
    pub(crate) fn since(&self, place: u64) -> &[M] {
        &self.list[(place.clamp(self.first(), self.end()) - self.first()) as usize..]
    }

    /// The place of a reader, which counts as one from now on.
    pub(crate) fn place_of(&mut self, reader: &str) -> u64 {
        let Places { first, readers, .. } = &mut self.places;
        let known = readers.get(reader).copied();
        known.unwrap_or_else(|| *readers.entry(reader.to_owned()).or_insert(*first))
    }

    /// Moves a reader that [has a place](Self::place_of).
    pub(crate) fn set_place(&mut self, reader: &str, place: u64) {
        self.places.readers.get_mut(reader).into_iter().for_each(|own| *own = place);
    }

    /// Drops the messages that are no longer kept. A second call in one run does nothing.
    pub(crate) fn trim(&mut self) {
        let (end, len) = (self.end(), self.list.len());
        let Places { first, readers, runs, backlog } = &mut self.places;
        if runs.back() != Some(&end) {
            runs.push_back(end);
            runs.drain(..runs.len().saturating_sub(RUNS_KEPT + 1));
        }
        let old = if runs.len() > RUNS_KEPT { runs[0] } else { *first };
        let expired = old.min(end.saturating_sub(*backlog));
        let read = readers.values().copied().min().unwrap_or(*first);
        let count = read.max(expired).clamp(*first, end) - *first;
        // Dropping moves the rest, so it waits until that is at most twice as many.
        if count > 0 && 3 * count >= len as u64 {
            *first += count;
            self.list.drain(..count as usize);
            // One burst must not hold memory for ever, but ordinary variation keeps its capacity.
            if self.list.capacity() > 1024 + 8 * len {
                self.list.shrink_to(2 * len);
            }
        }
    }
}

impl<M> Default for Messages<M> {
    fn default() -> Self {
        let (readers, runs) = Default::default();
        Messages {
            list: Vec::new(),
            places: Places { first: 0, readers, runs, backlog: DEFAULT_BACKLOG },
        }
    }
}

/// Adds messages, in order.
impl<M> Extend<M> for Messages<M> {
    #[inline]
    fn extend<I: IntoIterator<Item = M>>(&mut self, messages: I) {
        self.list.extend(messages);
    }
}
