//! PS4 shader files.

use anyhow::Result;
use vkguest::Stage;
use vkguest::gcn::ShaderFile;

use crate::guests::{FileFlags, PackedStage, StoredShader};

impl StoredShader for ShaderFile {
    fn stage(&self) -> Stage {
        self.shader().stage
    }

    fn pack(&self, _: &FileFlags) -> Result<PackedStage> {
        Ok((&self.pack(&Default::default())?).into())
    }

    fn assumptions(&self) -> Vec<String> {
        self.assumptions().into()
    }
}
