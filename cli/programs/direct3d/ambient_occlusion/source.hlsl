// Screen-space ambient occlusion from 24 samples of a rotated hemisphere.
#include "../screen.hlsli"

cbuffer Kernel : register(b2) { float4 kernel[24]; }; //: 384 bytes, f32
Texture2D depths : register(t0); //: 2048 texels
Texture2D normals : register(t1); //: 2048 texels

float4 ps(float4 position : SV_Position, float2 uv : UV) : SV_Target {
    float3 spot = point_at(uv, depths.SampleLevel(clamping, uv, 0.0).r), up = unpack_normal(normals.SampleLevel(clamping, uv, 0.0).xy);
    float angle = 2.0 * PI * dither(uint2(position.xy) & 3u) - PI, radius = 0.05 + 0.1 * tuning[0].x, hidden = 0.0;
    float3 spin = float3(cos(angle), sin(angle), 0), along = normalize(spin - up * dot(spin, up)), bent = up;
    float3x3 frame = float3x3(along, cross(up, along), up);
    for (int i = 0; i < 24; i++) {
        float3 direction = mul(kernel[i].xyz - float3(0.5, 0.5, 0), frame);
        float3 probe = project(projection, spot + direction * radius);
        float3 offset = point_at(probe.xy, depths.SampleLevel(clamping, probe.xy, 0.0).r) - spot;
        float squared = dot(offset, offset) + 0.01;
        float cover = saturate(dot(offset, up) * rsqrt(squared) - 0.1 * tuning[0].y) * saturate(1.0 - squared);
        hidden += cover;
        bent += direction * (1.0 - cover);
    }
    return float4(normalize(bent) * 0.5 + 0.5, pow(1.01 - hidden / 24.0, 1.0 + tuning[0].z));
}
