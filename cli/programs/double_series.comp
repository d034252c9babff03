// Chebyshev series in double precision, by Clenshaw's recurrence.
//: {"kind": "arithmetic", "groups": 16384, "buffers": [{"words": 512, "fill": "f64"},
//:  {"words": 512, "fixed": true, "fill": "f64"}, {"words": 512, "check": "f64", "abs": 1e-8}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Points { double points[]; };
layout(binding = 1) readonly buffer Terms { double terms[]; };
layout(binding = 2) writeonly buffer Results { double results[]; };
void main() {
    uint id = gl_GlobalInvocationID.x;
    double x = points[id] - 0.5, newer = 0.0, older = 0.0;
    for (int k = terms.length() - 1; k > 0; k--) {
        double next = terms[k] + 2.0 * x * newer - older;
        older = newer;
        newer = next;
    }
    results[id] = terms[0] + x * newer - older;
}
