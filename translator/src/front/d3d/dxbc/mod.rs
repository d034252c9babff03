//! DXBC: the token streams of Shader Models 4.0 to 5.1.

mod decode;
mod lift;
mod outline;
mod syntax;
mod text;

use self::decode::Tokens;
pub use self::lift::lift;
use self::outline::Outline;
pub use self::text::disassemble;
use super::body::Reflection;
use crate::error::Result;

pub fn reflect(code: &[u8]) -> Result<Reflection> {
    let Outline { layout, ranges, .. } = Outline::of(&Tokens::new(code)?)?;
    Ok(Reflection { layout, ranges })
}
