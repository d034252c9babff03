//! Marks as coherent the buffers and images through which invocations may pass data to one another.
//!
//! In Vulkan a barrier or fence orders only coherent accesses. Those bypass the first cache, so the rest stay plain.

use super::traffic::{Resource, Traffic};
use crate::ir::{Align, MemoryDecl, Op, Program};

pub fn visibility(program: &mut Program, traffic: &Traffic) {
    let mut shared: Vec<Resource> = Vec::new();
    for (resource, times) in traffic.resources() {
        // The other side of a fence may be another dispatch, or the host.
        if traffic.has_fence(times.first_store, u32::MAX) || traffic.has_fence(0, times.last_load) {
            shared.push(resource);
        }
        let Some(first_write) = times.first_write() else { continue };
        for (other, later) in traffic.resources().filter(|&(other, _)| resource.may_overlap(other, &program.interface))
        {
            // Atomic operations are coherent as they are.
            let last_plain = later.last_load.max(later.last_store);
            if traffic.has_barrier(first_write, last_plain) {
                shared.push(other);
            }
            let is_polled = later.is_polled || later.last_atomic != 0 && traffic.has_fence(0, u32::MAX);
            if times.last_store != 0
                && (is_polled || traffic.has_barrier(times.first_store, last_plain.max(later.last_atomic)))
            {
                shared.push(resource);
            }
        }
    }
    shared.sort_unstable();
    shared.dedup();
    shared.into_iter().for_each(|resource| mark(program, resource));
}

fn mark(program: &mut Program, resource: Resource) {
    let memory = match resource {
        Resource::Image(image) => return program.interface.images[image].coherent = true,
        Resource::Memory(memory) => memory,
    };
    if let MemoryDecl::Storage { coherent, .. } = &mut program.interface.memories[memory] {
        return *coherent = true;
    }
    // Device memory has no declaration to mark.
    let accesses: Vec<_> = program.instructions().filter(|&it| program.op_of(it).memory() == Some(memory)).collect();
    for access in accesses {
        match program.op_of(access) {
            Op::Load(..) => program.replace_op(access, Op::Load(memory, Align::Coherent)),
            Op::Store(..) => program.replace_op(access, Op::Store(memory, Align::Coherent)),
            _ => {}
        }
    }
}
