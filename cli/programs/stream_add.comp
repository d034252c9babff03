// Scales one array and adds another.
//: {"kind": "memory", "groups": 32768, "buffers": [{"words": 1024, "fill": "f32"}, {"words": 1024, "fill": "f32"},
//:  {"words": 1024, "check": "f32", "rel": 1e-6}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer A { vec4 a[]; };
layout(binding = 1) readonly buffer B { vec4 b[]; };
layout(binding = 2) writeonly buffer C { vec4 c[]; };
void main() {
    uint id = gl_GlobalInvocationID.x;
    c[id] = a[id] * 1.5 + b[id];
}
