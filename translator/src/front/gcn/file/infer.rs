//! Works out from the code what a file without a header does not say: its registers and inputs.

use super::container::{UsageSlot, VertexInput};
use crate::Stage;
use crate::gcn::isa::{ExportTarget, Instruction, Operands, Source, Vgprs};

/// 256 VGPRs, with the console compiler's float mode.
const RSRC1: u32 = 0x000c_003f;

/// Register values that suit `code`. Adds to `notes` what it had to assume.
pub(super) fn registers(
    stage: Stage,
    code: &[Instruction],
    slots: &[UsageSlot],
    notes: &mut Vec<String>,
) -> Vec<(&'static str, u32)> {
    let ends = slots.iter().map(|slot| u32::from(slot.first_dword) + slot.dwords());
    let user_sgprs = ends.filter(|&end| end <= 16).max().unwrap_or(16);
    notes.push(format!("there is no header, so: {user_sgprs} user SGPRs, and 32-bit denormals flush to zero"));
    let rsrc2 = user_sgprs << 1;

    let (mut params, mut positions, mut colors, mut depth) = (0, 0, 0, 0);
    for instruction in code {
        let Operands::Export(export) = instruction.operands else { continue };
        match export.target {
            ExportTarget::Parameter(n) => params = params.max(u32::from(n)),
            ExportTarget::Position(n) => positions = positions.max(n),
            ExportTarget::Color(n) => {
                colors = colors & !(0xf << (4 * n)) | if export.compressed { 4 } else { 9 } << (4 * n)
            }
            ExportTarget::Depth => depth |= u32::from(export.enable),
            ExportTarget::Null => {}
        }
    }
    match stage {
        Stage::Vertex => {
            if positions > 0 {
                notes.push("position exports after the first are switched off".into());
            }
            vec![
                ("SPI_SHADER_PGM_RSRC1_VS", RSRC1 | 3 << 24),
                ("SPI_SHADER_PGM_RSRC2_VS", rsrc2),
                ("SPI_VS_OUT_CONFIG", params << 1),
            ]
        }
        Stage::Pixel => {
            notes.push("v0 and v1 are the perspective barycentrics at the centre, and v2 to v5 the position".into());
            notes.push("colour targets hold floats, and compressed exports are halves".into());
            vec![
                ("SPI_SHADER_PGM_RSRC1_PS", RSRC1),
                ("SPI_SHADER_PGM_RSRC2_PS", rsrc2),
                ("SPI_PS_INPUT_ENA", 0xf02),
                ("SPI_PS_INPUT_ADDR", 0xf02),
                ("SPI_SHADER_COL_FORMAT", colors),
                ("SPI_SHADER_Z_FORMAT", if depth == 0 { 0 } else { 9 }),
                ("DB_SHADER_CONTROL", depth & 3 | (depth & 4) << 6),
            ]
        }
        _ => {
            let uses_lds = code.iter().any(|instruction| matches!(instruction.operands, Operands::Ds(ds) if !ds.gds));
            let lds_kib = if uses_lds { 32 } else { 0 };
            notes.push(format!("a workgroup is 64 by 1 by 1, has {lds_kib} KiB of LDS, and gets all three of its ids"));
            vec![
                ("COMPUTE_PGM_RSRC1", RSRC1),
                ("COMPUTE_PGM_RSRC2", rsrc2 | 7 << 7 | 2 << 11 | (2 * lds_kib) << 15),
                ("COMPUTE_NUM_THREAD_X", 64),
                ("COMPUTE_NUM_THREAD_Y", 1),
                ("COMPUTE_NUM_THREAD_Z", 1),
            ]
        }
    }
}

/// The inputs of a vertex shader that calls a fetch shader. The console's compiler gives each one four VGPRs
/// from v4 up, so they end with the last VGPR that `code` reads before it has written it.
pub(super) fn vertex_inputs(code: &[Instruction]) -> Vec<VertexInput> {
    let one = |first| Vgprs { first, count: 1 };
    let (mut written, mut last) = ([false; 256], 0);
    for instruction in code {
        let mut reads = [Vgprs::default(); 4];
        let writes = match instruction.operands {
            Operands::Valu(valu) => {
                reads = valu.src.map(|source| if let Source::Vgprs(vgprs) = source { vgprs } else { Vgprs::default() });
                valu.dst
            }
            Operands::Buffer(buffer) => {
                reads[..2].copy_from_slice(&[buffer.address, buffer.data]);
                buffer.dst
            }
            Operands::Image(image) => {
                reads[0] = one(image.address.first);
                image.data
            }
            Operands::Export(export) => {
                (0..4).filter(|n| export.enable >> n & 1 != 0).for_each(|n| reads[n] = one(export.src[n]));
                Vgprs::default()
            }
            _ => continue,
        };
        last = reads.into_iter().flat_map(Vgprs::iter).filter(|&vgpr| !written[usize::from(vgpr)]).fold(last, u8::max);
        writes.iter().for_each(|vgpr| written[usize::from(vgpr)] = true);
    }
    (0..last / 4).map(|semantic| VertexInput { semantic, first_vgpr: 4 + 4 * semantic, components: 4 }).collect()
}
