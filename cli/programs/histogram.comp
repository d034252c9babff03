// Counts bytes with LDS atomics, and adds each group's counts to the total.
//: {"kind": "LDS", "groups": 8192, "buffers": [{"words": 4096, "fill": "u32"}, {"words": 256, "fixed": true, "check": "u32"}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Text { uint text[]; };
layout(binding = 1) buffer Totals { uint totals[]; };
shared uint counts[256];
void main() {
    uint lane = gl_LocalInvocationID.x;
    counts[lane] = 0;
    barrier();
    for (uint i = lane; i < 4096; i += 256) {
        uint word = text[gl_WorkGroupID.x * 4096 + i];
        for (uint shift = 0; shift < 32; shift += 8) atomicAdd(counts[word >> shift & 255], 1);
    }
    barrier();
    atomicAdd(totals[lane], counts[lane]);
}
