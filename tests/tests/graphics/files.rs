//! PS4 shader files, built here to the published layout around code from the assembler.

use vkguest::gcn::{PackOptions, ShaderFile};
use vkguest::{ErrorKind, ImageDim, Payload, ResourceKind, Stage};
use vkguest_cli::guests::gcn::HardwareStage;
use vkguest_tests::{assemble, run_tool};

use crate::scene::{Scene, VERTICES, assert_close, each_pixel};

const VERTEX_CODE: &str = "
    s_swappc_b64 s[0:1], s[0:1]
    exp pos0 v4, v5, v6, v7 done
    exp param0 v4, v4, v4, v4
    exp param1 v8, v9, v9, v9
    s_endpgm";
const PIXEL_CODE: &str = "
    v_interp_p1_f32 v2, v0, attr0.x
    v_interp_p2_f32 v2, v1, attr0.x
    v_interp_mov_f32 v3, p0, attr1.w
    exp mrt0 v2, v3, v3, v3 done vm
    s_endpgm";
/// The fetch shader is at s0, and the vertex buffer table at s4.
const VERTEX_SLOTS: [u32; 2] = [0x12, 0x04_0017];

/// Translates for a device that has everything, and validates the result.
pub fn translate(payload: &[u32]) {
    let translation = vkguest::translate(&Payload::parse(payload).unwrap(), &Default::default(), &Default::default());
    let spirv = translation.unwrap().spirv;
    run_tool("spirv-val", &["--target-env", "vulkan1.1", "-"], bytemuck::cast_slice(&spirv));
}

/// Code, usage slots and the footer.
fn bare(stage: u32, code: &str, slots: &[u32]) -> Vec<u8> {
    let mut file = assemble(code);
    let info = [stage << 2 | (file.len() as u32) << 8, (slots.len() as u32) << 8, 0, 0, 0];
    file.extend([bytemuck::cast_slice(slots), &b"OrbShdr\x07"[..], bytemuck::cast_slice(&info)].concat());
    file
}

/// `fields` are the header's words from RSRC1 on.
fn with_header(kind: u32, slots: usize, fields: &[u32], image: &[u8]) -> Vec<u8> {
    let start =
        [0x2_0007, kind | (fields.len() as u32 + 4) << 8, 0, image.len() as u32 | (slots as u32) << 24, 0, 0, 0];
    [b"Shdr", bytemuck::cast_slice(&start), bytemuck::cast_slice(fields), image].concat()
}

/// Inputs of four and two components. Semantic 7 is parameter 0, and semantic 9 is parameter 1.
fn vertex_file() -> Vec<u8> {
    let fields =
        [&[0xc_0043, 6 << 1, 2, 4, 0, 0x202][..], &VERTEX_SLOTS, &[0x04_0400, 0x02_0801, 0x0109_0007]].concat();
    with_header(1, 2, &fields, &bare(1, VERTEX_CODE, &VERTEX_SLOTS))
}

/// Attribute 0 has semantic 9. Attribute 1 has semantic 5, and the default (0, 0, 0, 1).
fn pixel_file() -> Vec<u8> {
    with_header(2, 0, &[0xc_0040, 0, 0, 9, 2, 2, 2, 0, 0x10, 0xf, 2, 0x0105_0009], &bare(0, PIXEL_CODE, &[]))
}

fn payload(bytes: &[u8]) -> Vec<u32> {
    assert!(ShaderFile::recognise(bytes));
    ShaderFile::parse(bytes).unwrap().pack(&PackOptions::default()).unwrap().payload().to_vec()
}

#[test]
fn every_wrapping_of_a_file_gives_the_same_payload() {
    let file = vertex_file();
    let plain = payload(&file);
    translate(&plain);
    assert!(payload(&[&[0; 36], &file[..]].concat()) == plain);
    assert!(payload(&[&file[..], b"names of uniforms"].concat()) == plain);
    assert!(!ShaderFile::recognise(bytemuck::cast_slice(&plain)));
}

#[test]
fn every_shader_of_an_archive_is_found_whatever_stands_between_them() {
    // Its first instruction tells where the footer is, so the constants after the code do not matter.
    let marked = bare(0, "s_mov_b32 vcc_hi, 0x12345\ns_mov_b32 s0, 1\ns_endpgm\n.long 7, 8", &[]);
    let marked = [&marked[..4], &2u32.to_le_bytes(), &marked[8..]].concat();
    let early_exit = bare(0, &format!("s_cbranch_scc0 1\ns_endpgm\n{PIXEL_CODE}"), &[]);
    let files = [vertex_file(), marked, pixel_file(), early_exit, bare(1, VERTEX_CODE, &VERTEX_SLOTS)];
    let alone: Vec<_> = files.iter().map(|file| payload(file)).collect();
    for wrapper in [&b""[..], &[0; 16], &[0xff; 101], b"void main() {} // OrbShdr, Elf64_Shdr and other text"] {
        let archive: Vec<u8> = files.iter().flat_map(|file| [wrapper, file].concat()).collect();
        let pack =
            |file: Result<ShaderFile, _>| file.unwrap().pack(&PackOptions::default()).unwrap().payload().to_vec();
        assert!(ShaderFile::parse_all(&archive).map(pack).eq(alone.iter().cloned()), "{wrapper:?}");
        assert!(payload(&archive) == alone[0] && !ShaderFile::recognise(wrapper));
    }
}

#[test]
fn what_follows_bare_code_is_not_taken_for_a_wrapper() {
    let plain = bare(0, PIXEL_CODE, &[]);
    let (code, footer) = plain.split_at(assemble(PIXEL_CODE).len());
    for gap in [vec![0; 12], vec![7; 8], assemble("s_endpgm\ns_endpgm")] {
        assert!(payload(&[code, &gap, footer].concat()) == payload(&plain), "{gap:?}");
    }
    assert!(payload(&[&[0; 20], code, &[0; 4], footer].concat()) == payload(&plain));
}

#[test]
fn bare_code_gets_its_registers_and_inputs_from_what_it_does() {
    let bytes = [bare(1, VERTEX_CODE, &VERTEX_SLOTS), vec![1, 2, 3]].concat();
    translate(&payload(&bytes));
    translate(&payload(&bare(0, PIXEL_CODE, &[])));
    let file = ShaderFile::parse(&bytes).unwrap();
    assert_eq!((file.shader().stage, file.shader().user_data.len()), (Stage::Vertex, 6));
    assert_eq!(file.vertex_inputs().iter().map(|input| input.first_vgpr).collect::<Vec<_>>(), [4, 8]);
}

#[test]
fn descriptors_are_made_up_from_their_use_and_listed() {
    let code = "
        s_load_dwordx2 s[16:17], s[0:1], 2
        s_load_dwordx8 s[20:27], s[16:17], 8
        s_load_dwordx8 s[28:35], s[16:17], 16
        s_load_dwordx8 s[36:43], s[16:17], 24
        v_cubesc_f32 v4, v0, v1, v2
        v_cubetc_f32 v5, v0, v1, v2
        v_cubeid_f32 v6, v0, v1, v2
        image_sample v0, v[4:6], s[20:27], s[4:7] dmask:1
        image_sample_c_lz v1, v[0:3], s[28:35], s[4:7] dmask:1 da
        v_interp_mov_f32 v4, p0, attr0.x
        v_interp_mov_f32 v5, p0, attr0.y
        image_sample v2, v[4:5], s[36:43], s[4:7] dmask:1
        exp mrt0 v0, v1, v2, off done vm
        s_endpgm";
    let file = ShaderFile::parse(&bare(0, code, &[])).unwrap();
    let packed = file.pack(&PackOptions::default()).unwrap();
    translate(packed.payload());
    let images = [
        (ImageDim::Cube, false, "cube image"),
        (ImageDim::D2Array, true, "2D array image"),
        (ImageDim::D2, false, "2D image"),
    ];
    for (dim, compare, words) in images {
        assert!(packed.resources().iter().any(|resource| resource.kind == ResourceKind::SampledImage { dim, compare }));
        assert!(file.assumptions().iter().any(|line| line.contains(words)), "{:?}", file.assumptions());
    }
}

#[test]
fn the_built_fetch_shader_draws() {
    let file = ShaderFile::parse(&vertex_file()).unwrap();
    let ps = "interpolate 30, 2, attr0.x\ninterpolate 31, 2, attr0.y\nexp mrt0 v30, v31, off, off done vm";
    let mut scene = Scene::pixels(2, ps)
        .set("SPI_SHADER_PGM_RSRC2_VS", 6 << 1)
        .set("SPI_VS_OUT_CONFIG", 2)
        .set("SPI_PS_INPUT_CNTL_0", 1);
    let memory = &mut scene.capture.memory;
    let table = [0, 16].map(|offset| [VERTICES as u32 + offset, 32 << 16, 3, 14 << 15 | 7 << 12 | 0o7654]);
    memory.map(0x1000, "file.bin", file.code().to_vec());
    memory.map(0x2000, "fetch.bin", file.fetch_shader().to_vec());
    memory.map(0x3000, "inputs.bin", bytemuck::cast_slice(&table).to_vec());
    let shader = scene.capture.gcn_mut().stages.get_mut(&HardwareStage::Vs).unwrap();
    (shader.address, shader.user_data) = (0x1000, vec![0x2000, 0, 0, 0, 0x3000, 0]);
    assert_close(&scene.run().colors(), &each_pixel(2, |x, y| [x as f32 + 0.5, y as f32 + 0.5, 0.0, 1.0]));
}

#[test]
fn linking_matches_semantics() {
    let mut pixel = ShaderFile::parse(&pixel_file()).unwrap();
    let mut want = pixel.shader().registers.clone();
    want.set("SPI_PS_INPUT_CNTL_0", 1).unwrap();
    want.set("SPI_PS_INPUT_CNTL_1", 0x120).unwrap();
    pixel.link(&ShaderFile::parse(&vertex_file()).unwrap()).unwrap();
    assert_eq!(*pixel.shader().registers, want);
}

#[test]
fn what_cannot_be_read_is_named() {
    for (bytes, words) in [
        (bare(5, "s_endpgm", &[]), "geometry"),
        (with_header(7, 0, &[0; 8], &[0; 4]), "tessellation"),
        ([&[1; 16], &bare(0, "s_endpgm\n.long 7", &[])[..]].concat(), "nothing tells where"),
        (vertex_file()[..90].to_vec(), "ends inside its code"),
    ] {
        let error = ShaderFile::parse(&bytes).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_damaged_file_gives_an_error_or_a_shader() {
    for file in [vertex_file(), pixel_file(), bare(1, VERTEX_CODE, &VERTEX_SLOTS)] {
        let cuts = (0..file.len()).map(|length| file[..length].to_vec());
        let flips = (0..file.len())
            .flat_map(|at| [0x04, 0xff].map(|bits| [&file[..at], &[file[at] ^ bits], &file[at + 1..]].concat()));
        for damaged in cuts.chain(flips) {
            let result =
                ShaderFile::parse(&damaged).and_then(|file| file.pack(&PackOptions::default())).and_then(|packed| {
                    vkguest::translate(&Payload::parse(packed.payload())?, &Default::default(), &Default::default())
                });
            assert!(!matches!(&result, Err(error) if error.kind() == ErrorKind::Internal), "{result:?}");
        }
    }
}
