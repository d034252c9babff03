// Counts Collatz steps: a loop whose length differs in every lane.
//: {"kind": "divergent", "groups": 16384, "buffers": [{"words": 256, "fill": "u32"}, {"words": 256, "check": "u32"}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Seeds { uint seeds[]; };
layout(binding = 1) writeonly buffer Results { uint results[]; };
void main() {
    uint id = gl_GlobalInvocationID.x, steps = 0;
    for (uint n = (seeds[id] >> 16) + 1; n != 1 && steps < 400; steps++) n = (n & 1) == 0 ? n / 2 : 3 * n + 1;
    results[id] = steps;
}
