//! Enough JSON to write a manifest. `serde_json` would break type inference in every crate that links this one, by the
//! comparisons that it adds to the integers.

use std::fmt;

/// The members of an object, in order.
pub(crate) type Members = Vec<(String, Json)>;

/// A value. The keys of its objects are of our own making, and need no escapes.
#[derive(Clone, Debug)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    Number(i64),
    /// It is finite.
    Real(f32),
    Text(String),
    List(Vec<Json>),
    Object(Members),
}

/// Makes [`Members`] from `"key": value` pairs.
macro_rules! members {
    ($($key:literal: $value:expr),* $(,)?) => {
        vec![$((String::from($key), $crate::capture::Json::from($value))),*]
    };
}
pub(crate) use members;

impl Json {
    /// A number as a manifest writes addresses and registers.
    pub fn hex(value: impl Into<u64>) -> Self {
        Self::Text(format!("{:#x}", value.into()))
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn words(words: &[u32]) -> Self {
        Self::list(words.iter().copied().map(Self::hex))
    }

    pub fn registers(registers: impl Iterator<Item = (String, u32)>) -> Self {
        Self::Object(registers.map(|(name, value)| (name, Self::hex(value))).collect())
    }
}

impl From<bool> for Json {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<u32> for Json {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Members> for Json {
    fn from(members: Members) -> Self {
        Self::Object(members)
    }
}

/// The formatter's width is the indentation. An object has a line for each member.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (outer, comma) = (f.width().unwrap_or(0), |index| if index == 0 { "" } else { "," });
        let inner = outer + 2;
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Real(number) => write!(f, "{number}"),
            Self::Text(text) => {
                f.write_str("\"")?;
                text.chars().try_for_each(|letter| match letter {
                    '"' | '\\' | ..' ' => write!(f, "\\u{:04x}", u32::from(letter)),
                    _ => write!(f, "{letter}"),
                })?;
                f.write_str("\"")
            }
            Self::List(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item:outer$}", comma(index)))?;
                f.write_str("]")
            }
            Self::Object(members) => {
                f.write_str("{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}\n{:inner$}\"{key}\": {value:inner$}", comma(index), "")?;
                }
                write!(f, "\n{:outer$}}}", "")
            }
        }
    }
}
