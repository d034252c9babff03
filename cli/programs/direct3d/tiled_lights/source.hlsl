// Each tile finds its range of depths, culls 256 lights against it, and shades with those that are left.
//: 65536 groups
#include "../common.hlsli"

cbuffer Lights : register(b2) { Light lights[256]; }; //: 12288 bytes, f32
Texture2D depths : register(t0); //: 2048 texels
Texture2D albedos : register(t1); //: 2048 texels
Texture2D normals : register(t2); //: 2048 texels
[[vk::image_format("rgba8")]] RWTexture2D<unorm float4> target : register(u0); //: 2048 texels

groupshared uint nearest, farthest, visible[8];

[numthreads(8, 8, 1)]
void cs(uint3 group : SV_GroupID, uint2 local : SV_GroupThreadID, uint lane : SV_GroupIndex) {
    uint2 corner = 8u * uint2(group.x & 255u, group.x >> 8), pixel = corner + local.xy;
    float2 uv = (float2(pixel) + 0.5) / 2048.0;
    float depth = depths.SampleLevel(clamping, uv, 0.0).r;
    if (lane == 0) nearest = 0x7f7fffff, farthest = 0;
    if (lane < 8) visible[lane] = 0;
    GroupMemoryBarrierWithGroupSync();
    InterlockedMin(nearest, asuint(depth));
    InterlockedMax(farthest, asuint(depth));
    GroupMemoryBarrierWithGroupSync();

    float3 first = point_at(float2(corner) / 2048.0, asfloat(nearest));
    float3 last = point_at(float2(corner + 8u) / 2048.0, asfloat(farthest));
    for (uint i = lane; i < 256; i += 64) {
        float3 centre = lights[i].position.xyz * float3(2, 2, 1) - float3(1, 1, 0);
        float reach = 0.3 + 0.3 * lights[i].position.w;
        float3 outside = centre - clamp(centre, min(first, last), max(first, last));
        if (dot(outside, outside) < reach * reach) InterlockedOr(visible[i >> 5], 1u << (i & 31u));
    }
    GroupMemoryBarrierWithGroupSync();

    float4 albedo = albedos.SampleLevel(clamping, uv, 0.0), stored = normals.SampleLevel(clamping, uv, 0.0);
    Surface surface = {albedo.rgb, unpack_normal(stored.xy), stored.z, stored.w};
    float3 spot = point_at(uv, depth), outward = to_eye(spot), color = ambient.rgb * albedo.rgb * 0.2;
    for (uint word = 0; word < 8; word++) {
        for (uint left = visible[word]; left != 0; left &= left - 1) {
            Light light = lights[32 * word + firstbitlow(left)];
            float3 offset = light.position.xyz * float3(2, 2, 1) - float3(1, 1, 0) - spot;
            float fade = saturate(1.0 - length(offset) / (0.3 + 0.3 * light.position.w));
            color += reflected(surface, outward, normalize(offset + float3(0, 0, 0.7))) * light.color.rgb * fade * fade * 1.5;
        }
    }
    target[pixel] = float4(to_display(color), 1.0);
}
