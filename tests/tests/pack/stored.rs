//! Payloads that an earlier release stored still run, with the bindings that it gave, and give their captures' bytes.

use serde_json::{Value, from_value};
use vkguest::gcn::{Bindings, BufferDescriptor, Descriptor, ImageDescriptor, SamplerDescriptor};
use vkguest_cli::replay::Replay;
use vkguest_tests::gpu::Job;
use vkguest_tests::{Runner, fixture, fixtures_in, load_fixture};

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
        Some((_, value)) => Descriptor::Sampler(SamplerDescriptor(from_value(value).unwrap())),
        None => Descriptor::Host,
    }
}

fn stage(stored: &Value) -> (Vec<u32>, Bindings) {
    let payload = std::fs::read(fixture("gcn").join(stored["payload"].as_str().unwrap())).unwrap();
    let mut bindings = Bindings::default();
    bindings.draw_data = from_value(stored["draw_data"].clone()).unwrap();
    bindings.descriptors = stored["descriptors"].as_array().unwrap().iter().map(descriptor).collect();
    (payload.chunks(4).map(bytemuck::pod_read_unaligned).collect(), bindings)
}

/// Between them they hold scratch, a subroutine, the memory map, aligned buffers, spilled lanes, GDS, a table, and
/// images that are compared, unbound and gathered from.
#[test]
fn stored_payloads_give_their_captures_bytes() {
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
