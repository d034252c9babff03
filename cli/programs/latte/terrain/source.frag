#version 450
// What a material's pixel shader gets from `mesh.glsl`.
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
layout(location = 0) in vec4 uvs;
layout(location = 1) in vec3 point;
layout(location = 2) in vec3 normal;
layout(location = 3) in vec4 tangent;

mat3 tangent_frame() {
    vec3 up = normalize(normal), along = normalize(tangent.xyz);
    return mat3(along, cross(up, along) * tangent.w, up);
}
layout(location = 0) out vec4 target;
layout(binding = 2) uniform sampler2D splats;
layout(binding = 3) uniform sampler2D grass;
layout(binding = 4) uniform sampler2D grass_normals;
layout(binding = 5) uniform sampler2D soil;
layout(binding = 6) uniform sampler2D soil_normals;
layout(binding = 7) uniform sampler2D snow;
layout(binding = 8) uniform sampler2D snow_normals;
layout(binding = 9) uniform sampler2D rock;
layout(binding = 10) uniform sampler2D rock_normals;

void main() {
    vec4 splat = texture(splats, uvs.zw);
    vec2 first = uvs.xy * (1.0 + tuning[1].x), second = uvs.xy * (1.0 + tuning[1].y), third = uvs.xy * (1.0 + tuning[1].z);
    mat3x4 albedos = mat3x4(texture(grass, first), texture(soil, second), texture(snow, third));
    mat3x4 bumps = mat3x4(texture(grass_normals, first), texture(soil_normals, second), texture(snow_normals, third));
    vec3 heights = splat.rgb + vec3(albedos[0].a, albedos[1].a, albedos[2].a);
    vec3 weights = max(heights - max(max(heights.x, heights.y), heights.z) + 0.3 + 0.2 * tuning[1].w, 0.0);
    weights /= weights.x + weights.y + weights.z;

    vec3 sides = pow(abs(normalize(normal)) + 0.2, vec3(4.0));
    sides /= sides.x + sides.y + sides.z;
    vec4 cliff = mat3x4(texture(rock, point.yz), texture(rock, point.zx), texture(rock, point.xy)) * sides;
    vec4 cliff_bump =
        mat3x4(texture(rock_normals, point.yz), texture(rock_normals, point.zx), texture(rock_normals, point.xy)) * sides;
    float steep = smoothstep(0.3, 0.8, splat.a + 1.0 - sides.z);
    vec4 albedo = mix(albedos * weights * (0.5 + 0.5 * tuning[2]), cliff, steep), bump = mix(bumps * weights, cliff_bump, steep);

    Surface surface = Surface(albedo.rgb, normalize(tangent_frame() * unpack_normal(bump.xy)), bump.z, 0.0);
    vec3 color = reflected(surface, to_eye(point), to_sun()) * sun_color.rgb * 3.0 + ambient.rgb * albedo.rgb * bump.w * 0.3;
    target = vec4(to_display(mix(haze.rgb, color, exp2(-0.2 * haze.w * length(point - eye.xyz)))), 1.0);
}
