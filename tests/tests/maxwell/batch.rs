//! Puts many cases into one program, runs it through the layer, and compares with the interpreter.
//!
//! Each thread has a record in memory: its inputs, and then room for the results of each case.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;
use serde_json::json;
use vkguest_tests::Runner;

use crate::case::{BANK_WORDS, Case, Inputs, RZ, cases};
use crate::values::Kind;

const THREADS: usize = 128;
const CASES_IN_A_PROGRAM: usize = 40;
const INPUT_WORDS: usize = 7;
const RECORDS: u64 = 0x21_0010_0000;
const CODE: u64 = 0x21_0020_0000;
const CONSTANTS: u64 = 0x21_0030_0000;
const POINTER: u64 = 0x21_0040_0000;

// The instructions around the cases, each without its registers.
/// `S2R d, SR_TID.X`
const THREAD_ID: u64 = 0xf0c8_0000_0217_0000;
/// `IMUL32I d, a, n`
const MULTIPLY: u64 = 0x1f00_0000_0007_0000;
/// `IADD d.CC, a, c[0x2][0x0]` and `IADD.X d, a, c[0x2][0x4]`
const ADD_POINTER: [u64; 2] = [0x4c10_8008_0007_0000, 0x4c10_0808_0017_0000];
/// `LDG.E d, [a+n]` and `STG.E [a+n], d`
const LOAD: u64 = 0xeed4_2000_0007_0000;
const STORE: u64 = 0xeedc_2000_0007_0000;
/// `MOV d, n`
const COPY: u64 = 0x5c98_0780_0007_0000;
/// `R2P PR, a, 0x7f` and `R2P CC, a.B1, 0xf`
const SET_STATE: [u64; 2] = [0x38f0_0000_07f7_0000, 0x38f0_0300_00f7_0000];
/// `P2R d, PR, a, 0x7f` and `P2R.B1 d, CC, a, 0xf`
const GET_STATE: [u64; 2] = [0x38e8_0000_07f7_0000, 0x38e8_0300_00f7_0000];
const EXIT: u64 = 0xe300_0000_0007_000f;
const SCHEDULE: u64 = 0x001f_8000_fc00_07e0;

fn encode(opcode: u64, d: u8, a: u8, n: usize) -> u64 {
    opcode | (n as u64) << 20 | u64::from(a) << 8 | u64::from(d)
}

struct Batch<'a> {
    name: String,
    cases: &'a [Case],
    lanes: Vec<Inputs>,
    constants: Vec<u32>,
    record_words: usize,
}

impl<'a> Batch<'a> {
    fn new(kind: Kind, index: usize, cases: &'a [Case]) -> Self {
        let rng = &mut Rng::with_seed(index as u64);
        let results: usize = cases.iter().map(|case| case.results().len() + usize::from(case.writes_state())).sum();
        Self {
            name: format!("{kind:?}-{index}"),
            cases,
            lanes: (0..THREADS).map(|_| Inputs { operands: kind.operands(rng), state: rng.u32(..) }).collect(),
            constants: (0..BANK_WORDS / 2).flat_map(|_| kind.pair(rng)).collect(),
            record_words: INPUT_WORDS + results,
        }
    }

    fn code(&self) -> Vec<u64> {
        let taken: BTreeSet<u8> = self.cases.iter().flat_map(Case::loads).map(|load| load.0).collect();
        let is_free = |index: &u8| !taken.contains(index);
        let pointer = (0..RZ - 1).step_by(2).find(|&low| is_free(&low) && is_free(&(low + 1))).unwrap();
        let mut free = (0..RZ).filter(|index| is_free(index) && index / 2 != pointer / 2);
        let [scratch, inputs @ ..] = [(); 1 + INPUT_WORDS].map(|()| free.next().unwrap());

        let mut code = vec![
            encode(THREAD_ID, scratch, 0, 0),
            encode(MULTIPLY, scratch, scratch, 4 * self.record_words),
            encode(ADD_POINTER[0], pointer, scratch, 0),
            encode(ADD_POINTER[1], pointer + 1, RZ, 0),
        ];
        code.extend(inputs.iter().enumerate().map(|(word, &input)| encode(LOAD, input, pointer, 4 * word)));
        let mut offsets = (4 * INPUT_WORDS..).step_by(4);
        for case in self.cases {
            code.extend(SET_STATE.map(|opcode| encode(opcode, 0, inputs[INPUT_WORDS - 1], 0)));
            code.extend(case.loads().into_iter().map(|(to, word)| encode(COPY, to, 0, inputs[word].into())));
            code.push(case.word);
            let mut results = case.results();
            if case.writes_state() {
                code.extend([encode(GET_STATE[0], scratch, RZ, 0), encode(GET_STATE[1], scratch, scratch, 0)]);
                results.push(scratch);
            }
            code.extend(results.into_iter().zip(&mut offsets).map(|(from, at)| encode(STORE, from, pointer, at)));
        }
        code.resize((code.len() + 1).next_multiple_of(3), EXIT);
        code.chunks(3).flat_map(|three| [SCHEDULE, three[0], three[1], three[2]]).collect()
    }

    fn write(&self, folder: &Path) {
        let mut records = vec![0; THREADS * self.record_words];
        for (record, inputs) in records.chunks_mut(self.record_words).zip(&self.lanes) {
            record[..INPUT_WORDS].copy_from_slice(&[inputs.operands.as_flattened(), &[inputs.state]].concat());
        }
        let mut constants = self.constants.clone();
        constants.resize(64, 0);
        let (code, hex) = (self.code(), |number: u64| format!("{number:#x}"));
        let regions: [(u64, &str, &[u8]); 4] = [
            (RECORDS, "expect0.bin", bytemuck::cast_slice(&records)),
            (CODE, "code.bin", bytemuck::cast_slice(&code)),
            (CONSTANTS, "constants.bin", bytemuck::cast_slice(&constants)),
            (POINTER, "pointer.bin", bytemuck::cast_slice(&[RECORDS; 32])),
        ];
        let banks = [(0, CONSTANTS), (1, CONSTANTS), (2, POINTER)];
        let capture = json!({
            "format": 1,
            "guest": "maxwell-sm53",
            "memory": regions.map(|(address, file, _)| json!({"address": hex(address), "file": file})),
            "stages": {"cs": {
                "address": hex(CODE),
                "constant_buffers": banks.map(|(slot, address)| json!({"slot": slot, "address": hex(address), "size": 256})),
                "registers": {
                    "CTA_THREAD_DIMENSION0": hex(THREADS as u64),
                    "CTA_THREAD_DIMENSION1": "0x1",
                    "CTA_THREAD_DIMENSION2": "0x1",
                    "REGISTER_COUNT": "0xff",
                },
            }},
            "dispatch": [1, 1, 1],
            // This only has the results written out. They are judged case by case.
            "expect": [{"address": hex(RECORDS), "file": "expect0.bin", "type": "u32", "outliers": records.len()}],
        });
        std::fs::create_dir(folder).unwrap();
        std::fs::write(folder.join("capture.json"), capture.to_string()).unwrap();
        regions.iter().for_each(|(_, file, bytes)| std::fs::write(folder.join(file), bytes).unwrap());
    }

    /// The first wrong thread of each case that has one.
    fn faults(&self, records: &[u32]) -> Vec<String> {
        let mut start = INPUT_WORDS;
        let fault = |case: &Case| {
            let expected = case.expected(&self.lanes, &self.constants);
            let words = start..start + expected[0].len();
            start = words.end;
            let mut threads = records.chunks(self.record_words).zip(&expected).zip(&self.lanes);
            let ((got, wanted), inputs) =
                threads.find(|((got, wanted), inputs)| !case.accepts(&got[words.clone()], wanted, inputs))?;
            let Inputs { operands, state } = inputs;
            Some(format!(
                "{}: {}\n  {operands:x?}, state {:x}: {:x?}, not {wanted:x?}",
                self.name,
                case.text,
                state & 0xf7f,
                &got[words]
            ))
        };
        self.cases.iter().filter_map(fault).collect()
    }
}

/// Asserts that the translator and the interpreter agree on each case whose sources are of this kind.
pub fn agree(runner: &Runner, kind: Kind) {
    let (cases, root) = (cases(kind), tempfile::tempdir().unwrap());
    assert!(cases.len() > CASES_IN_A_PROGRAM);
    let batches: Vec<_> =
        cases.chunks(CASES_IN_A_PROGRAM).enumerate().map(|(at, cases)| Batch::new(kind, at, cases)).collect();
    let folders: Vec<_> = batches.iter().map(|batch| root.path().join(&batch.name)).collect();
    batches.iter().zip(&folders).for_each(|(batch, folder)| batch.write(folder));
    let outcome = runner.pass_folders(&folders);
    let faults: Vec<_> = batches.iter().flat_map(|batch| batch.faults(&outcome.result_of(&batch.name, 0))).collect();
    assert!(faults.is_empty(), "{} of {} cases are wrong:\n{}", faults.len(), cases.len(), faults.join("\n"));
}
