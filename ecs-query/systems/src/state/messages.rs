//! The queue of one type of message, and how far each reader has read.

use std::collections::{BTreeMap, VecDeque};

use ecs_query::{Component, RefMut, World};

use super::name::{Owned, StateName};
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
/// A reader counts from the first time that its schedule is run or [prepared](crate::Schedule::prepare),
/// even if a condition keeps it from running. It begins with the messages that nobody had read when the
/// last run began. When a schedule that reads or writes the type begins a run, these are dropped:
///
/// - **Those that every reader has read.**
/// - **The oldest, if a reader lags or there is none.** The newest 65,536 are kept, or up to half as
///   many again, and so are all that were written in the last 16 runs that wrote any.
///
/// [`Reader::missed`](crate::Reader::missed) tells a reader how many it has lost, or came too late for.
/// While over four times that backlog is kept, each call of [`of`](Self::of) counts as a run too, so memory
/// stays bounded without any schedule.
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
    readers: BTreeMap<String, Owned<Bookmark>>,
    /// Where a new reader begins.
    fresh: u64,
    /// The end of the list at each of the last runs that found new messages.
    runs: VecDeque<u64>,
    backlog: u64,
}

/// How far one reader has read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Bookmark {
    place: u64,
    /// Until its first read, how many messages came before it began.
    skipped: u64,
}

impl<M: Component> Messages<M> {
    /// The world's messages of this type, for code outside a schedule. The resource is inserted if need
    /// be. Amortised O(1).
    ///
    /// # Panics
    /// If a borrow of the resource was leaked.
    pub fn of(world: &mut World) -> RefMut<'_, Messages<M>> {
        let mut messages = resource_or_default::<Messages<M>>(world);
        if messages.len() as u64 / 4 > messages.places.backlog {
            messages.trim();
        }
        messages
    }
}

impl<M> Messages<M> {
    /// Adds a message. Amortised O(1).
    #[inline]
    pub fn write(&mut self, message: M) {
        self.list.push(message);
    }

    /// The messages that the reader of this name has not read yet, for code outside a schedule. It
    /// counts as a reader from its first call. Amortised O(readers).
    pub fn read_as(&mut self, reader: &str) -> &[M] {
        let unread = self.with_bookmark(reader, |own| own.value);
        self.drop_before(self.read_by_all());
        self.set_bookmark(reader, self.at_end());
        self.since(unread)
    }

    /// Forgets each reader whose name `is_kept` refuses, such as `"frame/old_system"` in the save of an
    /// earlier release. The backlog is kept for a reader until then. O(readers).
    pub fn retain_readers(&mut self, mut is_kept: impl FnMut(&str) -> bool) {
        self.places.readers.retain(|name, _| is_kept(name));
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
    fn end(&self) -> u64 {
        self.places.first.saturating_add(self.list.len() as u64)
    }

    /// The position of a place in the list. Any place is fine, since a file may have been edited.
    #[inline]
    fn position_of(&self, place: u64) -> usize {
        (place.clamp(self.places.first, self.end()) - self.places.first) as usize
    }

    #[inline]
    pub(crate) fn since(&self, bookmark: Bookmark) -> &[M] {
        &self.list[self.position_of(bookmark.place)..]
    }

    /// How many messages a reader will never get.
    #[inline]
    pub(crate) fn missed_by(&self, bookmark: Bookmark) -> u64 {
        self.places.first.saturating_sub(bookmark.place).saturating_add(bookmark.skipped)
    }

    /// The bookmark of a reader that has read everything.
    #[inline]
    pub(crate) fn at_end(&self) -> Bookmark {
        Bookmark { place: self.end(), skipped: 0 }
    }

    /// The bookmark of a system's reader, or `None` if a different system owns it.
    pub(crate) fn bookmark(&mut self, reader: &StateName) -> Option<Bookmark> {
        self.with_bookmark(&reader.text, |own| own.claim(reader).copied())
    }

    /// Lends the bookmark of a reader, which counts as one from now on.
    #[inline]
    fn with_bookmark<R>(
        &mut self,
        reader: &str,
        with: impl FnOnce(&mut Owned<Bookmark>) -> R,
    ) -> R {
        let Places { first, readers, fresh, .. } = &mut self.places;
        if let Some(known) = readers.get_mut(reader) {
            return with(known);
        }
        let place = *first.max(fresh);
        with(readers.entry(reader.to_owned()).or_insert(Bookmark { place, skipped: place }.into()))
    }

    /// Moves a reader that [has a bookmark](Self::with_bookmark).
    pub(crate) fn set_bookmark(&mut self, reader: &str, bookmark: Bookmark) {
        self.places.readers.get_mut(reader).into_iter().for_each(|own| own.value = bookmark);
    }

    fn read_by_all(&self) -> u64 {
        self.places.readers.values().map(|reader| reader.value.place).min().unwrap_or(0)
    }

    /// Begins a run. A second call with no new message does nothing.
    pub(crate) fn trim(&mut self) {
        let (end, Places { readers, fresh, runs, backlog, .. }) = (self.end(), &mut self.places);
        *fresh = readers.values().map(|reader| reader.value.place).fold(*fresh, u64::max);
        if runs.back() != Some(&end) {
            runs.push_back(end);
            runs.drain(..runs.len().saturating_sub(RUNS_KEPT + 1));
        }
        let old = if runs.len() > RUNS_KEPT { runs[0] } else { 0 };
        let expired = old.min(end.saturating_sub(*backlog));
        self.drop_before(expired.max(self.read_by_all()));
    }

    fn drop_before(&mut self, place: u64) {
        let (count, len) = (self.position_of(place), self.list.len());
        // Dropping moves the rest, so it waits until that is at most twice as many.
        if count > 0 && count >= len.div_ceil(3) {
            self.places.first += count as u64;
            self.list.drain(..count);
            // One burst must not hold memory for ever, but ordinary variation keeps its capacity.
            if self.list.capacity() / 8 > 128 + len {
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
            places: Places { first: 0, fresh: 0, readers, runs, backlog: DEFAULT_BACKLOG },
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
