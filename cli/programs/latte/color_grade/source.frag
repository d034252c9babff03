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
layout(binding = 3) uniform sampler2D blooms;
layout(binding = 4) uniform sampler2D dirt;
layout(binding = 5) uniform sampler2D table;

vec3 scene(vec2 place) { return textureLod(colors, place, 0.0).rgb; }

// The table's slices lie side by side.
vec3 look_up(vec3 color) {
    float slice = color.b * 15.0;
    vec2 place = vec2((color.r * 15.0 + 0.5) / 256.0 + floor(slice) / 16.0, (color.g * 15.0 + 0.5) / 16.0);
    vec3 low = textureLod(table, place, 0.0).rgb, high = textureLod(table, place + vec2(1.0 / 16.0, 0), 0.0).rgb;
    return mix(low, high, fract(slice));
}

void main() {
    vec2 away = uv - 0.5, texel = 1.0 / vec2(textureSize(colors, 0));
    float squared = dot(away, away);
    vec2 place = 0.5 + away * (1.0 - squared * 0.2 * tuning[0].x), fringe = away * squared * 0.03 * tuning[0].y;
    vec3 color = vec3(scene(place + fringe).r, scene(place).g, scene(place - fringe).b);
    vec3 blurred = scene(place + vec2(texel.x, 0)) + scene(place - vec2(texel.x, 0));
    blurred += scene(place + vec2(0, texel.y)) + scene(place - vec2(0, texel.y));
    color += clamp(color - 0.25 * blurred, -0.05, 0.05) * tuning[0].z;
    color += textureLod(blooms, place, 0.0).rgb * (0.1 + 0.2 * textureLod(dirt, uv, 0.0).rgb) * tuning[1].rgb;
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
