// Each tile finds its range of depths, culls 256 lights against it, and shades with those that are left.
//: {"kind": "compute", "groups": 65536,
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 3072, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "images": [{"side": 2048}, {"side": 2048}, {"side": 2048},
//:   {"tiles": 256}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 2) uniform Lights { Light lights[256]; };
layout(binding = 3) uniform texture2D depths;
layout(binding = 4) uniform texture2D albedos;
layout(binding = 5) uniform texture2D normals;
layout(binding = 6, rgba8) writeonly uniform image2D target;
SAMPLERS(7)

shared uint nearest, farthest, visible[8];

void main() {
    uint lane = gl_LocalInvocationIndex;
    uvec2 corner = 8u * uvec2(gl_WorkGroupID.x & 255u, gl_WorkGroupID.x >> 8), pixel = corner + gl_LocalInvocationID.xy;
    vec2 uv = (vec2(pixel) + 0.5) / 2048.0;
    float depth = textureLod(CLAMP(depths), uv, 0.0).r;
    if (lane == 0) nearest = 0x7f7fffff, farthest = 0;
    if (lane < 8) visible[lane] = 0;
    barrier();
    atomicMin(nearest, floatBitsToUint(depth));
    atomicMax(farthest, floatBitsToUint(depth));
    barrier();

    vec3 first = point_at(vec2(corner) / 2048.0, uintBitsToFloat(nearest));
    vec3 last = point_at(vec2(corner + 8u) / 2048.0, uintBitsToFloat(farthest));
    for (uint i = lane; i < 256; i += 64) {
        vec3 centre = lights[i].position.xyz * vec3(2, 2, 1) - vec3(1, 1, 0);
        float reach = 0.3 + 0.3 * lights[i].position.w;
        vec3 outside = centre - clamp(centre, min(first, last), max(first, last));
        if (dot(outside, outside) < reach * reach) atomicOr(visible[i >> 5], 1u << (i & 31u));
    }
    barrier();

    vec4 albedo = textureLod(CLAMP(albedos), uv, 0.0), stored = textureLod(CLAMP(normals), uv, 0.0);
    Surface surface = Surface(albedo.rgb, unpack_normal(stored.xy), stored.z, stored.w);
    vec3 point = point_at(uv, depth), outward = to_eye(point), color = ambient.rgb * albedo.rgb * 0.2;
    for (uint word = 0; word < 8; word++) {
        for (uint left = visible[word]; left != 0; left &= left - 1) {
            Light light = lights[32 * word + findLSB(left)];
            vec3 offset = light.position.xyz * vec3(2, 2, 1) - vec3(1, 1, 0) - point;
            float fade = saturate(1.0 - length(offset) / (0.3 + 0.3 * light.position.w));
            color += reflected(surface, outward, normalize(offset + vec3(0, 0, 0.7))) * light.color.rgb * fade * fade * 1.5;
        }
    }
    imageStore(target, ivec2(pixel), vec4(to_display(color), 1.0));
}
