#version 450
// What a material's pixel shader gets from `mesh.glsl`.
// What the programs of this folder share. Every constant buffer of floats holds random values from 0 up to 1.
// Mesa has no textureGather for this GPU.
#define gather(image, uv) vec4(textureLodOffset(image, uv, 0.0, ivec2(0, 1)).x, textureLodOffset(image, uv, 0.0, ivec2(1, 1)).x, \
    textureLodOffset(image, uv, 0.0, ivec2(1, 0)).x, textureLod(image, uv, 0.0).x)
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
layout(binding = 2) uniform Lights { Light lights[8]; };
layout(binding = 3) uniform sampler2D albedos;
layout(binding = 4) uniform sampler2D normals;
layout(binding = 5) uniform sampler2D finishes;
layout(binding = 6) uniform sampler2D glows;
layout(binding = 7) uniform sampler2D shadows;
layout(binding = 8) uniform sampler2D environment;
layout(binding = 9) uniform sampler2D split_sums;

float sunlight() {
    vec3 place = project(cascades[0], point);
    float sum = 0.0;
    for (int i = 0; i < 4; i++) {
        vec4 depths = gather(shadows, place.xy + (vec2(i & 1, i >> 1) - 0.5) / 512.0);
        sum += dot(saturate((depths - place.z - 0.4) * 4.0 + 0.5), vec4(1.0 / 16.0));
    }
    return sum;
}

void main() {
    vec4 albedo = texture(albedos, uvs.xy) * (0.5 + tuning[1]), finish = texture(finishes, uvs.xy);
    vec3 bumped = normalize(tangent_frame() * unpack_normal(texture(normals, uvs.xy).xy)), outward = to_eye(point);
    vec3 color = texture(glows, uvs.zw).rgb * tuning[2].rgb * 0.1;
    Surface surface = Surface(albedo.rgb, bumped, finish.g, finish.b * tuning[2].w);
    color += reflected(surface, outward, to_sun()) * sun_color.rgb * 2.0 * sunlight();
    for (int i = 0; i < 6 + int(tuning[3].x * 3.0); i++) color += lit_by(lights[i], surface, point, outward);

    vec3 mirror = reflect(-outward, bumped);
    vec3 sky = textureLod(environment, mirror.xy / (2.0 + mirror.z) + 0.5, surface.roughness * 5.0).rgb;
    vec2 sums = texture(split_sums, vec2(saturate(dot(bumped, outward)), surface.roughness)).xy;
    color += (sky * (mix(vec3(0.04), albedo.rgb, surface.metal) * sums.x + 0.1 * sums.y) + ambient.rgb * albedo.rgb * 0.2) * finish.r;
    target = vec4(to_display(mix(haze.rgb, color, exp2(-0.1 * haze.w * length(point - eye.xyz)))), albedo.a);
}
