// Height fog, marched through noise and a shadow map until it is opaque.
#include "../screen.hlsli"

Texture2D colors : register(t0); //: 2048 texels
Texture2D depths : register(t1); //: 2048 texels
Texture2D shadows : register(t2); //: 2048 texels
Texture2D clouds : register(t3); //: 256 texels

float phase(float cosine, float forward) {
    return (1.0 - forward * forward) / (4.0 * PI * pow(1.0 + forward * forward - 2.0 * forward * cosine, 1.5));
}

float4 ps(float4 position : SV_Position, float2 uv : UV) : SV_Target {
    const int STEPS = 24;
    float3 start = point_at(uv, 0.0), stride = (point_at(uv, 0.3 + depths.SampleLevel(clamping, uv, 0.0).r) - start) / STEPS;
    float3 spot = start + stride * dither(uint2(position.xy)), scattered = 0;
    float cosine = dot(normalize(stride), to_sun()), through = 1.0;
    float3 sunlight = sun_color.rgb * 4.0 * lerp(phase(cosine, 0.6 * tuning[0].x), phase(cosine, -0.3), tuning[0].y);
    for (int i = 0; i < STEPS && through > 0.004; i++, spot += stride) {
        float2 drift = spot.xy * 0.3 + spot.z * 0.2 + timing.xy;
        float puffs = clouds.SampleLevel(wrapping, drift, 0.0).r * 0.7 + clouds.SampleLevel(wrapping, drift * 3.1, 0.0).g * 0.3;
        float density = (1.0 + 4.0 * haze.w) * puffs * exp(-spot.y * (0.5 + tuning[0].z));
        float3 place = project(cascades[1], spot);
        float lit = saturate((shadows.SampleLevel(clamping, place.xy, 0.0).r - place.z) * 4.0 + 0.5);
        float kept = exp(-density * length(stride));
        scattered += through * (1.0 - kept) * haze.rgb * (sunlight * lit + ambient.rgb * 0.3);
        through *= kept;
    }
    return float4(colors.SampleLevel(clamping, uv, 0.0).rgb * through + scattered, through);
}
