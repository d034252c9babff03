#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D colors;
layout(binding = 3) uniform texture2D blooms;
layout(binding = 4) uniform texture2D dirt;
layout(binding = 5) uniform texture2D table;
SAMPLERS(6)

vec3 scene(vec2 place) { return textureLod(CLAMP(colors), place, 0.0).rgb; }

// The table's slices lie side by side.
vec3 look_up(vec3 color) {
    float slice = color.b * 15.0;
    vec2 place = vec2((color.r * 15.0 + 0.5) / 256.0 + floor(slice) / 16.0, (color.g * 15.0 + 0.5) / 16.0);
    vec3 low = textureLod(CLAMP(table), place, 0.0).rgb, high = textureLod(CLAMP(table), place + vec2(1.0 / 16.0, 0), 0.0).rgb;
    return mix(low, high, fract(slice));
}

void main() {
    vec2 away = uv - 0.5, texel = 1.0 / vec2(textureSize(CLAMP(colors), 0));
    float squared = dot(away, away);
    vec2 place = 0.5 + away * (1.0 - squared * 0.2 * tuning[0].x), fringe = away * squared * 0.03 * tuning[0].y;
    vec3 color = vec3(scene(place + fringe).r, scene(place).g, scene(place - fringe).b);
    vec3 blurred = scene(place + vec2(texel.x, 0)) + scene(place - vec2(texel.x, 0));
    blurred += scene(place + vec2(0, texel.y)) + scene(place - vec2(0, texel.y));
    color += clamp(color - 0.25 * blurred, -0.05, 0.05) * tuning[0].z;
    color += textureLod(CLAMP(blooms), place, 0.0).rgb * (0.1 + 0.2 * textureLod(CLAMP(dirt), uv, 0.0).rgb) * tuning[1].rgb;
    color = max(mat3(view) * color * exp2(tuning[1].w - 0.5) * pow(1.0 - squared, 1.0 + tuning[0].w), 0.01);

    color = exp2((log2(color) + 2.47) * (0.9 + 0.3 * tuning[2].w) - 2.47);
    float light = luminance(color), dark = 1.0 - smoothstep(0.0, 0.3, light), bright = smoothstep(0.5, 1.0, light);
    color *= (0.75 + 0.5 * tuning[2].rgb) * dark + (0.75 + 0.5 * tuning[3].rgb) * (1.0 - dark - bright) + (0.75 + 0.5 * tuning[4].rgb) * bright;
    color = pow(color * (0.8 + 0.4 * tuning[5].rgb) + 0.02 * tuning[6].rgb, 0.8 + 0.4 * tuning[7].rgb);
    color = tone_map(max(mix(vec3(luminance(color)), color, 0.7 + 0.6 * tuning[3].w), 0.0));
    color = mix(color * 12.92, 1.055 * pow(color + 1e-6, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, color));
    color = mix(color, look_up(saturate(color)), 0.25 * tuning[4].w);
    target = vec4(color + (noise(uvec2(gl_FragCoord.xy)) - 0.5) * 0.05 * (1.0 - luminance(color)), luminance(color));
}
