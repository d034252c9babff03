#version 450
// What the programs of this folder share. Every constant buffer of floats holds random values from 0 up to 1.
const float PI = 3.14159265;

#define saturate(x) clamp(x, 0.0, 1.0)

layout(binding = 0) uniform Camera { mat4 view, projection, unprojection, previous, model, cascades[4]; };
layout(binding = 1) uniform Frame { vec4 eye, sun, sun_color, ambient, haze, timing, tuning[10]; };

struct Light { vec4 position, color, axis; };
struct Surface { vec3 albedo, normal; float roughness, metal; };

float luminance(vec3 color) { return dot(color, vec3(0.2126, 0.7152, 0.0722)); }
vec3 to_sun() { return normalize(sun.xyz + vec3(0, 0, 1)); }
vec3 to_eye(vec3 point) { return normalize(eye.xyz + vec3(0, 0, 3) - point); }
vec3 unpack_normal(vec2 texel) {
    vec2 slope = texel * 1.2 - 0.6;
    return vec3(slope, sqrt(saturate(1.0 - dot(slope, slope))));
}

vec3 point_at(vec2 uv, float depth) {
    vec4 point = unprojection * vec4(uv * 2.0 - 1.0, depth, 1.0);
    return point.xyz / point.w;
}

vec3 project(mat4 matrix, vec3 point) {
    vec4 clip = matrix * vec4(point, 1.0);
    return vec3(clip.xy / clip.w * 0.5 + 0.5, clip.z / clip.w);
}

float noise(uvec2 pixel) {
    uint bits = pixel.x * 1664525u + pixel.y * 22695477u + floatBitsToUint(timing.x);
    bits = (bits ^ bits >> 15) * 2246822519u;
    return float((bits ^ bits >> 13) & 0xffffu) / 65536.0;
}

// Lambert and GGX.
vec3 reflected(Surface surface, vec3 outward, vec3 inward) {
    vec3 halfway = normalize(outward + inward);
    float nl = saturate(dot(surface.normal, inward)), nv = max(dot(surface.normal, outward), 0.05);
    float nh = saturate(dot(surface.normal, halfway)), alpha = max(surface.roughness * surface.roughness, 0.15);
    float spread = nh * nh * (alpha * alpha - 1.0) + 1.0, distribution = alpha * alpha / (PI * spread * spread);
    float visibility = 0.5 / mix(2.0 * nl * nv, nl + nv, alpha);
    vec3 head_on = mix(vec3(0.04), surface.albedo, surface.metal);
    vec3 fresnel = head_on + (1.0 - head_on) * pow(max(1.0 - dot(outward, halfway), 1e-4), 5.0);
    return (surface.albedo * (1.0 - surface.metal) / PI + fresnel * distribution * visibility) * nl;
}

vec3 lit_by(Light light, Surface surface, vec3 point, vec3 outward) {
    vec3 offset = vec3(light.position.xy * 2.0 - 1.0, light.position.z + 1.2) - point;
    float squared = dot(offset, offset), reach = 1.0 + light.position.w;
    if (squared >= reach * reach) return vec3(0);
    vec3 inward = offset * inversesqrt(squared);
    float window = 1.0 - squared / (reach * reach);
    float cone = smoothstep(0.2, 0.9, dot(inward, normalize(light.axis.xyz + vec3(-0.5, -0.5, 1.0))));
    return reflected(surface, outward, inward) * light.color.rgb * (4.0 * window * window * cone / (squared + 0.5));
}

vec3 tone_map(vec3 color) {
    return saturate(color * (2.51 * color + 0.03) / (color * (2.43 * color + 0.59) + 0.14));
}

vec3 to_display(vec3 color) { return pow(tone_map(color) + 0.01, vec3(1.0 / 2.2)); }
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform sampler2D colors;
layout(binding = 3) uniform sampler2D history;
layout(binding = 4) uniform sampler2D depths;
layout(binding = 5) uniform sampler2D motions;

vec3 to_ycocg(vec3 c) { return vec3(dot(c, vec3(0.25, 0.5, 0.25)), 0.5 * (c.r - c.b), dot(c, vec3(-0.25, 0.5, -0.25))); }
vec3 to_rgb(vec3 c) { return vec3(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z); }

// Catmull-Rom, from five bilinear samples.
vec3 past(vec2 place, vec2 size) {
    vec2 centre = floor(place * size - 0.5) + 0.5, f = place * size - centre;
    vec2 before = f * (f * (1.0 - 0.5 * f) - 0.5), after = f * f * (0.5 * f - 0.5), middle = 1.0 - before - after;
    vec2 low = (centre - 1.0) / size, high = (centre + 2.0) / size;
    vec2 mid = (centre + f * (0.5 + f * (2.0 - 1.5 * f)) / middle) / size;
    vec4 sum = vec4(textureLod(history, mid, 0.0).rgb, 1) * middle.x * middle.y;
    sum += vec4(textureLod(history, vec2(mid.x, low.y), 0.0).rgb, 1) * middle.x * before.y;
    sum += vec4(textureLod(history, vec2(mid.x, high.y), 0.0).rgb, 1) * middle.x * after.y;
    sum += vec4(textureLod(history, vec2(low.x, mid.y), 0.0).rgb, 1) * before.x * middle.y;
    sum += vec4(textureLod(history, vec2(high.x, mid.y), 0.0).rgb, 1) * after.x * middle.y;
    return sum.rgb / sum.a;
}

void main() {
    ivec2 size = textureSize(colors, 0), pixel = ivec2(gl_FragCoord.xy), nearest = pixel;
    vec3 sum = vec3(0), squares = vec3(0);
    vec4 filtered = vec4(0);
    float least = 2.0;
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            ivec2 neighbour = clamp(pixel + ivec2(x, y), ivec2(0), size - 1);
            vec3 color = to_ycocg(texelFetch(colors, neighbour, 0).rgb);
            vec2 offset = vec2(x, y) + 0.5 - timing.zw;
            sum += color;
            squares += color * color;
            filtered += vec4(color, 1) * exp(-2.29 * dot(offset, offset)) / (1.0 + color.x);
            float depth = texelFetch(depths, neighbour, 0).r;
            if (depth < least) least = depth, nearest = neighbour;
        }
    }
    vec2 motion = (texelFetch(motions, nearest, 0).xy - 0.5) * 0.02;
    vec2 place = mix(uv, project(previous, point_at(uv, least)).xy, 0.1) + motion;
    vec3 mean = sum / 9.0, reach = (1.0 + tuning[0].x) * sqrt(abs(squares / 9.0 - mean * mean) + 1e-3);
    vec3 away = to_ycocg(past(place, vec2(size))) - mean, excess = abs(away) / reach;
    vec3 clipped = mean + away / max(max(excess.x, excess.y), max(excess.z, 1.0));
    float trust = (0.8 + 0.15 * tuning[0].y) * saturate(1.0 - 20.0 * length(motion));
    target = vec4(to_rgb(mix(filtered.xyz / filtered.w, clipped, trust)), trust);
}
