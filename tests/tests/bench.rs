//! `vkguest bench`, at a size that says nothing about speed.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use vkguest_tests::{Capture, Driver, Runner, program};

struct Run {
    status: Option<i32>,
    text: String,
    json: Value,
}

fn bench(runner: &Runner, folder: &Path, flags: &[&str]) -> Run {
    let mut command = runner.command(program());
    command.current_dir(folder).args(["bench", "--runs", "1", "--json", "bench.json"]).args(flags);
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let json = serde_json::from_slice(&fs::read(folder.join("bench.json")).expect(&text)).unwrap();
    Run { status: output.status.code(), text, json }
}

fn number(value: &Value) -> f64 {
    value.as_f64().filter(|&number| number > 0.0).unwrap_or_else(|| panic!("{value} is not a measurement"))
}

#[test]
fn every_section_is_measured_and_every_kernel_matches_its_source() {
    let flags = ["--only=sizes,workers,overhead", "--programs=kernels", "--scale=2e-4", "--shaders=6", "--compiles=1"];
    let folder = tempfile::tempdir().unwrap();
    let Run { status, text, json } = bench(&Runner::default(), folder.path(), &flags);
    assert_eq!(status, Some(0), "{text}");

    let programs = json["programs"]["programs"].as_array().unwrap();
    assert_eq!(programs.len(), 19);
    assert!(programs.iter().all(|row| text.contains(row["name"].as_str().unwrap())), "{text}");
    for mean in json["programs"]["means"].as_array().unwrap() {
        let rows = programs.iter().filter(|row| mean["lowering"] == "all" || row["lowering"] == mean["lowering"]);
        let ratio = |row: &Value| number(&row["run_seconds"]["translated"]) / number(&row["run_seconds"]["native"]);
        let expected = rows.map(ratio).product::<f64>().powf(1.0 / number(&mean["programs"]));
        assert!((number(&mean["run"]) / expected - 1.0).abs() < 1e-9, "{mean}");
        number(&mean["compile"]);
    }

    let shaders = json["sizes"]["shaders"].as_array().unwrap();
    assert_eq!(shaders.len(), 9);
    for (row, size) in shaders.iter().zip([200, 2_000, 20_000].iter().cycle()) {
        assert_eq!(row["instructions"], *size);
        // An instruction that is not dead takes some words, and they were on the heap.
        assert!(number(&row["spirv_bytes"]) > 12.0 * f64::from(*size), "{row}");
        assert!(number(&row["peak_bytes"]) > number(&row["spirv_bytes"]), "{row}");
    }
    assert_eq!(json["workers"]["pools"][1]["workers"], 8);
    number(&json["workers"]["pools"][1]["speedup"]);
    for cost in ["ordinary_pipeline", "payload_module", "draw_check"] {
        number(&json["overhead"][cost]["ratio"]);
    }
}

#[test]
fn every_game_shader_matches_its_source_through_both_compilers() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--programs", "games", "--scale", "1e-3", "--compiles", "0"];
    let Run { status, text, json } = bench(&Runner::on(Driver::Lavapipe26), folder.path(), &flags);
    assert_eq!(status, Some(0), "{text}");
    let means = json["programs"]["means"].as_array().unwrap().iter().filter(|mean| mean["lowering"] == "all");
    let counts: Vec<_> = means.map(|mean| (mean["compiler"].as_str().unwrap(), number(&mean["programs"]))).collect();
    assert_eq!(counts, [("aco", 22.0), ("llvm", 22.0)]);
}

#[test]
fn radv_counts_the_instructions_of_both_sides() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--only", "instructions", "--programs", "stream_add,color_grade"];
    let Run { status, text, json } = bench(&Runner::on(Driver::RadvRdna2), folder.path(), &flags);
    assert!(status == Some(0) && json["programs"].is_null(), "{text}");
    let rows = json["instructions"]["programs"].as_array().unwrap();
    for side in ["native", "translated"] {
        let counts: Vec<_> = rows.iter().map(|row| number(&row["instructions"][side])).collect();
        // The guest's code has about 15 instructions for the first, and 400 for the other two.
        assert!(matches!(counts[..], [5.0..100.0, 200.0..2000.0, 200.0..2000.0]), "{text}");
    }
}

#[test]
fn a_wrong_result_fails_the_run_and_stays_out_of_the_means() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, dump) = (folder.path(), folder.path().join("dump"));
    let dumping = Runner::default().setting("VKGUEST_DUMP_DIR", &dump);
    let good =
        bench(&dumping, folder, &["--scale", "1e-4", "--compiles", "0", "--programs", "collatz", "--save", "saved"]);
    assert!(good.status == Some(0) && good.json["sizes"].is_null(), "{}", good.text);
    Runner::default().pass_folders(&[folder.join("saved/collatz")]);

    // A payload is a shader that does nothing.
    for path in dump.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().unwrap() == "payload" {
            fs::copy(&path, path.with_extension("spv")).unwrap();
        }
    }
    let replacing = Runner::default().setting("VKGUEST_REPLACE_DIR", &dump);
    let bad = bench(&replacing, folder, &["--scale", "1e-4", "--compiles", "0", "--programs", "collatz,chacha"]);
    assert_eq!(bad.status, Some(1));
    assert!(bad.text.contains("collatz failed: the result is not the native one"), "{}", bad.text);
    assert_eq!(bad.json["programs"]["means"][0]["programs"], 1);
}

/// Writes a program of the benchmark as a paired one, which takes its memory from the capture.
fn pair(folder: &Path, name: &str, pairing: impl Fn(&Capture) -> Value) {
    let saved = bench(&Runner::default(), folder, &["--scale=1e-6", "--compiles=0", "--programs", name, "--save=gcn"]);
    assert_eq!(saved.status, Some(0), "{}", saved.text);
    let program = folder.join("gcn").join(name);
    fs::write(program.join("native.json"), pairing(&Capture::load(&program, drop).unwrap()).to_string()).unwrap();
}

#[test]
fn a_capture_is_measured_against_the_native_code_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let stream_add = |order: [usize; 3]| {
        move |capture: &Capture| {
            let buffers = capture.memory.regions().iter().filter(|region| region.address >> 32 != 0);
            let buffers: Vec<_> = buffers.map(|it| (format!("{:#x}", it.address), it.bytes.len())).collect();
            let bindings = order.map(|index| json!({"address": buffers[index].0, "size": buffers[index].1}));
            let bindings = (0..).zip(bindings).map(|(binding, bytes)| json!({"binding": binding, "storage": bytes}));
            json!({
                "fills": [{"address": buffers[0].0, "size": buffers[0].1, "fill": "mat4"}],
                "inputs": {"bindings": Vec::from_iter(bindings)},
                "checks": [{"address": buffers[2].0, "size": buffers[2].1, "type": "f32", "rel": 1e-6}],
            })
        }
    };
    pair(folder.path(), "stream_add", stream_add([0, 1, 2]));
    let Run { status, text, json } = bench(&Runner::default(), folder.path(), &["--paired", "gcn", "--compiles=1"]);
    assert!(status == Some(0) && json["programs"].is_null(), "{text}");
    assert_eq!(json["paired"]["programs"][0]["name"], "stream_add");
    assert_eq!(json["paired"]["means"][0]["set"], "gcn");
    number(&json["paired"]["means"][0]["compile"]);

    pair(folder.path(), "stream_add", stream_add([1, 1, 2]));
    let wrong = bench(&Runner::default(), folder.path(), &["--paired", "gcn", "--compiles=0"]);
    assert!(wrong.status == Some(1) && wrong.text.contains("is not the native one"), "{}", wrong.text);
}
