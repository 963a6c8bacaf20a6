//! What can be told of the code behind a value's serde calls.
//!
//! Serde does not say, so this goes by addresses and by the text of [`type_name`], which may change.
//! The tests of `trace.rs` notice if it does.

use std::any::type_name;
use std::hash::{DefaultHasher, Hasher};
use std::hint::black_box;
use std::num::NonZeroU64;
use std::ptr;

use ecs_eid::Eid;
use serde::Serialize;

use crate::calls::report;
use crate::listener::Listener;

/// The type that does the work for one which only passes it on.
#[inline]
pub(crate) fn innermost(mut name: &str) -> &str {
    loop {
        let unboxed = || name.strip_prefix("alloc::boxed::Box<")?.strip_suffix('>');
        match name.strip_prefix('&').or_else(unboxed) {
            Some(inner) => name = inner,
            None if name == type_name::<Eid>() => return type_name::<NonZeroU64>(),
            None => return name,
        }
    }
}

/// Whether the order of a sequence of this type is part of its value.
#[inline]
pub(crate) fn is_list(name: &str) -> bool {
    let name = name.strip_prefix('&').unwrap_or(name);
    name.starts_with("alloc::vec::") || name.starts_with("alloc::collections::vec_deque::")
}

/// Whether an iterator of this type goes over a hash table, whose order is no part of its value.
#[inline]
pub(crate) fn is_hash_order(iterator: &str) -> bool {
    iterator.starts_with("std::collections::hash::")
        || iterator.starts_with("hashbrown::")
        || iterator.strip_prefix("core::iter::adapters::").is_some_and(adapts_hash_order)
}

fn adapts_hash_order(adapter: &str) -> bool {
    ["map::Map<", "cloned::Cloned<", "copied::Copied<", "filter::Filter<"]
        .iter()
        .any(|known| adapter.strip_prefix(known).is_some_and(is_hash_order))
}

/// Whether this is a type of the buffer that serde keeps for `tag`, `untagged` and `flatten`.
#[inline]
pub(crate) fn is_buffer(name: &str) -> bool {
    name.starts_with("serde::private::") || name.starts_with("serde_core::private::")
}

/// Whether two different inputs may give equal keys of this type.
#[inline]
pub(crate) fn may_have_aliases(key: &str) -> bool {
    key != type_name::<String>() && key != type_name::<Eid>() && key.contains(':')
}

/// Whether a type is made only of primitives, strings and eids, and so has no skipped field.
pub(crate) fn hides_nothing(name: &str) -> bool {
    !name.replace(type_name::<String>(), "").replace(type_name::<Eid>(), "").contains("::")
}

/// Whether a visitor is serde's own or derived. A derive for `remote` does not count, since
/// hand-written code calls it.
pub(crate) fn is_serdes(visitor: &str) -> bool {
    let derive = visitor.split_once(">::deserialize::__Visitor").map(|(owner, _)| owner);
    derive
        .is_some_and(|owner| owner.contains("::_::<impl serde") && owner.contains("::Deserialize<"))
        || visitor.starts_with("serde_core::de::impls::")
        || visitor.starts_with("serde::de::impls::")
}

/// Whether a value's `Serialize` hands over something that it has worked out. A derived one hands
/// over fields where they are, so their addresses do not depend on how deep the stack is.
pub(crate) fn makes_temporaries<T: Serialize>(value: &T) -> bool {
    #[inline(never)]
    fn addresses<T: Serialize>(value: &T) -> u64 {
        let mut addresses = Addresses(DefaultHasher::new());
        _ = report(&mut addresses, 0, value);
        addresses.0.finish()
    }
    #[inline(never)]
    fn from_deeper<T: Serialize>(value: &T) -> u64 {
        let padding = black_box([0u8; 256]);
        let hash = addresses(value);
        black_box(&padding);
        hash
    }
    addresses(value) != from_deeper(value)
}

struct Addresses(DefaultHasher);

impl Listener for Addresses {
    fn value<T: ?Sized>(&mut self, value: &T) {
        // A collection hands its elements over as references, which are temporaries themselves.
        if !type_name::<T>().starts_with('&') {
            self.0.write_usize(ptr::from_ref(value).cast::<u8>().addr());
        }
    }
}
