// A matrix product in tiles of 16 by 16 that are staged in LDS.
//: {"kind": "LDS", "groups": 16384, "buffers": [{"words": 65536, "fixed": true, "fill": "f32"},
//:  {"words": 65536, "fixed": true, "fill": "f32"}, {"words": 256, "check": "f32", "rel": 1e-4}]}
#version 460
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
shared float left[16][16], right[16][16];
void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y, tile = gl_WorkGroupID.x, size = a.length() / 256;
    uint row = (tile >> 4 & 15) * 16 + y, column = (tile & 15) * 16 + x;
    float sum = 0.0;
    for (uint base = 0; base < size; base += 16) {
        left[y][x] = a[row * size + base + x];
        right[y][x] = b[(base + y) * size + column];
        barrier();
        for (uint k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        barrier();
    }
    c[tile * 256 + gl_LocalInvocationIndex] = sum;
}
