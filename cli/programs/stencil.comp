// A weighted 3 by 3 filter over rows of 256 floats, clamped at the ends.
//: {"kind": "memory", "groups": 65535, "buffers": [{"words": 256, "fill": "f32"},
//:  {"words": 256, "check": "f32", "rel": 1e-5}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Results { float results[]; };
void main() {
    int id = int(gl_GlobalInvocationID.x), last = source.length() - 1;
    float sum = 0.0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            sum += source[clamp(id + 256 * y + x, 0, last)] * float((2 - abs(x)) * (2 - abs(y)));
    results[id] = sum / 16.0;
}
