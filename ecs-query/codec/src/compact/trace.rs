//! Finding out from one value whether all values with its call signature can be read back.
//!
//! They can under three conditions. The *reader* (`Deserialize`) asks for exactly what the *writer*
//! (`Serialize`) gave, type by type. All of the reader is serde's own or derived. The writer gives
//! only what the value holds. Such code refuses and alters nothing, except that a set or map merges
//! keys which differ only in a skipped field. Other code, such as `try_from`, `into` or `with`
//! brings in, shows as a type or visitor that does not fit, or as a temporary.

use std::any::{TypeId, type_name};
use std::num::NonZeroU64;
use std::slice;

use ecs_core::raw::Panics;
use ecs_eid::Eid;
use serde::Serialize;
use serde::de::{DeserializeOwned, Visitor};

use super::decode::Witness;
use super::{Decoder, Encoder};
use crate::Reason;
use crate::calls::report;
use crate::compare::Comparer;
use crate::guess::{hides_nothing, innermost, is_serde_visitor, keeps_repeats, writes_in_place};
use crate::listener::{Call, Listener};
use crate::read_back::RecordEncoder;

/// The most calls that are traced. Tracing a call takes many times as long as reading it back, and
/// 40 bytes.
const MOST_STEPS: usize = 1 << 16;

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Plain,
    NotPlain,
    TooLarge,
}

pub(crate) fn examine<T: Serialize + DeserializeOwned>(value: &T, panics: &mut Panics) -> Verdict {
    let mut recorder = Recorder::default();
    let is_recorded = report(&mut recorder, 0, value).is_ok();
    if recorder.steps.len() == MOST_STEPS {
        return Verdict::TooLarge;
    }
    let mut encoder = Encoder::empty();
    if !is_recorded || encoder.encode(value).is_err() {
        return Verdict::NotPlain;
    }
    let tracer = Tracer::new(&recorder.steps, typeid::of::<T>());
    let mut input = Decoder::with_witness(encoder.bytes(), tracer);
    let Ok(copy) = T::deserialize(&mut input) else { return Verdict::NotPlain };
    let is_equal = Comparer::default().are_equal(value, &copy);
    let is_in_place = writes_in_place(value, &copy, recorder.steps.len());
    panics.run(|| drop(copy));
    let tracer = input.witness();
    let is_plain =
        is_equal && is_in_place && tracer.is_plain && tracer.steps.len() == 0 && input.is_at_end();
    if is_plain { Verdict::Plain } else { Verdict::NotPlain }
}

/// A decoder that keeps the messages of errors. It is a tracer that has given up, so that a type's
/// reader is not compiled once more.
pub(super) fn decoder_with_reasons(bytes: &[u8]) -> Decoder<'_, impl Witness<Error = Reason>> {
    Decoder::with_witness(bytes, Tracer { is_plain: false, ..Tracer::new(&[], typeid::of::<()>()) })
}

/// One call of the writer.
struct WriterCall {
    call: Call,
    /// The type that made it.
    of: &'static str,
    field: Option<&'static str>,
}

#[derive(Default)]
struct Recorder {
    steps: Vec<WriterCall>,
    of: &'static str,
    field: Option<&'static str>,
}

impl Listener for Recorder {
    fn value<T: ?Sized>(&mut self, _: &T) {
        self.of = type_name::<T>();
    }

    fn call(&mut self, _: u64, call: Call) -> u64 {
        if self.steps.len() < MOST_STEPS {
            self.steps.push(WriterCall { call, of: self.of, field: self.field.take() });
        }
        0
    }

    fn field(&mut self, _: u64, name: &'static str) -> u64 {
        self.field = Some(name);
        0
    }
}

/// Follows the reader along the writer's steps.
struct Tracer<'a> {
    steps: slice::Iter<'a, WriterCall>,
    /// The fields that the reader has yet to ask for, with the next one last.
    fields: Vec<&'static str>,
    /// The type that the next visitor must make, or the option around that type. Two types can have
    /// one name, so names cannot show that `try_from` has put another in its place.
    expected: TypeId,
    is_in_option: bool,
    /// Whether the next element is the first key of a set or map.
    wants_key: bool,
    is_plain: bool,
}

/// The types that serde reads through the visitor of `T`: `T` and its box, or the options of those.
fn types_read_as<T>(is_in_option: bool) -> [TypeId; 2] {
    match is_in_option {
        true => [typeid::of::<Option<T>>(), typeid::of::<Option<Box<T>>>()],
        false => [typeid::of::<T>(), typeid::of::<Box<T>>()],
    }
}

impl<'a> Tracer<'a> {
    fn new(steps: &'a [WriterCall], expected: TypeId) -> Self {
        let (steps, fields) = (steps.iter(), Vec::new());
        Tracer { steps, fields, expected, is_in_option: false, wants_key: false, is_plain: true }
    }

    /// Checks a call whose visitor makes the type that is called `gives`, and has the id `id`.
    fn check_call(
        &mut self,
        call: Call,
        visitor: &str,
        gives: &str,
        id: TypeId,
        serves: [TypeId; 2],
    ) {
        let is_eid = id == typeid::of::<NonZeroU64>()
            && types_read_as::<Eid>(self.is_in_option).contains(&self.expected);
        self.is_plain &= is_eid || serves.contains(&self.expected);
        (self.expected, self.is_in_option) = (id, call == Call::Option);
        self.wants_key = call == Call::Map || call == Call::Seq && !keeps_repeats(gives);
        self.is_plain &= self.steps.next().is_some_and(|step| {
            step.call == call
                && innermost(step.of) == innermost(gives)
                && step.field.is_none_or(|field| self.fields.pop() == Some(field))
                && is_serde_visitor(visitor, gives)
        });
    }

    fn check_element(&mut self, gives: &str, id: TypeId) {
        (self.expected, self.is_in_option) = (id, false);
        let next = self.steps.as_slice().first();
        self.is_plain &= next.is_some_and(|step| innermost(step.of) == innermost(gives));
        self.is_plain &= !std::mem::take(&mut self.wants_key) || hides_nothing(gives);
    }
}

impl Witness for Tracer<'_> {
    type Error = Reason;

    fn call<'de, V: Visitor<'de>>(&mut self, call: Call) {
        let (id, serves) = (typeid::of::<V::Value>(), types_read_as::<V::Value>(self.is_in_option));
        self.check_call(call, type_name::<V>(), type_name::<V::Value>(), id, serves);
    }

    fn fields(&mut self, names: &'static [&'static str]) {
        if self.is_plain {
            self.fields.extend(names.iter().rev());
        }
    }

    fn element<T>(&mut self) {
        self.check_element(type_name::<T>(), typeid::of::<T>());
    }

    fn end_of_elements(&mut self) {
        self.wants_key = false;
    }

    fn wants_newtype_as_element(&self) -> bool {
        self.is_plain
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashMap};

    use serde::{Deserialize, Deserializer, Serializer};

    use super::*;

    fn verdict<T: Serialize + DeserializeOwned>(value: T) -> Verdict {
        examine(&value, &mut Panics::default())
    }

    #[test]
    fn derived_and_standard_types_are_plain() {
        #[derive(Serialize, Deserialize)]
        struct Unit;
        #[derive(Serialize, Deserialize)]
        struct Meters(f32);
        #[derive(Serialize, Deserialize)]
        enum Order<T> {
            Hold,
            Follow(Eid),
            Between(T, T),
            March { to: [Meters; 2], then: Option<Box<Order<T>>> },
        }
        #[derive(Serialize, Deserialize)]
        struct Soldier {
            name: String,
            orders: Vec<Order<u8>>,
            #[serde(skip)]
            _cache: u8,
            #[serde(rename = "kit")]
            bag: HashMap<char, (usize, bool, Unit)>,
            seen: BTreeSet<i64>,
        }
        let march =
            Order::March { to: [Meters(1.0), Meters(2.0)], then: Some(Box::new(Order::Hold)) };
        let orders = vec![march, Order::Follow(Eid::MIN), Order::Between(1, 2)];
        let (bag, seen) =
            ([('a', (1, true, Unit)), ('b', (2, false, Unit))].into(), [-1, 1].into());
        let soldier = Soldier { name: "Oda".into(), orders, _cache: 1, bag, seen };
        assert_eq!([verdict(soldier), verdict(7u32), verdict(())], [const { Verdict::Plain }; 3]);
    }

    #[test]
    fn a_reader_with_code_of_its_own_is_not_plain() {
        fn read<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
            u8::deserialize(input)
        }
        #[derive(Serialize, Deserialize)]
        struct InNewtype(#[serde(deserialize_with = "read")] u8);
        #[derive(Serialize, Deserialize)]
        enum InVariant {
            Only(#[serde(deserialize_with = "read")] u8),
        }
        #[derive(Serialize, Deserialize)]
        struct InField {
            #[serde(deserialize_with = "read")]
            field: u8,
        }
        let all = [
            verdict(InNewtype(1)),
            verdict(InVariant::Only(1)),
            verdict(Some(InField { field: 1 })),
        ];
        assert_eq!(all, [const { Verdict::NotPlain }; 3]);
        assert_eq!(verdict(vec![0u8; MOST_STEPS]), Verdict::TooLarge);
    }

    #[test]
    fn boxes_options_and_eids_are_plain() {
        let nested =
            (Some(Eid::MIN), Box::new(Some(Some(1u8))), Some(Box::new(Eid::MIN)), None::<u8>);
        assert_eq!(verdict(vec![nested]), Verdict::Plain);
    }

    #[test]
    fn a_conversion_from_a_type_of_the_same_name_is_not_plain() {
        #[derive(Deserialize)]
        struct Percent(u8);
        type Unchecked = Percent;
        {
            #[derive(Serialize, Deserialize)]
            #[serde(from = "Unchecked")]
            struct Percent(u8);

            impl From<Unchecked> for Percent {
                fn from(unchecked: Unchecked) -> Percent {
                    Percent(unchecked.0.min(100))
                }
            }
            assert_eq!(type_name::<Percent>(), type_name::<Unchecked>());
            let all = [
                verdict(Percent(1)),
                verdict(Some(Percent(1))),
                verdict(vec![Box::new(Percent(1))]),
            ];
            assert_eq!(all, [const { Verdict::NotPlain }; 3]);
        }
    }

    #[test]
    fn a_writer_that_hands_over_what_the_value_does_not_hold_is_not_plain() {
        static DOUBLES: [u8; 3] = [0, 2, 4];
        #[derive(Deserialize)]
        struct Doubled<const FROM: char>(u8);

        impl<const FROM: char> Serialize for Doubled<FROM> {
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                let (on_stack, on_heap) = (self.0 * 2, Box::new(self.0 * 2));
                match FROM {
                    's' => out.serialize_newtype_struct("Doubled", &on_stack),
                    'r' => out.serialize_newtype_struct::<&u8>("Doubled", &&on_stack),
                    'h' => out.serialize_newtype_struct("Doubled", &*on_heap),
                    _ => out.serialize_newtype_struct("Doubled", &DOUBLES[usize::from(self.0)]),
                }
            }
        }
        let all = [
            verdict(Doubled::<'s'>(0)),
            verdict(Doubled::<'r'>(0)),
            verdict(Doubled::<'h'>(0)),
            verdict(Doubled::<'t'>(0)),
        ];
        assert_eq!(all, [const { Verdict::NotPlain }; 4]);
    }
}
