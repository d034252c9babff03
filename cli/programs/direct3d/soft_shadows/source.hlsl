// A shadow mask from four cascades, with a search for blockers and 16 filtered taps.
#include "../screen.hlsli"

cbuffer Disc : register(b2) { float4 disc[16]; }; //: 256 bytes, f32
Texture2D depths : register(t0); //: 2048 texels
Texture2D normals : register(t1); //: 2048 texels
Texture2D atlas : register(t2); //: 2048 texels

float4 ps(float4 position : SV_Position, float2 uv : UV) : SV_Target {
    float depth = depths[int2(position.xy)].r;
    float3 up = unpack_normal(normals.SampleLevel(clamping, uv, 0.0).xy), spot = point_at(uv, depth) + up * 0.02 * tuning[0].x;
    int cascade = int(depth > 0.35) + int(depth > 0.5) + int(depth > 0.65);
    float3 place = project(cascades[cascade], spot);
    place.xy = (place.xy + float2(cascade & 1, cascade >> 1)) * 0.5;
    float angle = 2.0 * PI * dither(uint2(position.xy)) - PI;
    float2x2 spin = float2x2(cos(angle), sin(angle), -sin(angle), cos(angle));

    float2 blockers = 0;
    for (int i = 0; i < 8; i++) {
        float4 gaps = place.z - atlas.Gather(clamping, place.xy + mul(disc[i].zw - 0.5, spin) * 0.02);
        float4 weights = saturate(gaps * 8.0);
        blockers += float2(dot(gaps, weights), dot(weights, 1));
    }
    float lit = 1.0, width = 0.002 + 0.04 * tuning[0].y * blockers.x / (blockers.y + 1.0);
    if (blockers.y > 0.0) {
        for (int i = 0; i < 16; i++) {
            float gap = place.z - atlas.SampleLevel(clamping, place.xy + mul(disc[i].xy - 0.5, spin) * width, 0.0).r;
            lit -= saturate(gap * 6.0) * saturate(blockers.y) / 16.0;
        }
    }
    return float4(lit * smoothstep(0.0, 0.4, dot(up, to_sun())), lit, width * 20.0, cascade / 3.0);
}
