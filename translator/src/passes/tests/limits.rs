//! What is past a limit is refused by name, and what is within it is not.

use super::without;
use crate::ir::parse::parse;
use crate::passes::run;
use crate::{ErrorKind, Feature, Options, Target};

fn refusal(text: &str, target: &Target) -> Option<String> {
    let error = run(parse(text), target, &Options::default(), &mut |_, _| {}).err()?;
    assert_eq!(error.kind(), ErrorKind::TooLarge, "{error}");
    Some(error.to_string())
}

#[test]
fn only_the_budget_bounds_an_array_that_the_device_cannot_index() {
    let store_to_one_of = |count: u32| {
        let text = format!(
            "; wave_size = None
             ; m0 = Storage {{ binding: Binding {{ set: 0, binding: 0, count: {count} }}, coherent: false }}
             v0: I32 = Input(Builtin(GlobalInvocationId),0) _
             Store(m0,Word) true v0 0 1"
        );
        refusal(&text, &without(&[Feature::StorageBufferDynamicIndexing]))
    };
    assert_eq!(store_to_one_of(4096), None);
    assert!(store_to_one_of(u32::MAX).unwrap().contains("2097152 scalar operations"));
}

#[test]
fn a_workgroup_must_fit_the_device_in_some_shape() {
    let target = Target { max_workgroup_size: [256, 256, 64], max_workgroup_invocations: 256, ..Target::default() };
    let of_size = |size: &str| refusal(&format!("; wave_size = None\n; workgroup_size = {size}"), &target);
    assert_eq!(of_size("[1, 1, 256]"), None);
    assert!(of_size("[32, 16, 1]").unwrap().contains("256 invocations in a workgroup"));
}
