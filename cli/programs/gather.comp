// Follows four random links through a large table.
//: {"kind": "memory", "groups": 32768, "buffers": [{"words": 4194304, "fixed": true, "fill": "u32"},
//:  {"words": 256, "check": "u32"}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Table { uint table[]; };
layout(binding = 1) writeonly buffer Results { uint results[]; };
void main() {
    uint id = gl_GlobalInvocationID.x, at = id, sum = 0;
    for (uint hop = 0; hop < 4; hop++) {
        at = table[at & 0x3fffff];
        sum += at;
    }
    results[id] = sum;
}
