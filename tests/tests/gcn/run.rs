//! Runs cases on the interpreter and through the layer, and compares the two.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gcn_interpreter::Dispatch;
use vkguest_cli::guests::gcn::BoundShader;
use vkguest_tests::capture::{Expect, Hex};
use vkguest_tests::{Capture, Cs, Driver, Element, Runner, assemble};

use crate::case::{Case, Check, words};
use crate::compare::mismatch;

/// How the device and the layer are set up.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub driver: Driver,
    pub optimise: bool,
    pub exact_waves: bool,
    pub aligned_buffers: bool,
    /// The names of features that the layer must do without.
    pub without: &'static str,
}

impl Setting {
    pub const DEFAULT: Self =
        Self { driver: Driver::Lavapipe(8), optimise: true, exact_waves: false, aligned_buffers: false, without: "" };

    pub const fn on(driver: Driver) -> Self {
        Self { driver, ..Self::DEFAULT }
    }

    pub fn runner(self) -> Runner {
        Runner::on(self.driver)
            .aligned_buffers(self.aligned_buffers)
            .setting("VKGUEST_OPTIMISE", u8::from(self.optimise).to_string())
            .setting("VKGUEST_EXACT_WAVES", u8::from(self.exact_waves).to_string())
            .setting("VKGUEST_DISABLE_FEATURES", self.without)
    }
}

/// The case as a capture that expects nothing.
pub fn capture(case: &Case) -> (Capture, Dispatch, gcn_interpreter::Memory) {
    let (dispatch, memory) = case.launch(assemble(&case.source()));
    let [x, y, z] = dispatch.threads;
    let registers = [
        ("PGM_RSRC1", dispatch.rsrc1),
        ("PGM_RSRC2", dispatch.rsrc2),
        ("TMPRING_SIZE", dispatch.tmpring_size),
        ("NUM_THREAD_X", x),
        ("NUM_THREAD_Y", y),
        ("NUM_THREAD_Z", z),
    ];
    let shader = BoundShader {
        address: dispatch.address,
        user_data: dispatch.user_data.clone(),
        registers: registers.map(|(name, value)| (format!("COMPUTE_{name}"), Hex(value))).into(),
    };
    let about = format!("The generated case {}. The expected bytes are the test interpreter's.", case.name);
    let mut capture = Capture { about, ..Default::default() };
    capture.gcn_mut().stages = BTreeMap::from([(Cs, shader)]);
    capture.dispatch = Some(dispatch.groups);
    for (index, (address, bytes)) in memory.regions().enumerate() {
        capture.memory.map(address, &format!("memory{index}.bin"), bytes.to_vec());
    }
    (capture, dispatch, memory)
}

/// The mnemonics that the case's first workgroup runs.
pub fn opcodes(case: &Case) -> BTreeSet<&'static str> {
    let (dispatch, mut memory) = case.launch(assemble(&case.source()));
    gcn_interpreter::run(&Dispatch { groups: [1; 3], ..dispatch }, &mut memory).unwrap()
}

/// The case as a capture that expects the interpreter's results.
pub fn interpret(case: &Case) -> Capture {
    let (mut capture, dispatch, mut memory) = capture(case);
    gcn_interpreter::run(&dispatch, &mut memory).unwrap_or_else(|fault| panic!("{}: {fault}", case.name));
    for (index, row) in case.rows.iter().enumerate() {
        let bytes = memory.bytes(row.address, row.length).unwrap().to_vec();
        if let Some(difference) = row.known.as_ref().and_then(|known| mismatch(row, &bytes, &words(known))) {
            panic!("{}: the interpreter misses the known values of {difference}", case.name);
        }
        let (element, abs, rel) = match row.check {
            Check::Bits => (Element::U32, 0.0, 0.0),
            Check::Halves => (Element::F16, 0.0, 0.0),
            Check::Float { abs, rel } => (Element::F32, abs, rel),
            Check::Double { rel } => (Element::F64, 0.0, rel),
        };
        let file = format!("expect{index}.bin");
        capture.expect.push(Expect { address: row.address, file, element, abs, rel, outliers: 0, bytes });
    }
    capture
}

/// Writes a capture's folder, with the assembly text and what each expected file holds.
fn save(case: &Case, capture: &Capture, folder: &Path) {
    capture.save(folder).unwrap();
    let files = capture.expect.iter().zip(&case.rows);
    let legend: String =
        files.map(|(expect, row)| format!("// {}: {}\n", expect.file, row.label.replace('\n', ";"))).collect();
    std::fs::write(folder.join("source.s"), legend + &case.source()).unwrap();
}

/// Asserts that the device gives the interpreter's results for each case under each setting.
pub fn agree(cases: &[Case], settings: &[Setting]) {
    let captures: Vec<_> = cases.iter().map(|case| (case, interpret(case))).collect();
    if let Some(folder) = std::env::var_os("VKGUEST_TEST_CAPTURES") {
        captures.iter().for_each(|(case, capture)| save(case, capture, &Path::new(&folder).join(&case.name)));
    }
    let mut failures = String::new();
    for setting in settings {
        let outcome = setting.runner().run_all(captures.iter().map(|(case, capture)| (&case.name, capture)));
        for (case, capture) in &captures {
            for (index, (row, expect)) in case.rows.iter().zip(&capture.expect).enumerate() {
                if let Some(difference) = mismatch(row, &outcome.result_of(&case.name, index), &expect.bytes) {
                    failures += &format!("\n{} with {setting:?}:\n  {difference}", case.name);
                }
            }
        }
    }
    assert!(failures.is_empty(), "the device and the interpreter disagree{failures}");
}
