// Two million boxes are tested against the frustum and a depth pyramid, and given a level of detail.
//: 32768 groups
#include "../common.hlsli"

struct Instance { float4 centre, extent, rotation; };
StructuredBuffer<Instance> instances : register(t1); //: 100663296 bytes, f32
RWStructuredBuffer<uint> verdicts : register(u0); //: 8388608 bytes
RWStructuredBuffer<uint> counts : register(u1); //: 524288 bytes
Texture2D pyramid : register(t0); //: 1024 texels, levels

groupshared uint drawn[4];

// The level of detail plus 1, or 0 if the instance cannot be seen.
uint judge(Instance instance) {
    float4 turn = normalize(instance.rotation - 0.49);
    float3 centre = instance.centre.xyz * float3(2.4, 2.4, 1) - float3(1.2, 1.2, 0), low = 9, high = -9;
    for (int i = 0; i < 8; i++) {
        float3 corner = (float3(i & 1, i >> 1 & 1, i >> 2) - 0.5) * (0.005 + 0.05 * instance.extent.xyz);
        corner += 2.0 * cross(turn.xyz, cross(turn.xyz, corner) + turn.w * corner);
        float3 place = project(projection, mul(view, float4(centre + corner, 1)).xyz);
        low = min(low, place);
        high = max(high, place);
    }
    if (any(high < 0) || any(low > 1)) return 0;
    float size = max(high.x - low.x, high.y - low.y), level = ceil(log2(size * 1024.0));
    float farthest = max(pyramid.SampleLevel(clamping, low.xy, level).r, pyramid.SampleLevel(clamping, high.xy, level).r);
    farthest = max(farthest, pyramid.SampleLevel(clamping, float2(low.x, high.y), level).r);
    farthest = max(farthest, pyramid.SampleLevel(clamping, float2(high.x, low.y), level).r);
    if (low.z > farthest + 0.2 * tuning[0].x) return 0;
    return 1 + uint(clamp(log2(0.06 / size) + instance.centre.w, 0.0, 3.0));
}

[numthreads(64, 1, 1)]
void cs(uint3 group : SV_GroupID, uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex) {
    uint verdict = judge(instances[id.x]);
    verdicts[id.x] = verdict;
    if (lane < 4) drawn[lane] = 0;
    GroupMemoryBarrierWithGroupSync();
    if (verdict != 0) InterlockedAdd(drawn[verdict - 1], 1);
    GroupMemoryBarrierWithGroupSync();
    if (lane < 4) counts[4 * group.x + lane] = drawn[lane];
}
