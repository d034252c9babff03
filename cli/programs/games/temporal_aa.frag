#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D colors;
layout(binding = 3) uniform texture2D history;
layout(binding = 4) uniform texture2D depths;
layout(binding = 5) uniform texture2D motions;
SAMPLERS(6)

vec3 to_ycocg(vec3 c) { return vec3(dot(c, vec3(0.25, 0.5, 0.25)), 0.5 * (c.r - c.b), dot(c, vec3(-0.25, 0.5, -0.25))); }
vec3 to_rgb(vec3 c) { return vec3(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z); }

// Catmull-Rom, from five bilinear samples.
vec3 past(vec2 place, vec2 size) {
    vec2 centre = floor(place * size - 0.5) + 0.5, f = place * size - centre;
    vec2 before = f * (f * (1.0 - 0.5 * f) - 0.5), after = f * f * (0.5 * f - 0.5), middle = 1.0 - before - after;
    vec2 low = (centre - 1.0) / size, high = (centre + 2.0) / size;
    vec2 mid = (centre + f * (0.5 + f * (2.0 - 1.5 * f)) / middle) / size;
    vec4 sum = vec4(textureLod(CLAMP(history), mid, 0.0).rgb, 1) * middle.x * middle.y;
    sum += vec4(textureLod(CLAMP(history), vec2(mid.x, low.y), 0.0).rgb, 1) * middle.x * before.y;
    sum += vec4(textureLod(CLAMP(history), vec2(mid.x, high.y), 0.0).rgb, 1) * middle.x * after.y;
    sum += vec4(textureLod(CLAMP(history), vec2(low.x, mid.y), 0.0).rgb, 1) * before.x * middle.y;
    sum += vec4(textureLod(CLAMP(history), vec2(high.x, mid.y), 0.0).rgb, 1) * after.x * middle.y;
    return sum.rgb / sum.a;
}

void main() {
    ivec2 size = textureSize(CLAMP(colors), 0), pixel = ivec2(gl_FragCoord.xy), nearest = pixel;
    vec3 sum = vec3(0), squares = vec3(0);
    vec4 filtered = vec4(0);
    float least = 2.0;
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            ivec2 neighbour = clamp(pixel + ivec2(x, y), ivec2(0), size - 1);
            vec3 color = to_ycocg(texelFetch(CLAMP(colors), neighbour, 0).rgb);
            vec2 offset = vec2(x, y) + 0.5 - timing.zw;
            sum += color;
            squares += color * color;
            filtered += vec4(color, 1) * exp(-2.29 * dot(offset, offset)) / (1.0 + color.x);
            float depth = texelFetch(CLAMP(depths), neighbour, 0).r;
            if (depth < least) least = depth, nearest = neighbour;
        }
    }
    vec2 motion = (texelFetch(CLAMP(motions), nearest, 0).xy - 0.5) * 0.02;
    vec2 place = mix(uv, project(previous, point_at(uv, least)).xy, 0.1) + motion;
    vec3 mean = sum / 9.0, reach = (1.0 + tuning[0].x) * sqrt(abs(squares / 9.0 - mean * mean) + 1e-3);
    vec3 away = to_ycocg(past(place, vec2(size))) - mean, excess = abs(away) / reach;
    vec3 clipped = mean + away / max(max(excess.x, excess.y), max(excess.z, 1.0));
    float trust = (0.8 + 0.15 * tuning[0].y) * saturate(1.0 - 20.0 * length(motion));
    target = vec4(to_rgb(mix(filtered.xyz / filtered.w, clipped, trust)), trust);
}
