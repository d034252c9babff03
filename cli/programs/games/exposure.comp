// Each group of 256 sums the weighted logarithm of 1,024 pixels' luminance, in a tree in shared memory.
//: {"kind": "compute", "groups": 16384,
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 2, "check": "f32", "abs": 0.02}],
//:  "images": [{"side": 2048}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 2) writeonly buffer Means { vec2 means[]; };
layout(binding = 3) uniform texture2D colors;
SAMPLERS(4)

shared vec2 sums[256];

void main() {
    uint lane = gl_LocalInvocationIndex;
    uvec2 corner = 16u * uvec2(gl_WorkGroupID.x & 127u, gl_WorkGroupID.x >> 7) + gl_LocalInvocationID.xy;
    vec2 sum = vec2(0);
    for (uint i = 0; i < 4; i++) {
        vec2 uv = (vec2(corner) + 0.25 + 0.5 * vec2(i & 1u, i >> 1)) / 2048.0, outward = uv * 2.0 - 1.0;
        float weight = exp2(-dot(outward, outward) * (1.0 + tuning[0].x));
        sum += vec2(log2(luminance(textureLod(CLAMP(colors), uv, 0.0).rgb) + 0.05), 1.0) * weight;
    }
    sums[lane] = sum;
    barrier();
    for (uint width = 128; width > 0; width >>= 1) {
        if (lane < width) sums[lane] += sums[lane + width];
        barrier();
    }
    if (lane == 0) means[gl_WorkGroupID.x] = vec2(sums[0].x / sums[0].y, sums[0].y / 1024.0);
}
