//! Writes the body of a payload.

use postcard::ser_flavors::Flavor;
use serde::Serialize;

use crate::error::{Error, Result};

/// Appends `body` to `bytes`, in postcard's format.
pub(crate) fn append_body(body: &impl Serialize, bytes: Vec<u8>) -> Result<Vec<u8>> {
    postcard::serialize_with_flavor(body, Bytes(bytes)).map_err(Error::internal)
}

/// Postcard hands each number over as a slice, and nearly all are one byte, which `Vec` would copy by a call.
struct Bytes(Vec<u8>);

impl Flavor for Bytes {
    type Output = Vec<u8>;

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [only] => self.0.push(only),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}
