//! The one error type: a cause that a program can match on, and a message for a person.

use crate::Feature;

/// Why a shader could not be packed or translated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}", .0.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default(), .0.cause)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    cause: String,
    place: Option<String>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is damaged, or breaks its own format's rules.
    Invalid,
    /// The input is sound, but uses something that vkguest does not translate.
    Unsupported,
    /// The device lacks a feature that the shader needs.
    MissingFeature,
    /// The input is past a stated limit.
    TooLarge,
    /// A bug in vkguest.
    Internal,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message without its place, so that failures can be grouped.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    fn new(kind: ErrorKind, cause: String) -> Self {
        Self(Box::new(Details { kind, cause, place: None }))
    }

    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, cause.into())
    }

    /// `what` is a noun phrase, such as an instruction's name.
    pub(crate) fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{what} is not supported"))
    }

    pub(crate) fn missing(feature: Feature) -> Self {
        Self::new(ErrorKind::MissingFeature, format!("the shader needs {feature}, which the device lacks"))
    }

    /// `what` is a plural noun, such as "instructions".
    pub(crate) fn too_large(what: &str, limit: usize) -> Self {
        Self::new(ErrorKind::TooLarge, format!("the shader has more than {limit} {what}"))
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {cause}"))
    }

    /// Says where it happened, unless a more exact place is already known.
    pub(crate) fn at(mut self, place: impl std::fmt::Display) -> Self {
        self.0.place.get_or_insert_with(|| place.to_string());
        self
    }

    /// Says which of several programs the place is in.
    pub(crate) fn within(mut self, program: impl std::fmt::Display) -> Self {
        self.0.place =
            Some(self.0.place.take().map_or_else(|| program.to_string(), |place| format!("{program}, {place}")));
        self
    }
}
