// Rounds of the ChaCha permutation: adds, rotations and exclusive ors.
//: {"kind": "arithmetic", "groups": 16384, "buffers": [{"words": 1024, "fill": "u32"}, {"words": 1024, "check": "u32"}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Keys { uvec4 keys[]; };
layout(binding = 1) writeonly buffer Results { uvec4 results[]; };
uvec4 rotate(uvec4 v, uint by) { return v << by | v >> (32 - by); }
void main() {
    uint id = gl_GlobalInvocationID.x;
    uvec4 a = uvec4(0x61707865, 0x3320646e, 0x79622d32, 0x6b206574), b = keys[id], c = ~b, d = uvec4(id, 1, 2, 3);
    for (uint round = 0; round < 80; round++) {
        a += b; d = rotate(d ^ a, 16);
        c += d; b = rotate(b ^ c, 12);
        a += b; d = rotate(d ^ a, 8);
        c += d; b = rotate(b ^ c, 7);
        b = b.yzwx; c = c.zwxy; d = d.wxyz;
    }
    results[id] = a ^ b ^ c ^ d;
}
