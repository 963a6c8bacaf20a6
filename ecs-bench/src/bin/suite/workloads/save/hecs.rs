//! hecs's serialisation by columns.

use hecs::serialize::column;
use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, World};
use serde::de::SeqAccess;
use serde::ser::SerializeTuple;
use serde::{Serialize, Serializer};

use crate::parts::{Mat, Pos, Rot, Vel};

pub(super) fn save_and_load(world: &World) -> World {
    let bytes = postcard::to_allocvec(&Saved(world)).unwrap();
    let mut input = postcard::Deserializer::from_bytes(&bytes);
    column::deserialize(&mut Loader { ids: Vec::new() }, &mut input).unwrap()
}

struct Saved<'a>(&'a World);

impl Serialize for Saved<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        column::serialize(self.0, &mut Saver, out)
    }
}

struct Saver;

struct Loader {
    /// The columns of the table that is being read.
    ids: Vec<u8>,
}

macro_rules! saved_columns {
    ($($id:literal $t:ty),*) => {
        impl column::SerializeContext for Saver {
            fn component_count(&self, table: &Archetype) -> usize {
                table.component_types().len()
            }

            fn serialize_component_ids<S: SerializeTuple>(
                &mut self,
                table: &Archetype,
                mut out: S,
            ) -> Result<S::Ok, S::Error> {
                $(column::try_serialize_id::<$t, _, _>(table, &$id, &mut out)?;)*
                out.end()
            }

            fn serialize_components<S: SerializeTuple>(
                &mut self,
                table: &Archetype,
                mut out: S,
            ) -> Result<S::Ok, S::Error> {
                $(column::try_serialize::<$t, _>(table, &mut out)?;)*
                out.end()
            }
        }

        impl column::DeserializeContext for Loader {
            fn deserialize_component_ids<'de, A: SeqAccess<'de>>(
                &mut self,
                mut input: A,
            ) -> Result<ColumnBatchType, A::Error> {
                let mut shape = ColumnBatchType::new();
                self.ids.clear();
                while let Some(id) = input.next_element()? {
                    match id {
                        $($id => shape.add::<$t>(),)*
                        _ => unreachable!("the saver writes no other id"),
                    };
                    self.ids.push(id);
                }
                Ok(shape)
            }

            fn deserialize_components<'de, A: SeqAccess<'de>>(
                &mut self,
                count: u32,
                mut input: A,
                batch: &mut ColumnBatchBuilder,
            ) -> Result<(), A::Error> {
                self.ids.iter().try_for_each(|id| match *id {
                    $($id => column::deserialize_column::<$t, _>(count, &mut input, batch),)*
                    _ => unreachable!("the saver writes no other id"),
                })
            }
        }
    };
}

saved_columns!(0u8 Mat, 1u8 Pos, 2u8 Rot, 3u8 Vel);
