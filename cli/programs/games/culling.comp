// Two million boxes are tested against the frustum and a depth pyramid, and given a level of detail.
//: {"kind": "compute", "groups": 32768,
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 768, "fill": "f32"},
//:   {"words": 64, "check": "u32", "outliers": 0.02},
//:   {"words": 4, "check": "u32", "abs": 2}],
//:  "images": [{"side": 1024, "mips": true}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 64) in;
struct Instance { vec4 centre, extent, rotation; };
layout(binding = 2) readonly buffer Instances { Instance instances[]; };
layout(binding = 3) writeonly buffer Verdicts { uint verdicts[]; };
layout(binding = 4) writeonly buffer Counts { uint counts[]; };
layout(binding = 5) uniform texture2D pyramid;
SAMPLERS(6)

shared uint drawn[4];

// The level of detail plus 1, or 0 if the instance cannot be seen.
uint judge(Instance instance) {
    vec4 turn = normalize(instance.rotation - 0.49);
    vec3 centre = instance.centre.xyz * vec3(2.4, 2.4, 1) - vec3(1.2, 1.2, 0), low = vec3(9), high = vec3(-9);
    for (int i = 0; i < 8; i++) {
        vec3 corner = (vec3(i & 1, i >> 1 & 1, i >> 2) - 0.5) * (0.005 + 0.05 * instance.extent.xyz);
        corner += 2.0 * cross(turn.xyz, cross(turn.xyz, corner) + turn.w * corner);
        vec3 place = project(projection, (view * vec4(centre + corner, 1)).xyz);
        low = min(low, place);
        high = max(high, place);
    }
    if (any(lessThan(high, vec3(0))) || any(greaterThan(low, vec3(1)))) return 0;
    float size = max(high.x - low.x, high.y - low.y), level = ceil(log2(size * 1024.0));
    float farthest = max(textureLod(CLAMP(pyramid), low.xy, level).r, textureLod(CLAMP(pyramid), high.xy, level).r);
    farthest = max(farthest, textureLod(CLAMP(pyramid), vec2(low.x, high.y), level).r);
    farthest = max(farthest, textureLod(CLAMP(pyramid), vec2(high.x, low.y), level).r);
    if (low.z > farthest + 0.2 * tuning[0].x) return 0;
    return 1 + uint(clamp(log2(0.06 / size) + instance.centre.w, 0.0, 3.0));
}

void main() {
    uint lane = gl_LocalInvocationIndex, verdict = judge(instances[gl_GlobalInvocationID.x]);
    verdicts[gl_GlobalInvocationID.x] = verdict;
    if (lane < 4) drawn[lane] = 0;
    barrier();
    if (verdict != 0) atomicAdd(drawn[verdict - 1], 1);
    barrier();
    if (lane < 4) counts[4 * gl_WorkGroupID.x + lane] = drawn[lane];
}
