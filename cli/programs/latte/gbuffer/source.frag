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
layout(location = 0) out vec4 targets[4];
layout(binding = 2) uniform sampler2D albedos;
layout(binding = 3) uniform sampler2D normals;
layout(binding = 4) uniform sampler2D finishes;
layout(binding = 5) uniform sampler2D top_albedos;
layout(binding = 6) uniform sampler2D top_normals;
layout(binding = 7) uniform sampler2D details;
layout(binding = 8) uniform sampler2D masks;

vec2 octahedral(vec3 direction) {
    vec2 folded = direction.xy / (abs(direction.x) + abs(direction.y) + abs(direction.z));
    if (direction.z < 0.0) folded = (1.0 - abs(folded.yx)) * mix(vec2(-1), vec2(1), greaterThanEqual(folded, vec2(0)));
    return folded * 0.5 + 0.5;
}

vec3 reorient(vec3 base, vec3 detail) {
    vec3 lifted = base + vec3(0, 0, 1), mirrored = detail * vec3(-1, -1, 1);
    return lifted * dot(lifted, mirrored) / lifted.z - mirrored;
}

void main() {
    vec2 top_uv = uvs.xy * (1.0 + tuning[1].xy) + tuning[1].zw;
    vec4 base = texture(albedos, uvs.xy), top = texture(top_albedos, top_uv);
    vec4 finish = texture(finishes, uvs.xy), mask = texture(masks, uvs.zw);
    float cover = smoothstep(-0.3, 0.3, top.a - base.a + mask.r - tuning[2].x), wet = saturate(mask.g * 2.0 - tuning[2].y);
    vec3 bump = mix(unpack_normal(texture(normals, uvs.xy).xy), unpack_normal(texture(top_normals, top_uv).xy), cover);
    bump = reorient(bump, unpack_normal(texture(details, uvs.xy * 4.0).xy));
    vec3 bumped = normalize(tangent_frame() * mix(bump, vec3(0, 0, 1), wet * wet));
    vec3 albedo = mix(base.rgb * tuning[3].rgb, top.rgb * tuning[4].rgb, cover) * mix(1.0, 0.4, wet * (1.0 - finish.b));

    vec3 across = dFdx(bumped), down = dFdy(bumped);
    float variance = min(0.25 * (dot(across, across) + dot(down, down)), 0.18);
    float roughness = sqrt(pow(mix(finish.g, 0.1, wet) + 0.05, 2.0) + variance);
    vec2 motion = project(projection, point).xy - project(previous, point).xy;
    targets[0] = vec4(sqrt(albedo + 0.01), finish.r * mask.b);
    targets[1] = vec4(octahedral(mat3(view) * bumped), roughness, finish.b * (1.0 - cover));
    targets[2] = vec4(albedo * ambient.rgb * (0.5 + 0.5 * bumped.y) + mask.a * tuning[5].rgb * 0.2, wet);
    targets[3] = vec4(motion * 2.0 + 0.5, cover, pow(saturate(1.0 - dot(bumped, to_eye(point))) + 0.01, 3.0));
}
