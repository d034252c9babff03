// A threshold and a separable blur of 17 taps, through a tile in shared memory.
//: {"kind": "compute", "groups": 65536,
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "images": [{"side": 2048}, {"tiles": 256}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 2) uniform texture2D colors;
layout(binding = 3, rgba8) writeonly uniform image2D target;
SAMPLERS(4)

shared uvec2 tile[24][24], rows[24][8];

uvec2 to_halves(vec3 color) { return uvec2(packHalf2x16(color.rg), packHalf2x16(vec2(color.b, 0))); }
vec3 from_halves(uvec2 halves) { return vec3(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y).x); }
float weight(int tap) { return exp(-(tap - 8) * (tap - 8) / 32.0) / 9.69; }

void main() {
    uvec2 corner = 8u * uvec2(gl_WorkGroupID.x & 255u, gl_WorkGroupID.x >> 8), local = gl_LocalInvocationID.xy;
    float threshold = 0.3 * tuning[0].x, knee = 0.1 + 0.2 * tuning[0].y;
    for (uint i = 0; i < 9; i++) {
        uvec2 cell = local + 8u * uvec2(i % 3, i / 3);
        vec3 color = textureLod(CLAMP(colors), (vec2(corner + cell) - 7.5) / 2048.0, 0.0).rgb;
        float bright = max(max(color.r, color.g), color.b), soft = clamp(bright - threshold + knee, 0.0, 2.0 * knee);
        tile[cell.y][cell.x] = to_halves(color * max(soft * soft / (4.0 * knee), bright - threshold) / (bright + 0.01));
    }
    barrier();
    for (uint y = local.y; y < 24; y += 8) {
        vec3 sum = vec3(0);
        for (int tap = 0; tap < 17; tap++) sum += from_halves(tile[y][local.x + tap]) * weight(tap);
        rows[y][local.x] = to_halves(sum);
    }
    barrier();
    vec3 sum = vec3(0);
    for (int tap = 0; tap < 17; tap++) sum += from_halves(rows[local.y + tap][local.x]) * weight(tap);
    imageStore(target, ivec2(corner + local), vec4(sum * (0.5 + tuning[1].rgb), luminance(sum)));
}
