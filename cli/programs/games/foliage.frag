#version 460
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"
layout(location = 0) out vec4 target;
layout(binding = 2) uniform Lights { Light lights[4]; };
layout(binding = 3) uniform texture2D albedos;
layout(binding = 4) uniform texture2D normals;
layout(binding = 5) uniform texture2D thicknesses;
layout(binding = 6) uniform texture2D shadows;
SAMPLERS(7)

void main() {
    vec4 albedo = texture(WRAP(albedos), uvs.xy);
    vec4 bump = texture(WRAP(normals), uvs.xy), inside = texture(WRAP(thicknesses), uvs.zw);
    if (albedo.a < 0.3 + 0.1 * tuning[1].x) discard;
    if (noise(uvec2(gl_FragCoord.xy)) > 0.9 + 0.1 * inside.a) discard;

    vec3 bumped = normalize(tangent_frame() * unpack_normal(bump.xy)), outward = to_eye(point), place = project(cascades[0], point);
    Surface surface = Surface(albedo.rgb * mix(tuning[2].rgb, tuning[3].rgb, inside.g), bumped, bump.z, 0.0);
    float lit = dot(saturate((textureGather(CLAMP(shadows), place.xy) - place.z - 0.4) * 4.0 + 0.5), vec4(0.25));
    float behind = pow(saturate(dot(outward, normalize(to_sun() + bumped * 0.3))) + 0.01, 4.0) * (1.0 - inside.r);
    vec3 color = (reflected(surface, outward, to_sun()) * 2.0 + behind * surface.albedo * tuning[4].rgb) * sun_color.rgb * lit;
    for (int i = 0; i < 4; i++) color += lit_by(lights[i], surface, point, outward);
    target = vec4(to_display(color + ambient.rgb * surface.albedo * bump.a * 0.3), albedo.a);
}
