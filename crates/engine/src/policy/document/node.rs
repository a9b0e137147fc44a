//! The parts of a document, which serde reads and writes as it would the same JSON.

use std::ops::Range;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde::{Serialize, Serializer};
use serde_json::{Error, Value};

/// Bytes of a file. A large policy has a million of these, so they are kept small.
pub(super) type Span = Range<u32>;

#[derive(Clone)]
pub(super) struct Node {
    pub(super) span: Span,
    pub(super) content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Text(Box<str>),
    /// Null, a truth value or a number.
    Other(Box<Value>),
    List(Box<[Node]>),
    Map(Members),
}

/// In the file's order.
#[derive(Clone)]
pub(super) struct Members(Box<[(Member, u32)]>);

#[derive(Clone)]
pub(super) struct Member {
    pub(super) key: Box<str>,
    pub(super) key_span: Span,
    pub(super) value: Node,
}

impl Members {
    /// The error is a member whose key came before.
    pub(super) fn new(members: Vec<Member>) -> Result<Self, Member> {
        let member = |index: &u32| members.get(*index as usize);
        let key = |index: &u32| member(index).map(|member| &*member.key);
        let mut by_key: Vec<u32> = (0..).take(members.len()).collect();
        by_key.sort_by_key(key);
        match by_key.array_windows().find(|[a, b]| key(a) == key(b)).and_then(|[_, later]| member(later)) {
            Some(repeated) => Err(repeated.clone()),
            None => Ok(Self(members.into_iter().zip(by_key).collect())),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Member> {
        self.0.iter().map(|(member, _)| member)
    }

    /// The number beside the nth member says which has the nth key in sorted order.
    pub(super) fn get(&self, key: &str) -> Option<&Member> {
        let member = |(_, index): &(Member, u32)| self.0.get(*index as usize).map(|(member, _)| member);
        let place = self.0.binary_search_by_key(&Some(key), |entry| member(entry).map(|found| &*found.key));
        member(self.0.get(place.ok()?)?)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.iter().map(|member| (&*member.key, &member.value))
    }
}

impl Node {
    pub(super) fn is_null(&self) -> bool {
        matches!(&self.content, Content::Other(value) if value.is_null())
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Text(text) => text.serialize(serializer),
            Content::Other(value) => value.serialize(serializer),
            Content::List(items) => items.serialize(serializer),
            Content::Map(members) => serializer.collect_map(members.entries()),
        }
    }
}

/// `Value` keeps a number as it was written, and so must know what type is wanted.
macro_rules! pass_hints_on {
    ($($method:ident($($name:ident: $kind:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $kind,)* visitor: V) -> Result<V::Value, Error> {
            match &self.content {
                Content::Other(value) => (&**value).$method($($name,)* visitor),
                _ => self.deserialize_any(visitor),
            }
        }
    )+};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.content {
            Content::Text(text) => visitor.visit_borrowed_str(text),
            Content::Other(value) => (&**value).deserialize_any(visitor),
            Content::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Content::Map(members) => MapDeserializer::new(members.entries()).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match &self.content {
            Content::Text(word) => visitor.visit_enum(word.into_deserializer()),
            _ => self.deserialize_str(visitor),
        }
    }

    pass_hints_on! {
        deserialize_bool() deserialize_str() deserialize_string() deserialize_seq() deserialize_map()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_f32()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_f64()
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    serde::forward_to_deserialize_any! {
        char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
