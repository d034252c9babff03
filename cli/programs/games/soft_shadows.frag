#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform Disc { vec4 disc[16]; };
layout(binding = 3) uniform texture2D depths;
layout(binding = 4) uniform texture2D normals;
layout(binding = 5) uniform texture2D atlas;
SAMPLERS(6)

void main() {
    float depth = texelFetch(CLAMP(depths), ivec2(gl_FragCoord.xy), 0).r;
    vec3 up = unpack_normal(textureLod(CLAMP(normals), uv, 0.0).xy), point = point_at(uv, depth) + up * 0.02 * tuning[0].x;
    int cascade = int(depth > 0.35) + int(depth > 0.5) + int(depth > 0.65);
    vec3 place = project(cascades[cascade], point);
    place.xy = (place.xy + vec2(cascade & 1, cascade >> 1)) * 0.5;
    float angle = 2.0 * PI * noise(uvec2(gl_FragCoord.xy)) - PI;
    mat2 spin = mat2(cos(angle), sin(angle), -sin(angle), cos(angle));

    vec2 blockers = vec2(0);
    for (int i = 0; i < 8; i++) {
        vec4 gaps = place.z - textureGather(CLAMP(atlas), place.xy + spin * (disc[i].zw - 0.5) * 0.02);
        vec4 weights = saturate(gaps * 8.0);
        blockers += vec2(dot(gaps, weights), dot(weights, vec4(1)));
    }
    float lit = 1.0, width = 0.002 + 0.04 * tuning[0].y * blockers.x / (blockers.y + 1.0);
    if (blockers.y > 0.0) {
        for (int i = 0; i < 16; i++) {
            float gap = place.z - textureLod(CLAMP(atlas), place.xy + spin * (disc[i].xy - 0.5) * width, 0.0).r;
            lit -= saturate(gap * 6.0) * saturate(blockers.y) / 16.0;
        }
    }
    target = vec4(lit * smoothstep(0.0, 0.4, dot(up, to_sun())), lit, width * 20.0, cascade / 3.0);
}
