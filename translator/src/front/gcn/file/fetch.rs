//! Builds the fetch shader, which a game makes at run time from the vertex shader's input list.

use super::container::VertexInput;

/// High enough to hold neither user data nor a system value when the fetch shader runs.
const DESCRIPTOR_SGPR: u32 = 96;

/// Code that loads input n by vertex index through the nth V# of the table that the SGPR pair `table`
/// points at, and returns to the address in the pair `link`.
pub(super) fn fetch_shader(inputs: &[VertexInput], table: u8, link: u8) -> Vec<u32> {
    const S_LOAD_DWORDX4_LITERAL: u32 = 0xc080_00ff;
    const BUFFER_LOAD_FORMAT_X_IDXEN: u32 = 0xe000_2000;
    const NO_SOFFSET: u32 = 0x8000_0000;
    const S_WAITCNT_ALL: u32 = 0xbf8c_0000;
    const S_SETPC_B64: u32 = 0xbe80_2000;

    let mut code = Vec::new();
    for (slot, input) in (0..).zip(inputs) {
        code.extend([
            S_LOAD_DWORDX4_LITERAL | DESCRIPTOR_SGPR << 15 | u32::from(table / 2) << 9,
            4 * slot,
            S_WAITCNT_ALL,
            BUFFER_LOAD_FORMAT_X_IDXEN | u32::from(input.components - 1) << 18,
            NO_SOFFSET | (DESCRIPTOR_SGPR / 4) << 16 | u32::from(input.first_vgpr) << 8,
        ]);
    }
    code.extend([S_WAITCNT_ALL, S_SETPC_B64 | u32::from(link)]);
    code
}
