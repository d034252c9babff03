// Temporal anti-aliasing: a bicubic history, clipped to the variance of nine neighbours.
#include "../screen.hlsli"

Texture2D colors : register(t0); //: 2048 texels
Texture2D history : register(t1); //: 2048 texels
Texture2D depths : register(t2); //: 2048 texels
Texture2D motions : register(t3); //: 2048 texels

float3 to_ycocg(float3 c) { return float3(dot(c, float3(0.25, 0.5, 0.25)), 0.5 * (c.r - c.b), dot(c, float3(-0.25, 0.5, -0.25))); }
float3 to_rgb(float3 c) { return float3(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z); }

// Catmull-Rom, from five bilinear samples.
float3 past(float2 place, float2 size) {
    float2 centre = floor(place * size - 0.5) + 0.5, f = place * size - centre;
    float2 before = f * (f * (1.0 - 0.5 * f) - 0.5), after = f * f * (0.5 * f - 0.5), middle = 1.0 - before - after;
    float2 low = (centre - 1.0) / size, high = (centre + 2.0) / size;
    float2 mid = (centre + f * (0.5 + f * (2.0 - 1.5 * f)) / middle) / size;
    float4 sum = float4(history.SampleLevel(clamping, mid, 0.0).rgb, 1) * middle.x * middle.y;
    sum += float4(history.SampleLevel(clamping, float2(mid.x, low.y), 0.0).rgb, 1) * middle.x * before.y;
    sum += float4(history.SampleLevel(clamping, float2(mid.x, high.y), 0.0).rgb, 1) * middle.x * after.y;
    sum += float4(history.SampleLevel(clamping, float2(low.x, mid.y), 0.0).rgb, 1) * before.x * middle.y;
    sum += float4(history.SampleLevel(clamping, float2(high.x, mid.y), 0.0).rgb, 1) * after.x * middle.y;
    return sum.rgb / sum.a;
}

float4 ps(float4 position : SV_Position, float2 uv : UV) : SV_Target {
    int2 size, pixel = int2(position.xy), nearest = pixel;
    colors.GetDimensions(size.x, size.y);
    float3 sum = 0, squares = 0;
    float4 filtered = 0;
    float least = 2.0;
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            int2 neighbour = clamp(pixel + int2(x, y), 0, size - 1);
            float3 color = to_ycocg(colors[neighbour].rgb);
            float2 offset = float2(x, y) + 0.5 - timing.zw;
            sum += color;
            squares += color * color;
            filtered += float4(color, 1) * exp(-2.29 * dot(offset, offset)) / (1.0 + color.x);
            float depth = depths[neighbour].r;
            if (depth < least) least = depth, nearest = neighbour;
        }
    }
    float2 motion = (motions[nearest].xy - 0.5) * 0.02;
    float2 place = lerp(uv, project(previous, point_at(uv, least)).xy, 0.1) + motion;
    float3 mean = sum / 9.0, reach = (1.0 + tuning[0].x) * sqrt(abs(squares / 9.0 - mean * mean) + 1e-3);
    float3 away = to_ycocg(past(place, float2(size))) - mean, excess = abs(away) / reach;
    float3 clipped = mean + away / max(max(excess.x, excess.y), max(excess.z, 1.0));
    float trust = (0.8 + 0.15 * tuning[0].y) * saturate(1.0 - 20.0 * length(motion));
    return float4(to_rgb(lerp(filtered.xyz / filtered.w, clipped, trust)), trust);
}
