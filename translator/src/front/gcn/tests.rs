//! Random programs, and damaged bodies of them, give an error or sound IR, and never a panic.

use super::isa::{Family, Opcode, Operands, decode};
use super::{PackOptions, Registers, Shader, Stages, disassemble, lift, pack, pack_stages};
use crate::{ErrorKind, Payload, Stage, Target, ir};

const END: u32 = 0xbf81_0000;
const LENGTH: usize = 24;

struct Generator(fastrand::Rng);

impl Generator {
    fn seeded(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    fn word(&mut self) -> u32 {
        self.0.u32(..)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    /// Half of them are scalar and most of the rest reach memory. Zero bits are likelier, so registers are often shared.
    fn instruction(&mut self) -> Vec<u32> {
        const ENCODINGS: [(u32, u32); 12] = [
            (0x8000_0000, 30),
            (0x8000_0000, 30),
            (0xbe80_0000, 23),
            (0xbe80_0000, 23),
            (0xbf00_0000, 24),
            (0xc000_0000, 27),
            (0x0000_0000, 27),
            (0xd800_0000, 26),
            (0xdc00_0000, 26),
            (0xe000_0000, 26),
            (0xe800_0000, 26),
            (0xf000_0000, 26),
        ];
        let (prefix, free_bits) = ENCODINGS[self.below(ENCODINGS.len())];
        loop {
            let first = ((self.word() & (self.word() | self.word())) % (1 << free_bits)) | prefix;
            let Ok(instruction) = decode(&[first, self.word() & self.word()]) else { continue };
            match (instruction.opcode.family(), instruction.operands) {
                (Family::Refused(_), _) => {}
                _ if matches!(instruction.opcode, Opcode::SSetpcB64 | Opcode::SSwappcB64) => {}
                (Family::Branch(_), Operands::Salu(_)) => {
                    return vec![first & !0xffff | u32::from((self.below(9) as u16).wrapping_sub(4))];
                }
                _ => return instruction.words().to_vec(),
            }
        }
    }

    /// The body of a random program, if it packs. Memory outside the code is noise, with gaps that end tables.
    fn payload(&mut self) -> Option<Payload> {
        let program = (0..LENGTH).flat_map(|_| self.instruction());
        let code: Vec<u32> = [END; 4].into_iter().chain(program).chain([END; 6]).collect();
        let memory = |address: u64, bytes: &mut [u8]| {
            for (byte, at) in bytes.iter_mut().zip(address..) {
                let word = code.get(at as usize / 4).copied().unwrap_or_else(|| Generator::seeded(at / 4).word());
                *byte = word.to_le_bytes()[at as usize % 4];
            }
            address & 0x400 == 0
        };
        let mut registers = Registers::default();
        for (name, value) in [("RSRC1", 0x2c_0001), ("RSRC2", 0x8000 | 0x80 | 30 << 1 | 1)] {
            registers.set(&format!("COMPUTE_PGM_{name}"), value).unwrap();
        }
        ["X", "Y", "Z"].into_iter().for_each(|axis| registers.set(&format!("COMPUTE_NUM_THREAD_{axis}"), 5).unwrap());
        let user_data: Vec<u32> = (0..30).map(|_| self.word()).collect();
        let shader = Shader { stage: Stage::Compute, address: 16, user_data: &user_data, registers: &registers };

        let packed = pack(&shader, &memory, &PackOptions::default()).ok()?;
        assert!(packed.is_current(&shader, &memory));
        let descriptors = packed.resources().iter().map(|resource| resource.count as usize).sum();
        assert_eq!(packed.bind(&shader, &memory, 64).unwrap().descriptors.len(), descriptors);
        Some(Payload::parse(packed.payload()).unwrap())
    }

    /// The payloads of a random ES, GS and copy shader. The system SGPRs are among the few that most instructions name.
    fn geometry_payloads(&mut self) -> Vec<Payload> {
        const MESSAGE: u32 = 0xbf90_0002;
        let programs = [false, true, false].map(|is_gs| {
            let next =
                |_| if is_gs && self.0.bool() { vec![MESSAGE | self.word() & 0x330] } else { self.instruction() };
            let program: Vec<_> = (0..LENGTH / 4).flat_map(next).collect();
            [&[END; 4][..], &program, &[END; 6]].concat()
        });
        let memory = |address: u64, bytes: &mut [u8]| {
            let word = |at: usize| programs.get(at >> 10).and_then(|code| code.get(at / 4 % 256)).unwrap_or(&END);
            bytes.iter_mut().zip(address as usize..).for_each(|(byte, at)| *byte = word(at).to_le_bytes()[at % 4]);
            address < 0x1000
        };
        let mut registers = Registers::default();
        for (name, fixed, free) in [
            ("VGT_SHADER_STAGES_EN", 0xb0, 0),
            ("VGT_PRIMITIVE_TYPE", *self.0.choice(&[1, 2, 4, 10, 12]).unwrap(), 0),
            ("VGT_GS_MODE", u32::from(self.0.bool()) * 0x60_0000, 0),
            ("VGT_GS_MAX_VERT_OUT", 0, 0x187),
            ("VGT_GS_OUT_PRIM_TYPE", self.0.u32(..3), 0),
            ("VGT_GS_INSTANCE_CNT", 0, 0xd),
            ("VGT_ESGS_RING_ITEMSIZE", 0, 7),
            ("VGT_GSVS_RING_ITEMSIZE", 0, 0x3f),
            ("VGT_GSVS_RING_OFFSET_1", 0, 0x3f),
            ("VGT_STRMOUT_CONFIG", 0, 0x53),
            ("VGT_STRMOUT_BUFFER_CONFIG", 0x21, 0),
            ("VGT_STRMOUT_VTX_STRIDE_0", 0, 7),
            ("SPI_SHADER_PGM_RSRC2_ES", 0, 0x30_000e),
            ("SPI_SHADER_PGM_RSRC2_GS", 0, 0xe),
            ("SPI_SHADER_PGM_RSRC2_VS", 0, 0x1306),
        ] {
            registers.set(name, fixed | self.word() & free).unwrap();
        }
        let user_data: Vec<u32> = (0..8).map(|_| self.word() & 0x8fff_ff00).collect();
        let mut stages = Stages::new(&registers);
        [stages.es, stages.gs, stages.vs] =
            [0x10, 0x410, 0x810].map(|address| super::Program { address, user_data: &user_data });
        let Ok(packed) = pack_stages(&stages, &memory, &PackOptions::default()) else { return Vec::new() };
        assert!(packed.is_current(&stages, &memory));
        let payload = |(index, shader): (usize, &super::Packed)| {
            let descriptors = shader.resources().iter().map(|resource| resource.count as usize).sum();
            assert_eq!(packed.bind(index, &stages, &memory, 64).unwrap().descriptors.len(), descriptors);
            Payload::parse(shader.payload()).unwrap()
        };
        packed.shaders().iter().enumerate().map(payload).collect()
    }
}

/// Whether `body` lifts. If it does not, the error must be one that `excused` accepts.
fn lifts(body: &Payload, excused: impl Fn(&crate::Error) -> bool) -> bool {
    let lifted = lift(body, &Target::default()).and_then(|program| ir::verify(&program));
    lifted.inspect_err(|error| assert!(excused(error), "{error}\n{:?}", disassemble(body))).is_ok()
}

#[test]
fn random_programs_lift_to_sound_ir() {
    let mut random = Generator::seeded(1);
    let excused = |error: &crate::Error| error.kind() != ErrorKind::Internal && !error.cause().contains("damaged");
    let lifted = (0..600).filter_map(|_| random.payload()).filter(|body| lifts(body, excused)).count();
    assert!(lifted > 200, "only {lifted} lifted");
}

#[test]
fn a_damaged_body_is_refused_or_lifts_to_sound_ir() {
    let mut random = Generator::seeded(2);
    let mut refused = 0;
    for _ in 0..100 {
        let Some(body) = random.payload() else { continue };
        for _ in 0..20 {
            let (mut damaged, at) = (body.clone(), random.below(body.size()));
            damaged.body[at] ^= 1 << random.below(8);
            drop(disassemble(&damaged));
            refused += usize::from(!lifts(&damaged, |error| error.kind() != ErrorKind::Internal));
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}

#[test]
fn random_geometry_stages_translate_or_are_refused_even_when_damaged() {
    let (mut random, mut translated) = (Generator::seeded(3), 0);
    for payload in (0..100).flat_map(|_| random.geometry_payloads()).collect::<Vec<_>>() {
        match crate::translate(&payload, &Target::default(), &Default::default()) {
            Ok(_) => translated += 1,
            Err(error) => {
                let is_excused = error.kind() != ErrorKind::Internal && !error.cause().contains("damaged");
                assert!(is_excused, "{error}\n{}", disassemble(&payload).unwrap());
            }
        }
        for _ in 0..4 {
            let (mut damaged, at) = (payload.clone(), random.below(payload.size()));
            damaged.body[at] ^= 1 << random.below(8);
            lifts(&damaged, |error| error.kind() != ErrorKind::Internal);
        }
    }
    assert!(translated > 40, "only {translated} translated");
}
