//! Finding out from one value whether all of its signature can be read back.
//!
//! They can if the reader asks for exactly what the writer gave, type by type, if all of the reader
//! is serde's own or derived by it, and if the writer gives only what the value holds. Such code
//! refuses and alters nothing, except that a set or map merges keys which differ only in a skipped
//! field. Any other, as `try_from`, `into` or `with` brings in, shows as a type or visitor that does
//! not fit, or as a temporary.

use std::any::type_name;
use std::slice;

use ecs_core::raw::Panics;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::decode::Witness;
use super::{Decoder, Encoder};
use crate::calls::report;
use crate::compare::Comparer;
use crate::guess::{hides_nothing, innermost, is_list, is_serdes, makes_temporaries};
use crate::listener::{Call, Listener};
use crate::read_back::RecordEncoder;

/// Tracing a call costs many times as much as reading it back, and 40 bytes.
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
    if !is_recorded || makes_temporaries(value) || encoder.encode(value).is_err() {
        return Verdict::NotPlain;
    }
    let tracer = Tracer {
        steps: recorder.steps.iter(),
        fields: Vec::new(),
        wants_key: false,
        is_plain: true,
    };
    let mut input = Decoder::with_witness(encoder.bytes(), tracer);
    let Ok(copy) = T::deserialize(&mut input) else { return Verdict::NotPlain };
    let is_equal = Comparer::default().are_equal(value, &copy);
    panics.run(|| drop(copy));
    let tracer = input.witness();
    let is_plain = is_equal && tracer.is_plain && tracer.steps.len() == 0 && input.is_at_end();
    if is_plain { Verdict::Plain } else { Verdict::NotPlain }
}

/// One call of the writer.
struct Step {
    call: Call,
    /// The type that made it.
    of: &'static str,
    field: Option<&'static str>,
}

#[derive(Default)]
struct Recorder {
    steps: Vec<Step>,
    of: &'static str,
    field: Option<&'static str>,
}

impl Listener for Recorder {
    fn value<T: ?Sized>(&mut self, _: &T) {
        self.of = type_name::<T>();
    }

    fn call(&mut self, _: u64, call: Call) -> u64 {
        if self.steps.len() < MOST_STEPS {
            self.steps.push(Step { call, of: self.of, field: self.field.take() });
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
    steps: slice::Iter<'a, Step>,
    /// The names of the fields that the reader is still to ask for, from the last.
    fields: Vec<&'static str>,
    /// Whether the next element is the first key of a set or map.
    wants_key: bool,
    is_plain: bool,
}

impl Witness for Tracer<'_> {
    fn call(&mut self, call: Call, visitor: &'static str, gives: &'static str) {
        self.wants_key = call == Call::Map || call == Call::Seq && !is_list(gives);
        self.is_plain &= self.steps.next().is_some_and(|step| {
            step.call == call
                && innermost(step.of) == innermost(gives)
                && step.field.is_none_or(|field| self.fields.pop() == Some(field))
                && is_serdes(visitor)
        });
    }

    fn fields(&mut self, names: &'static [&'static str]) {
        self.fields.extend(names.iter().rev());
    }

    fn element(&mut self, gives: &'static str) {
        let next = self.steps.as_slice().first();
        self.is_plain &= next.is_some_and(|step| innermost(step.of) == innermost(gives));
        self.is_plain &= !std::mem::take(&mut self.wants_key) || hides_nothing(gives);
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

    use ecs_eid::Eid;
    use serde::{Deserialize, Deserializer};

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
}
