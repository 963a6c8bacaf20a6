//! Guesses about the code behind a value's serde calls.
//!
//! Serde does not say which code it runs, so these go by addresses and by the text of
//! [`type_name`], which Rust does not guarantee. Each guess states what a *miss* and a *false
//! match* cost. Where a miss would skip a check, the guess first tests the spelling of a type that
//! it knows, and asks for the check if that spelling has changed.
//!
//! The functions that take a type parameter fold to a constant in an optimised build.

use std::any::type_name;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::hint::black_box;
use std::num::NonZeroU64;
use std::ptr;

use ecs_eid::Eid;
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::calls::report;
use crate::listener::Listener;

/// Whether the name of a type begins with its crate, and that of a reference with `&`.
#[inline]
pub(crate) fn names_are_paths() -> bool {
    type_name::<&Eid>().starts_with("&ecs_eid::") && type_name::<IgnoredAny>().starts_with("serde")
}

/// The name of the type that does the work for a reference, a `Box` or an eid.
///
/// A miss makes the names on the two sides of a trace differ, so the values are read back. Equal
/// names alone prove nothing: the trace also compares `TypeId`s.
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

/// Whether a comparison must respect the order of a sequence of type `T`: a `Vec`, a `VecDeque`, or
/// a reference to one.
///
/// A miss would accept a reordered list. So the expected names come from the compiler, and every
/// sequence is a list if names have an unknown form. A false match at worst refuses a set whose
/// order changes.
#[inline]
pub(crate) fn may_be_list<T: ?Sized>() -> bool {
    let name = type_name::<T>();
    let name = name.strip_prefix('&').unwrap_or(name);
    let is_like = |known: &str| known.strip_suffix("()>").is_none_or(|head| name.starts_with(head));
    !names_are_paths() || is_like(type_name::<Vec<()>>()) || is_like(type_name::<VecDeque<()>>())
}

/// Whether the sequence of this name keeps every element, where a set would merge equal ones.
///
/// A miss reads the values back. A false match needs a second crate called `alloc`, whose visitor
/// is not [serde's](is_serde_visitor), so the values are read back then too.
pub(crate) fn keeps_repeats(sequence: &str) -> bool {
    sequence.starts_with("alloc::vec::Vec<")
        || sequence.starts_with("alloc::collections::vec_deque::VecDeque<")
}

/// Whether an iterator of this type goes over a hash table, whose entries are then sorted.
///
/// A miss loses no data, but makes bytes and checksums depend on the hasher, so a test pins the
/// names. A false match needs another crate called `std` or `hashbrown`. It keeps every entry and
/// skips no read-back, which refuses a reordered list.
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

/// Whether serde took a key of type `K` over from another map, for `flatten` or `tag`. A collection
/// hands over references, where a struct hands over the names of its fields.
///
/// Only a checksum asks, to sort such entries, so no saved byte depends on the answer. A miss makes
/// a checksum depend on the hasher, and a false match makes it ignore an order. A test pins the
/// names.
#[inline]
pub(crate) fn is_flattened_key<K: ?Sized>() -> bool {
    let name = type_name::<K>();
    name.starts_with('&')
        || name.starts_with("serde::private::")
        || name.starts_with("serde_core::private::")
}

/// Whether the visitor `V` may fill the buffer that serde keeps for `tag`, `untagged` and
/// `flatten`.
///
/// A miss would skip the audit. So every visitor of a crate whose name begins with `serde` counts,
/// wherever serde moves its buffer, as does every visitor if names have an unknown form.
/// `serde_json` is exempt, since its `Value` drops nothing. A false match costs an audit.
#[inline]
pub(crate) fn may_be_buffer<V>() -> bool {
    let name = type_name::<V>();
    let name = name.strip_prefix('<').unwrap_or(name);
    !names_are_paths() || name.starts_with("serde") && !name.starts_with("serde_json::")
}

/// Whether two different inputs may give equal keys of type `K`.
///
/// A miss would skip the audit. So the answer is no only for `String` and `Eid`, by `TypeId`, and
/// for a name without a path, which is made of primitives. A false match costs an audit.
#[inline]
pub(crate) fn may_have_aliases<K>() -> bool {
    let key = typeid::of::<K>();
    key != typeid::of::<String>()
        && key != typeid::of::<Eid>()
        && (!names_are_paths() || type_name::<K>().contains(':'))
}

/// Whether the type of this name is made only of primitives, strings and eids, and so has no
/// skipped field.
///
/// A miss reads the values back. A false match would skip that, so each path in the name must be
/// the whole name of `String` or `Eid`.
pub(crate) fn hides_nothing(name: &str) -> bool {
    let is_known = |word: &str| {
        !word.contains(':') || word == type_name::<String>() || word == type_name::<Eid>()
    };
    names_are_paths() && name.split([' ', ',', ';', '(', ')', '[', ']']).all(is_known)
}

/// Whether a visitor, which makes a `value`, is serde's own or derived. A derive for `remote` does
/// not count, since hand-written code calls it. Nor does a wrapper that has such a visitor as a
/// type parameter.
///
/// A miss reads the values back. A false match would skip that. It takes code with the very path
/// that the derive generates, such as an edited copy of its output, which no name can tell apart.
pub(crate) fn is_serde_visitor(visitor: &str, value: &str) -> bool {
    let in_serde = |path: &'_ str, rest| {
        let inside = path.strip_prefix("serde_core::").or_else(|| path.strip_prefix("serde::"));
        inside.is_some_and(|inside| inside.starts_with(rest))
    };
    let is_derived =
        visitor.trim_start_matches('<').split_once("::_::<impl ").is_some_and(|(module, rest)| {
            !module.contains('<')
                && in_serde(rest, "de::Deserialize<")
                && rest.contains(">::deserialize::__Visitor")
        });
    // Serde's own visitors make the types of std. A crate that is merely called `serde` makes its
    // own.
    is_derived || in_serde(visitor, "de::impls::") && !in_serde(value, "")
}

/// Whether a value's `Serialize` hands over something that it has computed on the stack. A derived
/// one hands over fields where they are, so their addresses do not depend on how deep the stack is.
///
/// A comparison ignores the order of lists in such a value. A miss at worst refuses the value. A
/// false match would accept a reordered list, so the answer is no if references cannot be told by
/// name.
pub(crate) fn makes_temporaries<T: Serialize>(value: &T) -> bool {
    #[inline(never)]
    fn addresses<T: Serialize>(value: &T) -> u64 {
        let mut hasher = DefaultHasher::new();
        for_each_part(value, &mut |part| {
            if !part.is_reference {
                hasher.write_usize(part.address);
            }
        });
        hasher.finish()
    }
    #[inline(never)]
    fn from_deeper<T: Serialize>(value: &T) -> u64 {
        let padding = black_box([0u8; 256]);
        let hash = addresses(value);
        black_box(&padding);
        hash
    }
    names_are_paths() && addresses(value) != from_deeper(value)
}

/// Whether a value's `Serialize` hands over only what the value holds. `copy` is an equal value,
/// and each has at most `parts` parts.
///
/// A miss reads the values back. A false match would skip that, so it takes two tests. The parts
/// must stay at their addresses from one call to the next, and must share none with those of the
/// copy. A temporary on the stack or the heap fails one of the two, and a static fails the second.
pub(crate) fn writes_in_place<T: Serialize>(value: &T, copy: &T, parts: usize) -> bool {
    // Allocating between the calls would move a temporary on the heap.
    let mut lists = [(); 3].map(|()| Vec::with_capacity(parts));
    for (value, addresses) in [value, copy, value].into_iter().zip(&mut lists) {
        for_each_part(value, &mut |part| {
            // A collection hands its elements over as references, which are temporaries themselves.
            if part.size > 0 && !(part.is_reference && part.is_element) {
                addresses.push(part.address);
            }
        });
    }
    let [first, mut of_copy, again] = lists;
    of_copy.sort_unstable();
    first == again && first.iter().all(|address| of_copy.binary_search(address).is_err())
}

/// Something that a `Serialize` hands to the serializer.
struct Handed {
    address: usize,
    size: usize,
    is_reference: bool,
    /// Whether it is an element, key or value of a sequence or map.
    is_element: bool,
}

fn for_each_part<T: Serialize>(value: &T, visit: &mut dyn FnMut(Handed)) {
    _ = report(&mut Addresses { visit, is_element: false }, 0, value);
}

struct Addresses<'a> {
    visit: &'a mut dyn FnMut(Handed),
    is_element: bool,
}

impl Listener for Addresses<'_> {
    fn element(&mut self) {
        self.is_element = true;
    }

    fn value<T: ?Sized>(&mut self, value: &T) {
        (self.visit)(Handed {
            address: ptr::from_ref(value).cast::<u8>().addr(),
            size: size_of_val(value),
            is_reference: type_name::<T>().starts_with('&'),
            is_element: std::mem::take(&mut self.is_element),
        });
    }
}

/// These fail if a new rustc, serde or hashbrown spells a name differently.
#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;
    use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

    use serde::Deserialize;
    use serde::de::{Deserializer, Error, Visitor};

    use super::*;
    use crate::Reason;

    #[test]
    fn hash_tables_are_recognised_so_that_bytes_and_checksums_stay_the_same() {
        let (map, set) = (HashMap::<u8, u8>::new(), HashSet::<u8>::new());
        let (brown_map, brown_set) =
            (hashbrown::HashMap::<u8, u8>::new(), hashbrown::HashSet::<u8>::new());
        for name in [
            type_name_of_val(&map.iter()),
            type_name_of_val(&map.keys().copied()),
            type_name_of_val(&map.values().cloned()),
            type_name_of_val(&set.iter()),
            type_name_of_val(&set.iter().filter(|_| true).map(|number| number + 1)),
            type_name_of_val(&brown_map.iter()),
            type_name_of_val(&brown_set.iter()),
        ] {
            assert!(is_hash_order(name), "{name}");
        }
        for name in [
            type_name_of_val(&BTreeMap::<u8, u8>::new().iter()),
            type_name_of_val(&[set].iter()),
            "game::hashbrown::Iter<u8>",
            "hashbrown_ordered::Iter<u8>",
        ] {
            assert!(!is_hash_order(name), "{name}");
        }
        assert!(is_flattened_key::<&String>() && !is_flattened_key::<str>());
    }

    #[test]
    fn lists_are_recognised_and_sets_are_not() {
        assert!(names_are_paths());
        assert!(may_be_list::<Vec<u8>>() && may_be_list::<&VecDeque<String>>());
        assert!(!may_be_list::<HashSet<Vec<u8>>>() && !may_be_list::<&BTreeSet<u8>>());
        assert!(
            keeps_repeats(type_name::<Vec<u8>>()) && keeps_repeats(type_name::<VecDeque<u8>>())
        );
        assert!(!keeps_repeats(type_name::<BTreeSet<u8>>()));
    }

    #[test]
    fn serdes_buffer_is_recognised() {
        /// Fails with whether it was asked to fill a buffer.
        struct Spy;

        impl<'de> Deserializer<'de> for Spy {
            type Error = Reason;

            fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Reason> {
                Err(Reason::custom(may_be_buffer::<V>()))
            }

            serde::forward_to_deserialize_any! {
                bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
                unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
            }
        }

        #[derive(Debug, Deserialize)]
        #[serde(untagged)]
        enum Untagged {
            Unit,
        }
        #[derive(Debug, Deserialize)]
        #[serde(tag = "type")]
        enum Tagged {
            Unit,
        }
        assert_eq!(Untagged::deserialize(Spy).unwrap_err().to_string(), "true");
        assert_eq!(Tagged::deserialize(Spy).unwrap_err().to_string(), "true");
        assert_eq!(crate::Tree::deserialize(Spy).unwrap_err().to_string(), "false");
    }

    #[test]
    fn only_primitives_strings_and_eids_are_simple_keys() {
        assert!(hides_nothing(type_name::<(u8, [String; 2], Eid)>()));
        assert!(!hides_nothing(type_name::<(u8, Option<u8>)>()));
        assert!(!hides_nothing(&format!("bump_{}", type_name::<String>())));
        assert!(!hides_nothing(&format!("(u8, {}Pair)", type_name::<Eid>())));
        assert!(!may_have_aliases::<String>() && !may_have_aliases::<Eid>());
        assert!(!may_have_aliases::<(u8, char)>() && may_have_aliases::<Option<u8>>());
    }

    #[test]
    fn a_visitor_that_only_looks_like_serdes_is_not_trusted() {
        let derived =
            "game::_::<impl serde_core::de::Deserialize<'_> for game::Hp>::deserialize::__Visitor";
        assert!(is_serde_visitor(derived, "game::Hp"));
        assert!(!is_serde_visitor(&format!("game::Validating<{derived}>"), "game::Hp"));
        assert!(!is_serde_visitor(&derived.replace("serde_core", "serde_checked"), "game::Hp"));
        assert!(!is_serde_visitor("game::serde::de::impls::HpVisitor", "game::Hp"));
        assert!(!is_serde_visitor("serde::de::impls::HpVisitor", "serde::Hp"));
    }
}
