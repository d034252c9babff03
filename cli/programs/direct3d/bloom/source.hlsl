// A threshold and a separable blur of 17 taps, through a tile in shared memory.
//: 65536 groups
#include "../common.hlsli"

Texture2D colors : register(t0); //: 2048 texels
[[vk::image_format("rgba8")]] RWTexture2D<unorm float4> target : register(u0); //: 2048 texels

groupshared uint2 tile[24][24], rows[24][8];

uint2 to_halves(float3 color) { return uint2(f32tof16(color.r) | f32tof16(color.g) << 16, f32tof16(color.b)); }
float3 from_halves(uint2 halves) { return f16tof32(uint3(halves.x, halves.x >> 16, halves.y)); }
float weight(int tap) { return exp(-(tap - 8) * (tap - 8) / 32.0) / 9.69; }

[numthreads(8, 8, 1)]
void cs(uint3 group : SV_GroupID, uint2 local : SV_GroupThreadID) {
    uint2 corner = 8u * uint2(group.x & 255u, group.x >> 8);
    float threshold = 0.3 * tuning[0].x, knee = 0.1 + 0.2 * tuning[0].y;
    for (uint i = 0; i < 9; i++) {
        uint2 cell = local + 8u * uint2(i % 3, i / 3);
        float3 color = colors.SampleLevel(clamping, (float2(corner + cell) - 7.5) / 2048.0, 0.0).rgb;
        float bright = max(max(color.r, color.g), color.b), soft = clamp(bright - threshold + knee, 0.0, 2.0 * knee);
        tile[cell.y][cell.x] = to_halves(color * max(soft * soft / (4.0 * knee), bright - threshold) / (bright + 0.01));
    }
    GroupMemoryBarrierWithGroupSync();
    for (uint y = local.y; y < 24; y += 8) {
        float3 sum = 0;
        for (int tap = 0; tap < 17; tap++) sum += from_halves(tile[y][local.x + tap]) * weight(tap);
        rows[y][local.x] = to_halves(sum);
    }
    GroupMemoryBarrierWithGroupSync();
    float3 sum = 0;
    for (int tap = 0; tap < 17; tap++) sum += from_halves(rows[local.y + tap][local.x]) * weight(tap);
    target[corner + local] = float4(sum * (0.5 + tuning[1].rgb), luminance(sum));
}
