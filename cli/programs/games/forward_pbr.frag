#version 460
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"
layout(location = 0) out vec4 target;
layout(binding = 2) uniform Lights { Light lights[8]; };
layout(binding = 3) uniform texture2D albedos;
layout(binding = 4) uniform texture2D normals;
layout(binding = 5) uniform texture2D finishes;
layout(binding = 6) uniform texture2D glows;
layout(binding = 7) uniform texture2D shadows;
layout(binding = 8) uniform texture2D environment;
layout(binding = 9) uniform texture2D split_sums;
SAMPLERS(10)

float sunlight() {
    vec3 place = project(cascades[0], point);
    float sum = 0.0;
    for (int i = 0; i < 4; i++) {
        vec4 depths = textureGather(CLAMP(shadows), place.xy + (vec2(i & 1, i >> 1) - 0.5) / 512.0);
        sum += dot(saturate((depths - place.z - 0.4) * 4.0 + 0.5), vec4(1.0 / 16.0));
    }
    return sum;
}

void main() {
    vec4 albedo = texture(WRAP(albedos), uvs.xy) * (0.5 + tuning[1]), finish = texture(WRAP(finishes), uvs.xy);
    vec3 bumped = normalize(tangent_frame() * unpack_normal(texture(WRAP(normals), uvs.xy).xy)), outward = to_eye(point);
    vec3 color = texture(WRAP(glows), uvs.zw).rgb * tuning[2].rgb * 0.1;
    Surface surface = Surface(albedo.rgb, bumped, finish.g, finish.b * tuning[2].w);
    color += reflected(surface, outward, to_sun()) * sun_color.rgb * 2.0 * sunlight();
    for (int i = 0; i < 6 + int(tuning[3].x * 3.0); i++) color += lit_by(lights[i], surface, point, outward);

    vec3 mirror = reflect(-outward, bumped);
    vec3 sky = textureLod(WRAP(environment), mirror.xy / (2.0 + mirror.z) + 0.5, surface.roughness * 5.0).rgb;
    vec2 sums = texture(CLAMP(split_sums), vec2(saturate(dot(bumped, outward)), surface.roughness)).xy;
    color += (sky * (mix(vec3(0.04), albedo.rgb, surface.metal) * sums.x + 0.1 * sums.y) + ambient.rgb * albedo.rgb * 0.2) * finish.r;
    target = vec4(to_display(mix(haze.rgb, color, exp2(-0.1 * haze.w * length(point - eye.xyz)))), albedo.a);
}
