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
layout(binding = 2) uniform sampler2D depths;
layout(binding = 3) uniform sampler2D normals;
layout(binding = 4) uniform sampler2D colors;

float behind(vec3 probe) { return textureLod(depths, probe.xy, 0.0).r - probe.z; }

void main() {
    vec4 stored = textureLod(normals, uv, 0.0), color = textureLod(colors, uv, 0.0);
    if (stored.z > 0.75) {
        target = color;
        return;
    }
    float depth = textureLod(depths, uv, 0.0).r;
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
        mirrored = mix(mirrored, textureLod(colors, probe.xy, 0.0).rgb, border.x * border.y * (1.0 - steps / 32.0));
    }
    float fresnel = mix(0.2 + 0.4 * stored.w, 1.0, pow(1.001 - saturate(dot(up, outward)), 5.0));
    target = vec4(mix(color.rgb, mirrored, fresnel * (1.0 - stored.z / 0.75)), color.a);
}
