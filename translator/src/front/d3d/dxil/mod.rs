//! DXIL: the LLVM modules of Shader Model 6. See `docs/dxil.md`.

mod bitcode;
mod entry;
mod graph;
mod lift;
mod opcode;
mod outline;
mod text;

use self::bitcode::Module;
pub use self::lift::lift;
use self::outline::Outline;
pub use self::text::disassemble;
use super::body::Reflection;
use super::container::word_at;
use super::layout::Layout;
use crate::error::{Error, Result};

/// The `DXIL` part of a container.
struct Shader {
    /// Its stage, with no settings yet.
    layout: Layout,
    /// The shader model's major and minor version.
    model: (u32, u32),
    module: Module,
}

impl Shader {
    fn read(part: &[u8]) -> Result<Self> {
        /// The bitcode's offset counts from the tag that stands here.
        const TAG_OFFSET: usize = 8;
        let cut_short = || Error::invalid("the DXIL part is cut short");
        let [version, offset, size] = [0, 16, 20].map(|offset| word_at(part, offset).ok_or_else(cut_short));
        let (version, offset, size) = (version?, offset? as usize, size? as usize);
        let layout = Layout::new(version >> 16)?;
        let bitcode = part[TAG_OFFSET..].get(offset..).and_then(|rest| rest.get(..size)).ok_or_else(cut_short)?;
        Ok(Self { layout, model: (version >> 4 & 0xf, version & 0xf), module: Module::read(bitcode)? })
    }
}

pub fn reflect(part: &[u8]) -> Result<Reflection> {
    let shader = Shader::read(part)?;
    let outline = Outline::of(&shader)?;
    Ok(Reflection { ranges: outline.bound_ranges(), layout: outline.entry.layout })
}
