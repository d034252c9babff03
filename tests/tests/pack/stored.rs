//! Payloads that an earlier release stored still run, with the bindings that it gave, and give their captures' bytes.

use serde_json::{Value, from_value, json};
use vkguest::bind::FeedbackBuffer;
use vkguest::gcn::{Bindings, BufferDescriptor, Descriptor, ImageDescriptor, Packed, SamplerDescriptor};
use vkguest_cli::replay::Replay;
use vkguest_tests::gpu::Job;
use vkguest_tests::{Cs, Ps, Runner, fixture, fixtures_in, load_fixture};

/// The version of the body that this release writes, and the captures of which it has records. Between them they hold
/// each kind of binding, site and exit, both kinds of ring, stream-out, and tessellation.
const VERSION: u16 = 2;
const RECORDED: &[&str] = &[
    "compute/lane_spill",
    "compute/pointer_chase",
    "compute/scratch_call",
    "games/large-lds",
    "geometry/ps4-gs-onchip",
    "geometry/so-gs-streams-llvm",
    "graphics/gather-shadow-aco",
    "graphics/user-clip-planes",
    "images/half-border",
    "images/image-number-formats",
    "supplied/rectangles",
    "tessellation/all-tri-fins-aco",
    "tessellation/indexed-store-llvm",
    "tessellation/ps4-tess-tri",
    "tracking/chosen-image-through-gds",
    "tracking/jump-table",
    "tracking/table-with-cube",
    "tracking/table-with-holes",
];

/// Writes the record of a capture, unless there is one. A released version's records are never made again.
fn record(path: &str) {
    const ALIGNMENT: u32 = 256;
    let name = format!("version-{VERSION}-{}", path.rsplit('/').next().unwrap());
    let (file, capture) = (fixture(&format!("gcn/{name}.bindings.json")), load_fixture(&format!("captures/{path}")));
    if file.exists() {
        return;
    }
    assert!(std::env::var_os("VKGUEST_TEST_BLESS").is_some(), "{name} has no record: set VKGUEST_TEST_BLESS");
    let mut stages = Vec::new();
    if capture.draw.is_some() {
        let packed = capture.pack_stages().unwrap();
        for (index, shader) in packed.shaders().iter().enumerate() {
            let bindings = capture.with_stages(|stages| Ok(packed.bind(index, stages, &capture.memory, ALIGNMENT)?));
            stages.push(record_stage(&name, shader, &bindings.unwrap()));
        }
    }
    for stage in [Cs, Ps].into_iter().filter(|stage| capture.gcn().stages.contains_key(stage)) {
        let packed = capture.pack(stage).unwrap();
        let bindings = capture.with_shader(stage, |shader| Ok(packed.bind(shader, &capture.memory, ALIGNMENT)?));
        stages.push(record_stage(&name, &packed, &bindings.unwrap()));
    }
    std::fs::write(file, format!("{}\n", json!({"capture": path, "stages": stages}))).unwrap();
}

fn record_stage(name: &str, packed: &Packed, bindings: &Bindings) -> Value {
    let payload = format!("{name}-{}.payload", packed.stage());
    std::fs::write(fixture("gcn").join(&payload), bytemuck::cast_slice(packed.payload())).unwrap();
    let descriptors = bindings.descriptors.iter().map(|descriptor| match *descriptor {
        Descriptor::Buffer { address, size, descriptor } => json!({"buffer": [address, size, descriptor.0]}),
        Descriptor::Image { descriptor, level } => json!({"image": [descriptor.0, level]}),
        Descriptor::Sampler(sampler) => json!({"sampler": sampler.0}),
        Descriptor::Zeros { size } => json!({"zeros": size}),
        _ => json!("host"),
    });
    let feedback = bindings.feedback.iter().map(|it| (it.binding, it.address, it.size, it.offset));
    json!({
        "payload": payload,
        "draw_data": bindings.draw_data,
        "slot_maps": bindings.slot_maps,
        "descriptors": Vec::from_iter(descriptors),
        "feedback": Vec::from_iter(feedback),
    })
}

fn descriptor(stored: &Value) -> Descriptor {
    match stored.as_object().and_then(|object| object.iter().next()).map(|(kind, value)| (kind.as_str(), value.clone()))
    {
        Some(("buffer", value)) => {
            let (address, size, words) = from_value(value).unwrap();
            Descriptor::Buffer { address, size, descriptor: BufferDescriptor(words) }
        }
        Some(("image", value)) => {
            let (words, level) = from_value(value).unwrap();
            Descriptor::Image { descriptor: ImageDescriptor(words), level }
        }
        Some(("zeros", value)) => Descriptor::Zeros { size: from_value(value).unwrap() },
        Some((_, value)) => Descriptor::Sampler(SamplerDescriptor(from_value(value).unwrap())),
        None => Descriptor::Host,
    }
}

fn stage(stored: &Value) -> (Vec<u32>, Bindings) {
    let payload = std::fs::read(fixture("gcn").join(stored["payload"].as_str().unwrap())).unwrap();
    let mut bindings = Bindings::default();
    bindings.draw_data = from_value(stored["draw_data"].clone()).unwrap();
    bindings.descriptors = stored["descriptors"].as_array().unwrap().iter().map(descriptor).collect();
    bindings.slot_maps = from_value::<Option<_>>(stored["slot_maps"].clone()).unwrap().unwrap_or_default();
    let feedback = from_value::<Option<Vec<_>>>(stored["feedback"].clone()).unwrap().into_iter().flatten();
    bindings.feedback =
        feedback.map(|(binding, address, size, offset)| FeedbackBuffer { binding, address, size, offset }).collect();
    (payload.chunks(4).map(bytemuck::pod_read_unaligned).collect(), bindings)
}

/// Those of version 1 hold scratch, a subroutine, the memory map, aligned buffers, spilled lanes, GDS, a table, and
/// images that are compared, unbound and gathered from.
#[test]
fn stored_payloads_give_their_captures_bytes() {
    RECORDED.iter().copied().for_each(record);
    Runner::default().with_gpu(|gpu| {
        let mut records = fixtures_in("gcn");
        records.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        assert!(records.len() >= 8, "{records:?}");
        for path in records {
            let record: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            let capture = load_fixture(&format!("captures/{}", record["capture"].as_str().unwrap()));
            let stages: Vec<_> = record["stages"].as_array().unwrap().iter().map(stage).collect();
            let mut job = Job::new(gpu).unwrap();
            let replay = Replay::of_stored(&mut job, &capture, &stages).unwrap();
            let pipeline = job.pipeline(&replay.program).unwrap();
            job.run(&pipeline).unwrap();
            let memory = replay.results(&mut job).unwrap();
            for expect in &capture.expect {
                let result = memory.read(expect.address, expect.bytes.len() as u64).unwrap();
                assert_eq!(expect.mismatch(&result), None, "{}", path.display());
            }
        }
    });
}
