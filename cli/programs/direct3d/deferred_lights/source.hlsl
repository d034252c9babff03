// A G-buffer, lit by the sun and up to 32 spot lights.
#include "../screen.hlsli"

cbuffer Lights : register(b2) { Light lights[32]; }; //: 1536 bytes, f32
Texture2D albedos : register(t0); //: 2048 texels
Texture2D normals : register(t1); //: 2048 texels
Texture2D depths : register(t2); //: 2048 texels
Texture2D occlusions : register(t3); //: 2048 texels

float4 ps(float4 position : SV_Position, float2 uv : UV) : SV_Target {
    int2 pixel = int2(position.xy);
    float4 albedo = albedos[pixel], stored = normals[pixel];
    float3 spot = point_at(uv, depths[pixel].r), outward = to_eye(spot);
    Surface surface = {albedo.rgb * albedo.rgb, unpack_normal(stored.xy), stored.z, stored.w};
    float3 color = ambient.rgb * surface.albedo * occlusions.SampleLevel(clamping, uv, 0.0).r * 0.3;
    color += reflected(surface, outward, to_sun()) * sun_color.rgb * albedo.a;
    for (int i = 0; i < 24 + int(tuning[0].x * 8.0); i++) color += 0.3 * lit_by(lights[i], surface, spot, outward);
    return float4(to_display(color), 1.0);
}
