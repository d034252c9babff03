#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D colors;
layout(binding = 3) uniform texture2D depths;
SAMPLERS(4)

float confusion(float depth) { return saturate(abs(depth - 0.3 - 0.4 * tuning[0].x) * (2.0 + tuning[0].y)); }

void main() {
    float depth = textureLod(CLAMP(depths), uv, 0.0).r, size = confusion(depth), total = 1.0;
    vec3 sum = textureLod(CLAMP(colors), uv, 0.0).rgb;
    vec2 direction = vec2(1, 0);
    int taps = 16 + int(tuning[0].z * 16.0);
    for (int i = 1; i <= taps; i++) {
        direction = vec2(-0.7374 * direction.x - 0.6755 * direction.y, 0.6755 * direction.x - 0.7374 * direction.y);
        float radius = sqrt(float(i) / float(taps));
        vec2 place = uv + direction * radius * (6.0 / 2048.0);
        float there = textureLod(CLAMP(depths), place, 0.0).r;
        float reach = min(confusion(there), mix(1.0, size * 2.0, saturate((there - depth) * 8.0)));
        vec3 color = textureLod(CLAMP(colors), place, 0.0).rgb;
        float weight = smoothstep(radius - 0.2, radius + 0.2, reach) * (1.0 + 2.0 * luminance(color));
        sum += color * weight;
        total += weight;
    }
    target = vec4(sum / total, size);
}
