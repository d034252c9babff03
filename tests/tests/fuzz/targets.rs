//! The fuzz targets. Each may refuse its input, but panics on an internal error, and gives the SPIR-V if there is any.
//!
//! An input's first byte picks the device and the options.

#[path = "bitstream.rs"]
mod bitstream;
#[path = "machines.rs"]
pub mod machines;

use vkguest::{Error, ErrorKind, Feature, Options, Payload, Stage, Target, d3d, gcn, latte, maxwell};
use vkguest_cli::capture::{Capture, MANIFEST};

pub const GCN_STAGES: [Stage; 3] = [Stage::Compute, Stage::Vertex, Stage::Pixel];
#[rustfmt::skip]
pub const GCN_REGISTERS: [&str; 30] = [
    "COMPUTE_PGM_RSRC1", "COMPUTE_PGM_RSRC2", "COMPUTE_NUM_THREAD_X", "COMPUTE_NUM_THREAD_Y", "COMPUTE_NUM_THREAD_Z",
    "COMPUTE_TMPRING_SIZE", "SPI_SHADER_PGM_RSRC1_VS", "SPI_SHADER_PGM_RSRC2_VS", "SPI_VS_OUT_CONFIG",
    "SPI_SHADER_POS_FORMAT", "PA_CL_VS_OUT_CNTL", "VGT_INSTANCE_STEP_RATE_0", "VGT_INSTANCE_STEP_RATE_1",
    "SPI_SHADER_PGM_RSRC1_PS", "SPI_SHADER_PGM_RSRC2_PS", "SPI_PS_INPUT_ENA", "SPI_PS_INPUT_ADDR", "SPI_PS_IN_CONTROL",
    "SPI_BARYC_CNTL", "SPI_SHADER_COL_FORMAT", "SPI_SHADER_Z_FORMAT", "CB_SHADER_MASK", "CB_COLOR0_INFO",
    "DB_SHADER_CONTROL", "SPI_TMPRING_SIZE", "SPI_PS_INPUT_CNTL_0", "SPI_PS_INPUT_CNTL_1", "SPI_PS_INPUT_CNTL_2",
    "SPI_PS_INPUT_CNTL_3", "SPI_PS_INPUT_CNTL_4",
];
/// The parts that the `bitcode` target takes as they are.
pub const DXIL_PARTS: [&[u8; 4]; 4] = [b"SFI0", b"ISG1", b"OSG1", b"PSG1"];
/// The one file that a fuzzed capture can name.
pub const CAPTURE_FILE: &str = "data.bin";

pub fn run(target: &str, input: &[u8]) -> Option<Vec<u32>> {
    let (&choices, input) = input.split_first()?;
    let payload = match target {
        "payload" => payload(input),
        "old_payload" => payload(&[&[1, 1 + input.first()? % 2], input.get(1..)?].concat()),
        "gcn" => gcn(input),
        "gcn_stages" => machines::gcn_stages(input),
        "maxwell" => machines::maxwell(input),
        "latte" => machines::latte(input),
        "dksh" => sound(maxwell::ShaderFile::parse_all(input).pop()?.and_then(|file| file.pack(&Default::default())))
            .map(|packed| packed.payload().to_vec()),
        "gsh" => sound(latte::ShaderFile::parse_all(input).pop()?.and_then(|file| file.pack(&Default::default())))
            .map(|packed| packed.payload().to_vec()),
        "shader_file" => sound(gcn::ShaderFile::parse(input).and_then(|file| file.pack(&Default::default())))
            .map(|packed| packed.payload().to_vec()),
        "d3d" => container(input),
        "bitcode" => container(&bitcode(input)?),
        "capture" => capture(input),
        _ => panic!("there is no target {target}"),
    };
    translate(&sound(Payload::parse(&payload?))?, choices)
}

#[track_caller]
fn sound<T>(result: Result<T, Error>) -> Option<T> {
    if let Err(error) = &result {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    }
    result.ok()
}

fn translate(payload: &Payload, choices: u8) -> Option<Vec<u32>> {
    use Feature::*;
    let (mut target, mut options) = (Target::default(), Options::default());
    target.subgroup_size = [32, 8, 4, 64][usize::from(choices & 3)];
    let lacking: &[_] = match choices >> 2 & 3 {
        0 | 1 => &[],
        2 => &[Barycentric, WorkgroupMemoryExplicitLayout, StorageImageReadWithoutFormat, DenormFlush32],
        _ => &[
            RobustBufferAccess2,
            RobustImageAccess2,
            Int64,
            Storage8,
            Storage16,
            SampledImageNonUniformIndexing,
            Demote,
        ],
    };
    lacking.iter().for_each(|&feature| target.features.set(feature, false));
    target.fused_fma = lacking.is_empty();
    if choices >> 2 & 3 == 1 {
        target.set_driver(ash::vk::DriverId::MESA_LLVMPIPE, "Mesa 22.3");
    }
    options.exact_waves = choices & 0x10 != 0;
    options.optimise = choices & 0x20 == 0;
    sound(payload.resources());
    if choices & 0x40 != 0 {
        sound(vkguest::disassemble(payload));
        sound(vkguest::translate_to_glsl(payload, &target, &options));
    }
    sound(vkguest::translate(payload, &target, &options)).map(|translation| translation.spirv)
}

/// The version, the guest, the stage and a body, wrapped with a valid checksum as `docs/payload.md` specifies.
fn payload(input: &[u8]) -> Option<Vec<u32>> {
    const SOURCE_EXTENSION: u32 = 4;
    let (&[version, guest, stage], body) = input.split_first_chunk()?;
    let fields = [[version, 0, guest, stage], (body.len() as u32).to_le_bytes()].concat();
    let hash = blake3::hash(&[&fields, body].concat());
    let mut data = [&fields, &hash.as_bytes()[..16], body].concat();
    data.resize(data.len().next_multiple_of(12), 0);

    let mut module = vec![0x0723_0203, 0x0001_0000, 0, 1, 0];
    let texts = data.chunks(12 * 4095).map(|chunk| {
        let group = |bytes: &[u8]| {
            let high: [u8; 4] =
                std::array::from_fn(|i| bytes[i] >> 6 | bytes[4 + i] >> 6 << 2 | bytes[8 + i] >> 6 << 4);
            [bytes, &high].concat()
        };
        chunk.chunks(12).flat_map(group).map(|byte| byte & 63 | 64).chain([0; 4]).collect()
    });
    for text in [b"vkguest payload\0".to_vec()].into_iter().chain(texts) {
        module.push((text.len() as u32 / 4 + 1) << 16 | SOURCE_EXTENSION);
        module.extend(text.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    }
    Some(module)
}

fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

/// The stage, the user data, the registers, the code's address, a counted list of regions, and the code.
fn gcn(mut input: &[u8]) -> Option<Vec<u32>> {
    let input = &mut input;
    let [stage, region_count] = take(input)?;
    let user_data: [u32; 16] = bytemuck::cast(take::<64>(input)?);
    let mut registers = gcn::Registers::default();
    for name in GCN_REGISTERS {
        sound(registers.set(name, u32::from_le_bytes(take(input)?)))?;
    }
    let address = u64::from_le_bytes(take(input)?);
    let mut memory = machines::Memory::take(region_count, input)?;
    memory.0.push((address, input));

    let shader = gcn::Shader {
        stage: GCN_STAGES[usize::from(stage) % 3],
        address,
        user_data: &user_data,
        registers: &registers,
    };
    let packed = sound(gcn::pack(&shader, &memory, &Default::default()))?;
    assert!(packed.is_current(&shader, &memory), "a shader is stale as soon as it is packed");
    machines::checked(&packed, packed.bind(&shader, &memory, 256))
}

fn container(input: &[u8]) -> Option<Vec<u32>> {
    sound(d3d::pack(input, &Default::default())).map(|packed| packed.payload().to_vec())
}

/// A version, the counted bytes of each of [`DXIL_PARTS`], and then numbers in LEB128: 0 ends a block, 1 and an id
/// start one, and any other is a record's code plus 2, before its counted fields.
///
/// In a real bitstream, a field that changes its length garbles all that follows it.
fn bitcode(mut input: &[u8]) -> Option<Vec<u8>> {
    let (version, mut parts) = (u32::from_le_bytes(take(&mut input)?), Vec::new());
    for tag in DXIL_PARTS {
        let size = u16::from_le_bytes(take(&mut input)?);
        parts.extend(Some((tag, input.split_off(..size.into())?)).filter(|_| size != 0));
    }
    let numbers = input.split_inclusive(|byte| byte & 0x80 == 0);
    let mut numbers =
        numbers.map(|bytes| bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)));
    let mut writer = bitstream::Writer::new();
    while let Some(kind) = numbers.next() {
        match kind {
            0 => writer.leave(),
            1 => writer.enter(numbers.next()?),
            _ => {
                let count = numbers.next()? as usize;
                writer.record(kind - 2, &numbers.by_ref().take(count).collect::<Vec<_>>());
            }
        }
    }
    Some(writer.into_container(version, &parts))
}

/// A manifest, a NUL, and the contents of its one file.
fn capture(input: &[u8]) -> Option<Vec<u32>> {
    let folder = tempfile::tempdir().unwrap();
    let mut parts = input.splitn(2, |&byte| byte == 0);
    for name in [MANIFEST, CAPTURE_FILE] {
        std::fs::write(folder.path().join(name), parts.next().unwrap_or_default()).unwrap();
    }
    let capture = Capture::load(folder.path(), drop).ok()?;
    match capture.pack_stage(capture.stages().ok()?.pop()?) {
        Ok(packed) => Some(packed.payload),
        Err(error) => sound(Err(error.downcast().ok()?)),
    }
}
