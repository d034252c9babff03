// Leaves with an alpha test and a dithered fade, lit from both sides by the sun and four lamps.
#version 450
// The vertex shader of a material: one triangle that covers the screen, with a tangent frame.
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
layout(location = 0) out vec4 uvs;
layout(location = 1) out vec3 point;
layout(location = 2) out vec3 normal;
layout(location = 3) out vec4 tangent;
void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0;
    uvs = vec4(corner * (0.5 + 0.5 * tuning[0].xy), corner * 0.5 + 0.5);
    point = (model * vec4(corner, 0.0, 1.0)).xyz;
    normal = mat3(model) * vec3(corner * 0.2, 1.0);
    tangent = vec4(mat3(model) * vec3(1.0, 0.0, -0.2 * corner.x), 1.0 + 0.01 * corner.y);
    gl_Position = vec4(corner, 0.5, 1.0);
}
