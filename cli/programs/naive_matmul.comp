// A matrix product that reads every operand from memory.
//: {"kind": "memory", "groups": 8192, "buffers": [{"words": 256, "fill": "f32"},
//:  {"words": 65536, "fixed": true, "fill": "f32"}, {"words": 256, "check": "f32", "rel": 1e-4}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
void main() {
    uint row = gl_WorkGroupID.x, column = gl_LocalInvocationID.x, size = b.length() / 256;
    float sum = 0.0;
    for (uint k = 0; k < size; k++) sum += a[row * size + k] * b[k * 256 + column];
    c[row * 256 + column] = sum;
}
