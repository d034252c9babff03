#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D colors;
layout(binding = 3) uniform texture2D motions;
layout(binding = 4) uniform texture2D tiles;
SAMPLERS(5)

void main() {
    vec4 color = texture(CLAMP(colors), uv);
    vec2 fastest = (texelFetch(CLAMP(tiles), ivec2(gl_FragCoord.xy) >> 5, 0).xy - 0.5) * (16.0 + 16.0 * tuning[0].x);
    float speed = length(fastest);
    if (speed > 3.0) {
        vec3 own = textureLod(CLAMP(motions), uv, 0.0).xyz;
        float own_speed = 1.0 + length(own.xy - 0.5) * 24.0, total = 1.0 / own_speed, jitter = noise(uvec2(gl_FragCoord.xy));
        vec3 sum = color.rgb * total;
        int taps = 6 + int(speed * 0.5);
        for (int i = 0; i < taps; i++) {
            float along = (float(i) + jitter) / float(taps) * 2.0 - 1.0, apart = abs(along) * speed;
            vec2 place = uv + fastest * along / 2048.0;
            vec3 other = textureLod(CLAMP(motions), place, 0.0).xyz;
            float other_speed = 1.0 + length(other.xy - 0.5) * 24.0, nearer = saturate(0.5 + (own.z - other.z) * 4.0);
            float weight = mix(saturate(1.0 - apart / own_speed), saturate(1.0 - apart / other_speed), nearer);
            sum += textureLod(CLAMP(colors), place, 0.0).rgb * weight;
            total += weight;
        }
        color.rgb = mix(color.rgb, sum / total, saturate(speed - 3.0));
    }
    target = color;
}
