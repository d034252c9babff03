#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D depths;
layout(binding = 3) uniform texture2D normals;
layout(binding = 4) uniform texture2D colors;
SAMPLERS(5)

float behind(vec3 probe) { return textureLod(CLAMP(depths), probe.xy, 0.0).r - probe.z; }

void main() {
    vec4 stored = textureLod(CLAMP(normals), uv, 0.0), color = textureLod(CLAMP(colors), uv, 0.0);
    if (stored.z > 0.75) {
        target = color;
        return;
    }
    float depth = textureLod(CLAMP(depths), uv, 0.0).r;
    vec3 point = point_at(uv, depth), outward = to_eye(point), up = unpack_normal(stored.xy), ray = reflect(-outward, up);
    vec3 stride = (project(projection, point + ray) - project(projection, point)) * vec3(0.03, 0.03, -0.02);
    vec3 probe = vec3(uv, depth + 0.2 + 0.1 * tuning[0].x);
    int steps = 0;
    for (; steps < 32 && behind(probe) < 0.0; steps++) probe += stride;

    vec3 mirrored = haze.rgb;
    if (steps < 32) {
        for (int i = 0; i < 6; i++) {
            stride *= 0.5;
            probe += behind(probe) < 0.0 ? stride : -stride;
        }
        vec2 border = saturate(min(probe.xy, 1.0 - probe.xy) * 8.0);
        mirrored = mix(mirrored, textureLod(CLAMP(colors), probe.xy, 0.0).rgb, border.x * border.y * (1.0 - steps / 32.0));
    }
    float fresnel = mix(0.2 + 0.4 * stored.w, 1.0, pow(1.001 - saturate(dot(up, outward)), 5.0));
    target = vec4(mix(color.rgb, mirrored, fresnel * (1.0 - stored.z / 0.75)), color.a);
}
