//! Reads a value back from the text that its derived `Debug` prints, by way of its derived `Deserialize`.

use serde::de::value::{Error, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Visitor};

pub fn from_debug<T: DeserializeOwned>(text: &str) -> T {
    let mut reader = Reader(text);
    let value = T::deserialize(&mut reader).unwrap_or_else(|error| panic!("{text}: {error}"));
    assert_eq!(reader.0.trim(), "", "after {text}");
    value
}

/// The text that is left.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let word;
        (word, self.0) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        word
    }

    /// Passes the next character if it is one of `marks`, and says whether it was.
    fn pass(&mut self, marks: &[char]) -> bool {
        self.0.trim_start().strip_prefix(marks).map(|rest| self.0 = rest).is_some()
    }

    /// Reads what stands between brackets of any kind.
    fn bracketed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let is_opened = self.pass(&['(', '[', '{']);
        let value = read(self)?;
        if is_opened && self.pass(CLOSING) {
            Ok(value)
        } else {
            Err(Error::custom(format!("no bracket at {}", self.0)))
        }
    }

    fn next_item<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.pass(&[',']);
        (!self.0.trim_start().starts_with(CLOSING)).then(|| seed.deserialize(self)).transpose()
    }
}

const CLOSING: &[char] = &[')', ']', '}'];

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.trim_start().starts_with(['(', '[']) {
            return self.bracketed(|reader| visitor.visit_seq(reader));
        }
        let word = self.word();
        match (word.parse(), word.parse()) {
            (Ok(number), _) => visitor.visit_u64(number),
            (_, Ok(truth)) => visitor.visit_bool(truth),
            _ => visitor.visit_str(word),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.word() == "None" { visitor.visit_none() } else { self.bracketed(|reader| visitor.visit_some(reader)) }
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.word();
        self.bracketed(|reader| visitor.visit_map(reader))
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(self)
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>> bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}

impl<'a> de::SeqAccess<'a> for Reader<'a> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.next_item(seed)
    }
}

impl<'a> de::MapAccess<'a> for Reader<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.next_item(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.pass(&[':']);
        seed.deserialize(self)
    }
}

impl<'a> de::EnumAccess<'a> for &mut Reader<'a> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'a>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(self.word()))?, self))
    }
}

impl<'a> de::VariantAccess<'a> for &mut Reader<'a> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'a>>(self, seed: T) -> Result<T::Value, Error> {
        self.bracketed(|reader| seed.deserialize(reader))
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.bracketed(|reader| visitor.visit_seq(reader))
    }

    fn struct_variant<V: Visitor<'a>>(self, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.bracketed(|reader| visitor.visit_map(reader))
    }
}
