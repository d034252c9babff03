#version 460
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D splats;
layout(binding = 3) uniform texture2D grass;
layout(binding = 4) uniform texture2D grass_normals;
layout(binding = 5) uniform texture2D soil;
layout(binding = 6) uniform texture2D soil_normals;
layout(binding = 7) uniform texture2D snow;
layout(binding = 8) uniform texture2D snow_normals;
layout(binding = 9) uniform texture2D rock;
layout(binding = 10) uniform texture2D rock_normals;
SAMPLERS(11)

void main() {
    vec4 splat = texture(CLAMP(splats), uvs.zw);
    vec2 first = uvs.xy * (1.0 + tuning[1].x), second = uvs.xy * (1.0 + tuning[1].y), third = uvs.xy * (1.0 + tuning[1].z);
    mat3x4 albedos = mat3x4(texture(WRAP(grass), first), texture(WRAP(soil), second), texture(WRAP(snow), third));
    mat3x4 bumps = mat3x4(texture(WRAP(grass_normals), first), texture(WRAP(soil_normals), second), texture(WRAP(snow_normals), third));
    vec3 heights = splat.rgb + vec3(albedos[0].a, albedos[1].a, albedos[2].a);
    vec3 weights = max(heights - max(max(heights.x, heights.y), heights.z) + 0.3 + 0.2 * tuning[1].w, 0.0);
    weights /= weights.x + weights.y + weights.z;

    vec3 sides = pow(abs(normalize(normal)) + 0.2, vec3(4.0));
    sides /= sides.x + sides.y + sides.z;
    vec4 cliff = mat3x4(texture(WRAP(rock), point.yz), texture(WRAP(rock), point.zx), texture(WRAP(rock), point.xy)) * sides;
    vec4 cliff_bump =
        mat3x4(texture(WRAP(rock_normals), point.yz), texture(WRAP(rock_normals), point.zx), texture(WRAP(rock_normals), point.xy)) * sides;
    float steep = smoothstep(0.3, 0.8, splat.a + 1.0 - sides.z);
    vec4 albedo = mix(albedos * weights * (0.5 + 0.5 * tuning[2]), cliff, steep), bump = mix(bumps * weights, cliff_bump, steep);

    Surface surface = Surface(albedo.rgb, normalize(tangent_frame() * unpack_normal(bump.xy)), bump.z, 0.0);
    vec3 color = reflected(surface, to_eye(point), to_sun()) * sun_color.rgb * 3.0 + ambient.rgb * albedo.rgb * bump.w * 0.3;
    target = vec4(to_display(mix(haze.rgb, color, exp2(-0.2 * haze.w * length(point - eye.xyz)))), 1.0);
}
