//! Builds Latte captures from assembly text.

use ash::vk;
use vkguest::latte::{self, Registers, Shader};
use vkguest::{Error, Payload, Stage, Translation};
use vkguest_cli::guests::{Section, latte::Section as LatteSection};
use vkguest_tests::capture::{Draw, Expect, Hex, Target};
use vkguest_tests::{Capture, Element, Runner};

use crate::assemble::assemble;
use crate::interpreter::Machine;
use crate::syntax::parse;

/// The first resource of a vertex or compute shader.
pub const VERTEX_RESOURCES: u32 = 160;
/// One triangle that covers any target, and passes on its position.
const COVER: &str = "
    ALU
      LSHL_INT _.x, R0.x, 1 | AND_INT _.y, R0.x, 2
      AND_INT R0.x, PV.x, 2 | INT_TO_FLT R1.y, PV.y
      INT_TO_FLT R1.x, R0.x
      MULADD R1.xy, R1.xy, 2.0, -1.0
    EXPORT_DONE POS0, R1.xy01
    EXPORT_DONE PARAM0, R1.xy01 end";

#[derive(Clone, Default)]
pub struct Scene {
    pub capture: Capture,
    pub section: LatteSection,
    mapped: u64,
}

pub fn bytes_of<T: bytemuck::Pod>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}

impl Scene {
    fn new() -> Self {
        let mut scene = Self::default();
        scene.set("SQ_CONFIG", 8);
        scene
    }

    /// A dispatch whose `MEM_EXPORT` reaches `words` words, which are its first result.
    pub fn compute(text: &str, threads: u32, words: usize) -> Self {
        let mut scene = Self::new();
        scene.capture.dispatch = Some([threads, 1, 1]);
        scene.program("ES", text).set("VGT_GS_MODE", 3 | 1 << 14).scatter_to(words);
        scene
    }

    /// A draw into one target of four floats a pixel. Parameter n has the semantic n, and input 0 takes the first.
    pub fn draw(vertex: &str, pixel: &str, vertices: u32, [width, height]: [u32; 2]) -> Self {
        let mut scene = Self::new();
        let address = scene.result(vec![0; 16 * (width * height) as usize]);
        let color = vec![Some(Target { address, format: vk::Format::R32G32B32A32_SFLOAT })];
        scene.capture.draw = Some(Draw { color, ..Draw::new(vertices, width, height) });
        scene.program("VS", vertex).program("PS", pixel).set("CB_SHADER_MASK", 0xf);
        scene.set("SPI_VS_OUT_ID_0", 0x0302_0100).set("SPI_PS_IN_CONTROL_0", 1);
        scene
    }

    /// A draw over the whole target. R0 runs from -1 to 1 in x and y, and R1 is the pixel's position.
    pub fn pixels(text: &str, size: [u32; 2]) -> Self {
        let mut scene = Self::draw(COVER, text, 3, size);
        scene.set("SPI_PS_IN_CONTROL_0", 2 | 1 << 8 | 1 << 10);
        scene
    }

    pub fn set(&mut self, name: &str, value: u32) -> &mut Self {
        self.section.registers.insert(name.into(), Hex(value));
        self
    }

    pub fn map(&mut self, bytes: Vec<u8>) -> u32 {
        let address = 0x1_0000 + self.mapped;
        self.mapped += (bytes.len() as u64 + 1).next_multiple_of(0x1000);
        self.capture.memory.map(address, &format!("{address:x}.bin"), bytes);
        address as u32
    }

    /// Maps memory that the test looks at afterwards.
    pub fn result(&mut self, bytes: Vec<u8>) -> u64 {
        let (address, file) = (self.map(bytes.clone()).into(), format!("expect{}.bin", self.capture.expect.len()));
        self.capture.expect.push(Expect {
            address,
            file,
            bytes,
            element: Element::F32,
            abs: 1e-4,
            ..Default::default()
        });
        address
    }

    pub fn scatter_to(&mut self, words: usize) -> &mut Self {
        let address = self.result(vec![0; 4 * words]);
        self.set("SX_MEMORY_EXPORT_BASE", address as u32 >> 8).set("SX_MEMORY_EXPORT_SIZE", words as u32)
    }

    /// `unit` is the ending of its registers' names.
    pub fn program(&mut self, unit: &str, text: &str) -> &mut Self {
        self.code(unit, assemble(text))
    }

    pub fn code(&mut self, unit: &str, code: Vec<u8>) -> &mut Self {
        let (slots, address) = (code.len() as u32 / 8, self.map(code));
        self.set(&format!("SQ_PGM_START_{unit}"), address >> 8).set(&format!("SQ_PGM_SIZE_{unit}"), slots);
        self.set(&format!("SQ_PGM_RESOURCES_{unit}"), 1 << 21 | 32)
    }

    /// A buffer whose own format is four floats.
    pub fn buffer(&mut self, resource: u32, stride: u32, bytes: Vec<u8>) -> &mut Self {
        let words = [self.map(bytes.clone()), bytes.len() as u32 - 1, 35 << 20 | stride << 8, 0, 0, 0, 3 << 30];
        self.section.resources.insert(resource, words.map(Hex));
        self
    }

    /// Expects the target to hold what `color` gives for each pixel's x and y.
    pub fn expect_pixels(&mut self, color: impl Fn(u32, u32) -> [f32; 4]) -> &mut Self {
        let &Draw { width, height, .. } = self.capture.draw.as_ref().unwrap();
        self.capture.expect[0].bytes =
            bytes_of(&Vec::from_iter((0..width * height).map(|at| color(at % width, at / width))));
        self
    }

    pub fn finish(&self) -> Capture {
        let mut capture = self.capture.clone();
        capture.section = Section::Latte(self.section.clone());
        capture
    }

    pub fn registers(&self) -> Registers {
        self.section.register_file(&self.capture).unwrap()
    }

    pub fn pack(&self, stage: Stage) -> Result<latte::Packed, Error> {
        latte::pack(&Shader { stage, registers: &self.registers() }, &self.capture.memory, &Default::default())
    }

    pub fn translate(&self, stage: Stage) -> Result<Translation, Error> {
        vkguest::translate(&Payload::parse(self.pack(stage)?.payload())?, &Default::default(), &Default::default())
    }

    /// Gives a compute or pixel shader what `machine` gives the interpreter.
    pub fn load(&mut self, machine: &Machine) -> &mut Self {
        let (unit, bank, name) = if self.capture.draw.is_some() { ("PS", 0, "PS") } else { ("ES", 1, "VS") };
        self.set(&format!("SQ_PGM_RESOURCES_{unit}"), u32::from(!machine.keeps_nan) << 21 | machine.gprs);
        self.set("SQ_CONFIG", u32::from(!machine.prefers_transcendental) << 3)
            .set(&format!("SQ_{unit}TMP_RING_ITEMSIZE"), 64);
        self.set(&format!("SQ_BOOL_CONST_{bank}"), machine.booleans);
        for (number, constant) in (32 * bank..).zip(machine.loops).filter(|it| it.1 != 0) {
            self.set(&format!("SQ_LOOP_CONST_{number}"), constant);
        }
        self.section.alu_constants.extend((256 * bank..).zip(machine.constants.iter().map(|words| words.map(Hex))));
        if !machine.block.is_empty() {
            let address = self.map(bytes_of(&machine.block));
            self.set(&format!("SQ_ALU_CONST_CACHE_{name}_0"), address >> 8);
            self.set(&format!("SQ_ALU_CONST_BUFFER_SIZE_{name}_0"), machine.block.len() as u32 / 16);
        }
        self.buffer(VERTEX_RESOURCES * bank + 0x80, 16, bytes_of(&machine.input))
    }
}

/// A program that the device and the interpreter both run, with one thread for each input.
pub struct Trial {
    pub scene: Scene,
    pub text: String,
    pub expected: Vec<u32>,
}

impl Trial {
    /// Each thread writes `registers` registers.
    pub fn new(text: &str, mut machine: Machine, registers: usize) -> Self {
        let threads = machine.input.len();
        let mut scene = Scene::compute(text, threads as u32, 4 * registers * threads);
        scene.load(&machine);
        machine.output = vec![0; 4 * registers * threads];
        machine.run(&parse(text), threads as u32);
        Self { scene, text: text.into(), expected: machine.output }
    }
}

/// Runs scenes, and gives the words of the last result of each.
pub fn results<'a>(runner: &Runner, scenes: impl IntoIterator<Item = &'a Scene>) -> Vec<Vec<u32>> {
    let captures: Vec<_> = scenes.into_iter().enumerate().map(|(at, scene)| (at.to_string(), scene.finish())).collect();
    let outcome = runner.run_all(captures.iter().map(|(name, capture)| (name, capture)));
    captures.iter().map(|(name, capture)| outcome.result_of(name, capture.expect.len() - 1)).collect()
}

/// Asserts that each trial gives exactly the interpreter's words.
pub fn agree(runner: &Runner, trials: &[Trial]) {
    for (trial, found) in trials.iter().zip(results(runner, trials.iter().map(|trial| &trial.scene))) {
        let wrong = found.iter().zip(&trial.expected).enumerate().find(|(_, (found, expected))| found != expected);
        assert_eq!(wrong, None, "the word, what it is and what it should be, in{}", trial.text);
        assert!(found.iter().any(|&word| word != 0), "{}", trial.text);
    }
}

pub fn pass(runner: &Runner, scenes: &[(&str, Scene)]) {
    let captures: Vec<_> = scenes.iter().map(|(name, scene)| (name, scene.finish())).collect();
    runner.pass_all(captures.iter().map(|(name, capture)| (name, capture)));
}
