// Marches rays through a field of spheres and boxes, until each hits or leaves.
//: {"kind": "divergent", "groups": 16384, "buffers": [{"words": 512, "fill": "f32"},
//:  {"words": 256, "check": "f32", "abs": 0.02, "outliers": 0.01}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Rays { vec2 rays[]; };
layout(binding = 1) writeonly buffer Results { float results[]; };
float nearest(vec3 p) {
    vec3 cell = fract(p / 3.0) * 3.0 - 1.5, box = abs(cell) - vec3(0.3, 1.0, 0.3);
    return min(length(cell) - 0.7, length(max(box, 0.0)) + min(max(box.x, max(box.y, box.z)), 0.0));
}
void main() {
    uint id = gl_GlobalInvocationID.x;
    vec3 direction = normalize(vec3(rays[id] - 0.5, 0.8));
    float far = 0.0;
    for (uint step = 0; step < 96; step++) {
        float gap = nearest(vec3(0.2, 0.1, 0.0) + direction * far);
        if (gap < 0.002) break;
        far += gap;
        if (far > 30.0) {
            far = -1.0;
            break;
        }
    }
    results[id] = far;
}
