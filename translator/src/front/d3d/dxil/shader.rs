//! The `DXIL` part of a container: a header, and then bitcode.

use super::bitcode::{Depth, Module};
use crate::error::{Error, Result};
use crate::front::d3d::container::word_at;
use crate::front::d3d::modes::StageModes;

pub struct Shader {
    /// Its stage, with no settings yet.
    pub modes: StageModes,
    /// The shader model's major and minor version.
    pub model: (u32, u32),
    pub module: Module,
}

impl Shader {
    pub fn read(part: &[u8], depth: Depth) -> Result<Self> {
        /// The bitcode's offset counts from the tag that stands here.
        const TAG_OFFSET: usize = 8;
        let cut_short = || Error::invalid("the DXIL part is cut short");
        let [version, offset, size] = [0, 16, 20].map(|offset| word_at(part, offset).ok_or_else(cut_short));
        let (version, offset, size) = (version?, offset? as usize, size? as usize);
        let modes = StageModes::new(version >> 16)?;
        let bitcode = part[TAG_OFFSET..].get(offset..).and_then(|rest| rest.get(..size)).ok_or_else(cut_short)?;
        Ok(Self { modes, model: (version >> 4 & 0xf, version & 0xf), module: Module::read(bitcode, depth)? })
    }
}
