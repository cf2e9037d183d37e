//! Stops a value that is too deep, too large or ambiguous while it is being serialized.
//!
//! Looking at the output would be too late: a long chain overflows the stack first, and rmp-serde
//! holds back a collection of unknown length until it ends.

use std::{any::type_name, cell::Cell};

use serde::ser::{self, Error, Serialize, SerializeSeq, Serializer};

use super::{DEEPEST, KEY_TOO_LARGE, LARGEST, LARGEST_KEY, READ_AS_NONE, TOO_DEEP, TOO_LARGE};

/// What one value may still use.
pub(super) struct Bounds {
    /// Never less than the bytes that are really left, so the writer has the last word.
    room: Cell<usize>,
    is_key: bool,
    sorts_sets: bool,
}

impl Bounds {
    pub(super) fn of_value() -> Self {
        Self { room: Cell::new(LARGEST), is_key: false, sorts_sets: false }
    }

    pub(super) fn of_key() -> Self {
        Self { room: Cell::new(LARGEST_KEY), is_key: true, sorts_sets: false }
    }

    /// Has the items of a `HashSet` written in the order of their bytes, so that equal sets are encoded alike.
    pub(super) fn sorting_sets(self, sorts_sets: bool) -> Self {
        Self { sorts_sets, ..self }
    }

    pub(super) fn around<'a, T: ?Sized>(&'a self, value: &'a T) -> Bounded<'a, &'a T> {
        Place { bounds: self, depth: 0, is_in_some: false }.holding(value)
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    bounds: &'a Bounds,
    depth: usize,
    /// `Some` writes nothing of its own, so a nil here would be read as `None`.
    is_in_some: bool,
}

impl<'a> Place<'a> {
    fn holding<T>(self, inner: T) -> Bounded<'a, T> {
        Bounded { inner, place: self }
    }

    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        let Bounds { room, is_key, .. } = self.bounds;
        let refusal = || E::custom(if *is_key { KEY_TOO_LARGE } else { TOO_LARGE });
        room.set(room.get().checked_sub(bytes).ok_or_else(refusal)?);
        Ok(())
    }

    fn descend<E: Error>(self, levels: usize) -> Result<Self, E> {
        self.spend(levels)?;
        let depth = self.depth + levels;
        if depth > DEEPEST {
            Err(E::custom(TOO_DEEP))
        } else {
            Ok(Self { depth, is_in_some: false, ..self })
        }
    }

    fn spend_on_nil<E: Error>(self) -> Result<(), E> {
        if self.is_in_some { Err(E::custom(READ_AS_NONE)) } else { self.spend(1) }
    }
}

/// A value, a serializer or an open collection, with its place in the whole.
pub(super) struct Bounded<'a, T> {
    inner: T,
    place: Place<'a>,
}

impl<T: Serialize + ?Sized> Serialize for Bounded<'_, &T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(self.place.holding(serializer))
    }
}

type Name = &'static str;

macro_rules! leaves {
    ($($method:ident($($argument:ident: $type:ty),*) spends $bytes:expr;)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            self.place.spend($bytes)?;
            self.inner.$method($($argument),*)
        }
    )*};
}

macro_rules! collections {
    ($($method:ident($($argument:ident: $type:ty),*) -> $open:ident, $levels:literal;)*) => {$(
        type $open = Bounded<'a, S::$open>;

        fn $method(self, $($argument: $type),*) -> Result<Self::$open, S::Error> {
            let inside = self.place.descend($levels)?;
            Ok(inside.holding(self.inner.$method($($argument),*)?))
        }
    )*};
}

impl<'a, S: Serializer> Serializer for Bounded<'a, S> {
    type Ok = S::Ok;
    type Error = S::Error;

    leaves! {
        serialize_bool(value: bool) spends 1;
        serialize_i8(value: i8) spends 1;
        serialize_i16(value: i16) spends 1;
        serialize_i32(value: i32) spends 1;
        serialize_i64(value: i64) spends 1;
        serialize_i128(value: i128) spends 16;
        serialize_u8(value: u8) spends 1;
        serialize_u16(value: u16) spends 1;
        serialize_u32(value: u32) spends 1;
        serialize_u64(value: u64) spends 1;
        serialize_u128(value: u128) spends 16;
        serialize_f32(value: f32) spends 4;
        serialize_f64(value: f64) spends 8;
        serialize_char(value: char) spends 1;
        serialize_str(value: &str) spends value.len() + 1;
        serialize_bytes(value: &[u8]) spends value.len() + 1;
        serialize_unit_variant(name: Name, index: u32, variant: Name) spends variant.len() + 1;
    }

    // A variant with data is a map of one entry, around the data.
    collections! {
        serialize_seq(length: Option<usize>) -> SerializeSeq, 1;
        serialize_tuple(length: usize) -> SerializeTuple, 1;
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct, 1;
        serialize_map(length: Option<usize>) -> SerializeMap, 1;
        serialize_struct(name: Name, length: usize) -> SerializeStruct, 1;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize)
            -> SerializeTupleVariant, 2;
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize)
            -> SerializeStructVariant, 2;
    }

    fn serialize_none(self) -> Result<S::Ok, S::Error> {
        self.place.spend_on_nil()?;
        self.inner.serialize_none()
    }

    fn serialize_unit(self) -> Result<S::Ok, S::Error> {
        self.place.spend_on_nil()?;
        self.inner.serialize_unit()
    }

    fn serialize_unit_struct(self, name: Name) -> Result<S::Ok, S::Error> {
        // It is written as an empty array.
        self.place.descend(1)?;
        self.inner.serialize_unit_struct(name)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_some(&Place { is_in_some: true, ..self.place }.holding(value))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_struct(name, &self.place.holding(value))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let value = self.place.descend(1)?.holding(value);
        self.inner.serialize_newtype_variant(name, index, variant, &value)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<S::Ok, S::Error> {
        // Serde presents a set as it does a list, so only its type's name tells.
        let is_hash_set =
            || type_name::<I>().split('<').next().is_some_and(|path| path.ends_with("HashSet"));
        if !(self.place.bounds.sorts_sets && is_hash_set()) {
            return self.write_seq(items.into_iter());
        }
        let mut items = Vec::from_iter(items);
        items.sort_by_cached_key(|item| super::encode(item).ok());
        self.write_seq(items.into_iter())
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

impl<S: Serializer> Bounded<'_, S> {
    fn write_seq(self, mut items: impl Iterator<Item: Serialize>) -> Result<S::Ok, S::Error> {
        let (least, most) = items.size_hint();
        let mut seq = self.serialize_seq(most.filter(|most| *most == least))?;
        items.try_for_each(|item| seq.serialize_element(&item))?;
        seq.end()
    }
}

macro_rules! open_collections {
    ($($open:ident { $($method:ident($($field:ident)?)),* } $($skip:ident)?;)*) => {$(
        impl<S: ser::$open> ser::$open for Bounded<'_, S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($field: Name,)?
                value: &T,
            ) -> Result<(), S::Error> {
                self.inner.$method($($field,)? &self.place.holding(value))
            })*

            $(fn $skip(&mut self, field: Name) -> Result<(), S::Error> {
                // Without names, two keys that skip different fields could have the same bytes.
                if self.place.bounds.is_key {
                    return Err(Error::custom(format_args!("a key may not skip its field `{field}`")));
                }
                self.inner.$skip(field)
            })?

            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )*};
}

open_collections! {
    SerializeSeq { serialize_element() };
    SerializeTuple { serialize_element() };
    SerializeTupleStruct { serialize_field() };
    SerializeTupleVariant { serialize_field() };
    SerializeMap { serialize_key(), serialize_value() };
    SerializeStruct { serialize_field(field) } skip_field;
    SerializeStructVariant { serialize_field(field) } skip_field;
}
