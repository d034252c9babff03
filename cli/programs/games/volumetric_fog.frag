#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D colors;
layout(binding = 3) uniform texture2D depths;
layout(binding = 4) uniform texture2D shadows;
layout(binding = 5) uniform texture2D clouds;
SAMPLERS(6)

float phase(float cosine, float forward) {
    return (1.0 - forward * forward) / (4.0 * PI * pow(1.0 + forward * forward - 2.0 * forward * cosine, 1.5));
}

void main() {
    const int STEPS = 24;
    vec3 start = point_at(uv, 0.0), stride = (point_at(uv, 0.3 + textureLod(CLAMP(depths), uv, 0.0).r) - start) / STEPS;
    vec3 point = start + stride * noise(uvec2(gl_FragCoord.xy)), scattered = vec3(0);
    float cosine = dot(normalize(stride), to_sun()), through = 1.0;
    vec3 sunlight = sun_color.rgb * 4.0 * mix(phase(cosine, 0.6 * tuning[0].x), phase(cosine, -0.3), tuning[0].y);
    for (int i = 0; i < STEPS && through > 0.004; i++, point += stride) {
        vec2 drift = point.xy * 0.3 + point.z * 0.2 + timing.xy;
        float puffs = textureLod(WRAP(clouds), drift, 0.0).r * 0.7 + textureLod(WRAP(clouds), drift * 3.1, 0.0).g * 0.3;
        float density = (1.0 + 4.0 * haze.w) * puffs * exp(-point.y * (0.5 + tuning[0].z));
        vec3 place = project(cascades[1], point);
        float lit = saturate((textureLod(CLAMP(shadows), place.xy, 0.0).r - place.z) * 4.0 + 0.5);
        float kept = exp(-density * length(stride));
        scattered += through * (1.0 - kept) * haze.rgb * (sunlight * lit + ambient.rgb * 0.3);
        through *= kept;
    }
    target = vec4(textureLod(CLAMP(colors), uv, 0.0).rgb * through + scattered, through);
}
