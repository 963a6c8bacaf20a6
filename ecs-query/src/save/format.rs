//! How each registered type is written and read.
#![allow(unsafe_code)]

use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::mem::take;
use std::ptr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::SaveError;
use super::frame::{Writer, record, try_put};
use super::set::Runs;
use crate::component::is_tag;
use crate::copy::page_parts;
use crate::query::Join;
use crate::registry::Rule;
use crate::store::{Store, Stores};
use crate::world::Resource;
use crate::{Component, Registry};

/// A record of values ends once it has this many bytes, so that it stays in the cache.
const RECORD_BYTES: usize = 64 * 1024;

/// Writes the values at the matches of a join, which has this type's store among its sets.
type WriteValues = fn(&str, &Store, &Join<'_>, &mut Writer<'_>) -> Result<(), SaveError>;

pub(crate) struct Format {
    pub(super) name: String,
    pub(super) version: u32,
    pub(super) write_values: WriteValues,
    pub(super) write_resource: fn(&str, &Resource) -> Result<Vec<u8>, SaveError>,
    /// By the version that they read.
    pub(super) decoders: BTreeMap<u32, Box<dyn Decoder>>,
}

/// What a name in a file means.
#[derive(Default)]
pub(crate) struct Names {
    pub(super) types: BTreeMap<String, TypeId>,
    pub(super) skipped: BTreeSet<String>,
    pub(super) skips_unknown: bool,
}

/// Reads one version of one type. An error is a reason.
pub(super) trait Decoder: Send + Sync {
    /// Reads `count` values, and stores them at the first indexes of `runs`, which it removes.
    ///
    /// # Safety
    /// The runs must be below the limit and hold no value of this type.
    unsafe fn values(
        &self,
        bytes: &[u8],
        count: usize,
        runs: &mut Runs,
        to: &mut Stores,
    ) -> Result<(), String>;

    fn resource(&self, bytes: &[u8]) -> Result<Resource, String>;
}

/// Reads a `Stored`, and converts it with the function.
struct Converting<Stored, F>(F, PhantomData<fn(Stored)>);

impl<Stored: DeserializeOwned, T, F: Fn(Stored) -> T> Converting<Stored, F> {
    fn decode(&self, bytes: &[u8], count: usize) -> Result<Vec<T>, String> {
        let mut input = postcard::Deserializer::from_bytes(bytes);
        let mut values = Vec::with_capacity(count.min(RECORD_BYTES / size_of::<T>().max(1)));
        for _ in 0..count {
            values
                .push(self.0(Stored::deserialize(&mut input).map_err(|error| error.to_string())?));
        }
        match input.finalize() {
            Ok([]) => Ok(values),
            _ => Err("bytes are left over, so the type has changed without a new version".into()),
        }
    }
}

impl<Stored, T, F> Decoder for Converting<Stored, F>
where
    Stored: DeserializeOwned,
    T: Component,
    F: Fn(Stored) -> T + Send + Sync,
{
    unsafe fn values(
        &self,
        bytes: &[u8],
        count: usize,
        runs: &mut Runs,
        to: &mut Stores,
    ) -> Result<(), String> {
        let mut values = self.decode(bytes, count)?;
        // SAFETY: the values are moved out below, and the vector only frees their memory.
        unsafe { values.set_len(0) };
        let (id, mut moved) = (to.id::<T>(), 0);
        let store = to.open(id);
        while moved < count
            && let Some(run) = runs.front_mut()
        {
            let end = run.end.min(run.start + (count - moved) as u32);
            for part in page_parts(std::mem::replace(&mut run.start, end)..end) {
                if is_tag::<T>() {
                    store.tag.get_mut().insert_range(part.clone());
                } else {
                    // SAFETY: the part is vacant and in one page, and as many values are left.
                    unsafe {
                        let slots = store.pool.open(part.start, part.len() as u32).cast();
                        ptr::copy_nonoverlapping(values.as_ptr().add(moved), slots, part.len());
                    }
                }
                moved += part.len();
            }
            runs.pop_front_if(|run| run.start == run.end);
        }
        Ok(())
    }

    fn resource(&self, bytes: &[u8]) -> Result<Resource, String> {
        Ok(Resource::new(self.decode(bytes, 1)?.remove(0)))
    }
}

/// Encodes values from the front after the first `len` bytes, until a record is full. A slice,
/// unlike a vector, lets the position stay in a register.
#[inline(never)]
fn encode_some<T: Serialize>(
    values: &mut &[T],
    buffer: &mut [u8],
    len: &mut usize,
) -> postcard::Result<()> {
    let (mut rest, mut end, mut outcome) = (*values, *len, Ok(()));
    while end < RECORD_BYTES
        && let [value, after @ ..] = rest
    {
        match postcard::to_slice(value, &mut buffer[end..]) {
            Ok(bytes) => (rest, end) = (after, end + bytes.len()),
            Err(error) => {
                outcome = Err(error);
                break;
            }
        }
    }
    (*values, *len) = (rest, end);
    outcome
}

fn write_values<T: Component + Serialize>(
    name: &str,
    store: &Store,
    join: &Join<'_>,
    out: &mut Writer<'_>,
) -> Result<(), SaveError> {
    assert_eq!(store.kind.id, TypeId::of::<T>());
    let _guard = store.read()?;
    let (mut buffer, mut len, mut count) = (vec![0; 256], 0, 0u32);
    let mut write = |mut values: &[T]| {
        while !values.is_empty() {
            let before = values.len();
            match encode_some(&mut values, &mut buffer, &mut len) {
                Err(postcard::Error::SerializeBufferFull) => buffer.resize(buffer.len() * 4, 0),
                outcome => outcome.map_err(|error| SaveError::value(name, error))?,
            }
            count += (before - values.len()) as u32;
            if len >= RECORD_BYTES {
                out.record(record::VALUES, take(&mut count), &buffer[..take(&mut len)])?;
            }
        }
        Ok::<_, SaveError>(())
    };
    let mut outcome = Ok(());
    join.for_each_run(|run| {
        if outcome.is_ok() {
            let first = store.get::<T>(run.start).unwrap_or(ptr::dangling_mut());
            // SAFETY: the store has each index of the run, its values are adjacent, and the guard
            // keeps writers away.
            outcome = write(unsafe { std::slice::from_raw_parts(first, run.len()) });
        }
    });
    outcome?;
    if count > 0 {
        out.record(record::VALUES, count, &buffer[..len])?;
    }
    Ok(())
}

fn write_resource<T: Component + Serialize>(
    name: &str,
    held: &Resource,
) -> Result<Vec<u8>, SaveError> {
    let mut bytes = Vec::new();
    try_put(&mut bytes, &*held.read::<T>()?).map_err(|error| SaveError::value(name, error))?;
    Ok(bytes)
}

/// # Saving
///
/// These need the `serde` feature. Values are stored as [postcard](https://docs.rs/postcard), which
/// does not describe itself: give a type a new version whenever its fields change, and avoid serde's
/// `flatten`, `untagged`, `tag` and `skip_serializing_if`.
impl Registry {
    /// Saves `T` under `name`, which must stay the same in every release of your program. `version`
    /// numbers the layout of `T`.
    ///
    /// # Panics
    /// If the name is taken or the type has one.
    #[track_caller]
    pub fn saved<T>(&mut self, name: &str, version: u32) -> &mut Registry
    where
        T: Component + Serialize + DeserializeOwned,
    {
        self.name::<T>(name, version, write_values::<T>, write_resource::<T>);
        self.migrated(version, |value: T| value)
    }

    /// Reads `version` of `T` as an `Old`, and converts it.
    ///
    /// ```
    /// use ecs_query::{Registry, World};
    ///
    /// let (mut old, mut bytes) = (World::new(), Vec::new());
    /// let eid = old.spawn((7u8,));
    /// old.save(&mut bytes, Registry::new().saved::<u8>("health", 1))?;
    ///
    /// let mut registry = Registry::new();
    /// registry.saved::<f32>("health", 2).migrated(1, |old: u8| f32::from(old));
    /// let world = World::load(&bytes[..], &registry)?;
    /// assert_eq!(*world.get::<f32>(eid).unwrap(), 7.0);
    /// # Ok::<(), ecs_query::SaveError>(())
    /// ```
    ///
    /// # Panics
    /// If `T` has no name yet, or that version of it can be read already.
    #[track_caller]
    pub fn migrated<Old: DeserializeOwned + 'static, T: Component>(
        &mut self,
        version: u32,
        convert: impl Fn(Old) -> T + Send + Sync + 'static,
    ) -> &mut Registry {
        let Rule::Use(format) = &mut self.entry::<T>().saving else {
            panic!("`{}` must be registered with `saved` before it is migrated", type_name::<T>());
        };
        let is_new = !format.decoders.contains_key(&version);
        assert!(is_new, "version {version} of {:?} is registered twice", format.name);
        format.decoders.insert(version, Box::new(Converting(convert, PhantomData)));
        self
    }

    /// Leaves `T` out of saves. Unloading drops its values for good.
    ///
    /// # Panics
    /// If the type has a name.
    #[track_caller]
    pub fn not_saved<T: Component>(&mut self) -> &mut Registry {
        self.set_saving::<T>(Rule::LeaveOut);
        self
    }

    /// Lets loading pass over the type of this name, which the program no longer has.
    pub fn skip(&mut self, name: &str) -> &mut Registry {
        self.names.skipped.insert(name.to_owned());
        self
    }

    /// Lets loading pass over every type that is not registered.
    pub fn skip_unknown(&mut self) -> &mut Registry {
        self.names.skips_unknown = true;
        self
    }

    /// A tag is stored as version 1 of a unit struct.
    #[track_caller]
    pub(crate) fn name_tag<T: Component + Default>(&mut self, name: &str) {
        let write: WriteValues = |_, _, join, out| match join.count() as u32 {
            0 => Ok(()),
            count => out.record(record::VALUES, count, &[]).map(drop),
        };
        self.name::<T>(name, 1, write, |_, _| Ok(Vec::new()));
        self.migrated(1, |()| T::default());
    }

    #[track_caller]
    fn name<T: Component>(
        &mut self,
        name: &str,
        version: u32,
        write_values: WriteValues,
        write_resource: fn(&str, &Resource) -> Result<Vec<u8>, SaveError>,
    ) {
        assert!(!self.names.types.contains_key(name), "the name {name:?} is registered twice");
        let (name, decoders) = (name.to_owned(), BTreeMap::new());
        let format = Format { name: name.clone(), version, write_values, write_resource, decoders };
        self.set_saving::<T>(Rule::Use(format));
        self.names.types.insert(name, TypeId::of::<T>());
    }

    #[track_caller]
    fn set_saving<T: Component>(&mut self, rule: Rule<Format>) {
        let saving = &mut self.entry::<T>().saving;
        if let Rule::Use(Format { name, .. }) = saving {
            panic!("`{}` is already registered as {name:?}", type_name::<T>());
        }
        *saving = rule;
    }
}
