//! A *view* is what a name stands for in a script: a type, or one field of a struct.
//!
//! Every type except tags and Lua types is seen as bytes, laid out as C would. A script's types are
//! stored that way. A Rust type is copied to and from such bytes by its [`Codec`].

use std::ops::Range;
use std::sync::Arc;

use ecs_query::raw::{EntityAccess, Filter, StoreHandle};
use ecs_query::{DynMut, DynType, DynValue, Eid};

use crate::boundary::{Arg, Call, LuaType, record_minted};
use crate::scalar::{Scalar, head};
use crate::shelf::{Shelf, Stored};
use crate::state::{Fault, Outcome, fault};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ViewKind {
    Tag,
    Lua,
    Raw,
    Value,
    Struct,
    Alias,
}

#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) name: Box<str>,
    pub(crate) scalar: Scalar,
    pub(crate) offset: usize,
}

/// Lays fields out as C does, and returns them with the total size.
pub(crate) fn lay_out(named: Vec<(Box<str>, Scalar)>) -> (Vec<Field>, usize) {
    let align = named.iter().map(|field| field.1.align()).max().unwrap_or(1);
    let mut end = 0usize;
    let place = |(name, scalar): (_, Scalar)| {
        let offset = end.next_multiple_of(scalar.align());
        end = offset + scalar.size();
        Field { name, scalar, offset }
    };
    (named.into_iter().map(place).collect(), end.next_multiple_of(align))
}

/// Copies the exposed fields of a Rust type.
pub(crate) trait Codec: Send + Sync {
    /// Writes a field, by its position, to the start of `out`.
    fn pack(&self, value: &mut DynMut<'_>, field: usize, out: &mut [u8]);

    /// Sets a field from the start of `bytes`.
    fn unpack(&self, value: &mut DynMut<'_>, field: usize, bytes: &[u8]);

    /// The type's default.
    fn make(&self) -> DynValue;
}

#[derive(Clone)]
pub(crate) struct TypeView {
    pub(crate) name: Box<str>,
    pub(crate) handle: StoreHandle,
    pub(crate) kind: ViewKind,
    /// The fields that the view shows, with their offsets in the whole value.
    pub(crate) fields: Vec<Field>,
    /// The size of the whole value.
    pub(crate) size: usize,
    /// For a Rust type, its codec and the position of the first field that the view shows.
    pub(crate) codec: Option<(Arc<dyn Codec>, usize)>,
    /// Whether the whole value has a `uint64`.
    pub(crate) has_unsigned: bool,
}

impl TypeView {
    pub(crate) fn new(
        name: &str,
        of: DynType,
        kind: ViewKind,
        (fields, size): (Vec<Field>, usize),
    ) -> TypeView {
        let handle = StoreHandle::of_opaque::<Stored>(of).unwrap_or_else(|| StoreHandle::new(of));
        let has_unsigned = fields.iter().any(|field| field.scalar == Scalar::Uint64);
        TypeView { name: name.into(), handle, kind, fields, size, codec: None, has_unsigned }
    }

    pub(crate) fn dyn_type(&self) -> DynType {
        self.handle.dyn_type()
    }

    pub(crate) fn holders(&self) -> Filter {
        Filter { required: vec![self.handle.clone()], excluded: Vec::new() }
    }

    /// The bytes of the whole value that the view shows.
    #[inline]
    pub(crate) fn span(&self) -> Range<usize> {
        match (self.kind, self.fields.first()) {
            (ViewKind::Alias, Some(field)) => field.offset..field.offset + field.scalar.size(),
            _ => 0..self.size,
        }
    }

    /// Calls `read` with the bytes of a whole value. Only those of the view's fields need be right.
    #[inline]
    pub(crate) fn with_bytes<R>(
        &self,
        value: &mut DynMut<'_>,
        scratch: &mut [u8],
        read: impl FnOnce(&[u8]) -> R,
    ) -> R {
        let Some((codec, first)) = &self.codec else {
            return read(value.bytes().unwrap_or_default());
        };
        let out = &mut scratch[..self.size];
        out.fill(0);
        for (field, at) in self.fields.iter().zip(*first..) {
            codec.pack(value, at, &mut out[field.offset..]);
        }
        read(out)
    }

    /// Writes the view's span of `bytes`, which has the size of a whole value, to `value`. It may
    /// overwrite the rest of `bytes`.
    #[inline]
    pub(crate) fn store(&self, value: &mut DynMut<'_>, bytes: &mut [u8]) -> Outcome {
        if let Some((codec, first)) = &self.codec {
            for (field, at) in self.fields.iter().zip(*first..) {
                codec.unpack(value, at, &bytes[field.offset..]);
            }
            return Ok(());
        } else if let (ViewKind::Alias, Some(old)) = (self.kind, value.bytes()) {
            let Range { start, end } = self.span();
            bytes[..start].copy_from_slice(&old[..start]);
            bytes[end..].copy_from_slice(&old[end..]);
        }
        value.set_bytes(bytes).map_err(Fault::from)
    }

    /// A new tag, or a new value of these bytes.
    pub(crate) fn make(&self, bytes: &mut [u8]) -> Outcome<DynValue> {
        let mut value = match &self.codec {
            Some((codec, _)) => codec.make(),
            None => self.dyn_type().zeroed()?,
        };
        if self.kind != ViewKind::Tag {
            self.store(&mut value.to_mut(), bytes)?;
        }
        Ok(value)
    }

    /// How many arguments follow the first of a value: a struct comes as its table and then its
    /// fields.
    #[inline]
    pub(crate) fn extra_args(&self) -> usize {
        if self.kind == ViewKind::Struct { self.fields.len() } else { 0 }
    }

    /// Takes the remaining arguments of a new value that begins with `first`. Returns bytes with
    /// the size of a whole value.
    #[inline(always)]
    pub(crate) fn parse<'s>(
        &self,
        call: &mut Call<'_>,
        first: Arg,
        scratch: &'s mut [u8],
    ) -> Outcome<&'s mut [u8]> {
        let bytes = self.parse_wrapping(call, first, scratch)?;
        if self.has_unsigned {
            self.check_unsigned(bytes, None)?;
        }
        Ok(bytes)
    }

    /// Fails if a `uint64` would change its sign in Lua, or is negative in a new value.
    fn check_unsigned(&self, new: &[u8], old: Option<&[u8]>) -> Outcome {
        for field in self.fields.iter().filter(|field| field.scalar == Scalar::Uint64) {
            let number = |bytes: &[u8]| i64::from_ne_bytes(head(&bytes[field.offset..]));
            let (new, old) = (number(new), old.map_or(0, number));
            if (new < 0) != (old < 0) {
                let (dot, name) =
                    if self.kind == ViewKind::Struct { (".", &*field.name) } else { ("", "") };
                return Err(fault!(
                    "`{}{dot}{name}` is unsigned, and going from {} to {new} would wrap it",
                    self.name,
                    old.cast_unsigned()
                ));
            }
        }
        Ok(())
    }

    /// As [`parse`](Self::parse), for a value that is to replace the entity's.
    #[inline(never)]
    fn parse_over<'s>(
        &self,
        entity: &mut EntityAccess<'_>,
        call: &mut Call<'_>,
        first: Arg,
        scratch: &'s mut [u8],
    ) -> Outcome<&'s mut [u8]> {
        let old = entity
            .peek(&self.handle)
            .map(|mut value| self.with_bytes(&mut value, scratch, <[u8]>::to_vec));
        let bytes = self.parse_wrapping(call, first, scratch)?;
        self.check_unsigned(bytes, old.as_deref()).map(|()| bytes)
    }

    /// As [`parse`](Self::parse), but a `uint64` takes any integer.
    #[inline(always)]
    pub(crate) fn parse_wrapping<'s>(
        &self,
        call: &mut Call<'_>,
        first: Arg,
        scratch: &'s mut [u8],
    ) -> Outcome<&'s mut [u8]> {
        let out = &mut scratch[..self.size];
        match self.kind {
            ViewKind::Value | ViewKind::Alias => {}
            ViewKind::Struct if call.lua_type(first) == LuaType::Table => out.fill(0),
            ViewKind::Struct => return Err(self.refusal("", "a table", call, first)),
            _ => return Err(self.refusal("", "a string of its bytes", call, first)),
        }
        for field in &self.fields {
            let is_named = self.kind == ViewKind::Struct;
            let arg = if is_named { call.take() } else { first };
            if field.scalar.fill(call, arg, &mut out[field.offset..]).is_none() {
                let name = if is_named { &*field.name } else { "" };
                return Err(self.refusal(name, field.scalar.accepts(), call, arg));
            }
        }
        Ok(out)
    }

    /// As [`parse`](Self::parse), but also accepts a string of exactly the view's bytes.
    pub(crate) fn parse_or_copy<'s>(
        &self,
        call: &mut Call<'_>,
        first: Arg,
        scratch: &'s mut [u8],
    ) -> Outcome<&'s mut [u8]> {
        let Some(bytes) = call.bytes(first) else { return self.parse(call, first, scratch) };
        let (span, out) = (self.span(), &mut scratch[..self.size]);
        if bytes.len() != span.len() {
            let usual = match (self.kind, self.fields.first()) {
                (ViewKind::Struct, _) => "a table or ".to_owned(),
                (_, Some(field)) => format!("{} or ", field.scalar.accepts()),
                _ => String::new(),
            };
            let (name, size, given) = (&self.name, span.len(), bytes.len());
            return Err(fault!(
                "`{name}` takes {usual}a string of its {size} bytes, not one of {given}"
            ));
        }
        out[span].copy_from_slice(bytes);
        self.record_pointers(out);
        Ok(out)
    }

    /// The offsets of the view's `userdata` fields.
    pub(crate) fn pointers(&self) -> impl Iterator<Item = usize> {
        self.fields
            .iter()
            .filter(|field| field.scalar == Scalar::Userdata)
            .map(|field| field.offset)
    }

    /// Records the pointers in `bytes` as minted, because a script or a file chose those bytes.
    pub(crate) fn record_pointers(&self, bytes: &[u8]) {
        self.pointers().for_each(|at| record_minted(usize::from_ne_bytes(head(&bytes[at..]))));
    }

    /// Takes a new component that begins with `first`. It may be given as bytes.
    pub(crate) fn take_new(
        &self,
        call: &mut Call<'_>,
        first: Arg,
        (shelf, scratch): (&mut Shelf, &mut [u8]),
    ) -> Outcome<DynValue> {
        match self.kind {
            ViewKind::Lua => self.dyn_type().value(shelf.keep(call, first)?).map_err(Fault::from),
            ViewKind::Tag => Err(fault!("`{}` is a tag, and has no value", self.name)),
            ViewKind::Alias => Err(fault!("`{}` is a field, and cannot be added alone", self.name)),
            _ => self.make(self.parse_or_copy(call, first, scratch)?),
        }
    }

    #[inline(always)]
    fn push_fields(&self, bytes: &[u8], call: &mut Call<'_>) {
        for field in &self.fields {
            field.scalar.push(&bytes[field.offset..], call);
        }
    }

    /// Pushes the entity's scalars or Lua value, and returns whether it has the type.
    #[inline(always)]
    pub(crate) fn push(
        &self,
        entity: &mut EntityAccess<'_>,
        call: &mut Call<'_>,
        (shelf, scratch): (&Shelf, &mut [u8]),
    ) -> Outcome<bool> {
        if self.kind == ViewKind::Lua {
            let Some(stored) = entity.opaque(&self.handle) else { return Ok(false) };
            call.push_stored(shelf.slot_of(stored).ok_or_else(|| self.foreign())?);
            Ok(true)
        } else if self.codec.is_some() {
            Ok(self.push_rust(entity, call, scratch))
        } else {
            let Some(bytes) = entity.bytes(&self.handle) else { return Ok(false) };
            self.push_fields(bytes, call);
            Ok(true)
        }
    }

    fn push_rust(
        &self,
        entity: &mut EntityAccess<'_>,
        call: &mut Call<'_>,
        scratch: &mut [u8],
    ) -> bool {
        let Some(mut value) = entity.peek(&self.handle) else { return false };
        self.with_bytes(&mut value, scratch, |bytes| self.push_fields(bytes, call));
        true
    }

    /// Overwrites the entity's value with the one that begins with `first`.
    #[inline(always)]
    pub(crate) fn overwrite(
        &self,
        entity: &mut EntityAccess<'_>,
        call: &mut Call<'_>,
        (first, takes_bytes): (Arg, bool),
        (shelf, scratch): (&mut Shelf, &mut [u8]),
    ) -> Outcome {
        let bytes = match self.kind {
            ViewKind::Lua => Ok(&mut [][..]),
            _ if self.has_unsigned && !(takes_bytes && call.lua_type(first) == LuaType::String) => {
                self.parse_over(entity, call, first, scratch)
            }
            _ if takes_bytes => self.parse_or_copy(call, first, scratch),
            _ => self.parse(call, first, scratch),
        };
        let bytes = bytes.map_err(|fault| fault.of_entity(entity.eid()))?;
        if let Some(stored) = entity.bytes_mut(&self.handle) {
            stored[self.span()].copy_from_slice(&bytes[self.span()]);
            return Ok(());
        }
        let Some(mut value) = entity.write(&self.handle) else {
            return Err(self.lacking(entity.eid()));
        };
        if self.kind != ViewKind::Lua {
            return self.store(&mut value, bytes);
        }
        shelf.replace(call, value.downcast_mut().ok_or_else(|| self.foreign())?, first)
    }

    #[cold]
    pub(crate) fn refusal(&self, field: &str, wanted: &str, call: &Call<'_>, given: Arg) -> Fault {
        let dot = if field.is_empty() { "" } else { "." };
        fault!("`{}{dot}{field}` takes {wanted}, not {}", self.name, call.describe(given))
    }

    #[cold]
    pub(crate) fn lacking(&self, eid: Eid) -> Fault {
        fault!("entity {} has no `{}`", eid.get().cast_signed(), self.name)
    }

    #[cold]
    pub(crate) fn already_present(&self, eid: Eid) -> Fault {
        fault!("entity {} already has `{}`", eid.get().cast_signed(), self.name)
    }

    #[cold]
    fn foreign(&self) -> Fault {
        fault!("this `{}` is a value of another host's scripts", self.name)
    }
}
