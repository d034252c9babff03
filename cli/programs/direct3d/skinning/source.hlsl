// Half a million small triangles, with four morph targets and four bones in this frame and the last.
// The vertices are pulled from a raw buffer.
//: 1572864 vertices
#include "../common.hlsli"

cbuffer Skeleton : register(b2) { float4x4 bones[64], last_bones[64]; }; //: 8192 bytes, mat4
StructuredBuffer<float4> morphs : register(t0); //: 32768 bytes, f32
ByteAddressBuffer vertices : register(t1); //: 125829120 bytes, f32

struct Vertex { float4 position, normal, tangent, joints, shares; };
struct Shaded { float4 position : SV_Position, shade : SHADE, along : ALONG; float2 motion : MOTION; };

Shaded vs(uint index : SV_VertexID) {
    Vertex vertex = vertices.Load<Vertex>(index * sizeof(Vertex));
    float3 spot = vertex.position.xyz - 0.5, up = vertex.normal.xyz + float3(-0.5, -0.5, 0.5);
    float4 weights = (vertex.shares + 0.1) / (dot(vertex.shares, 1) + 0.4);
    float3x4 pose = 0, last_pose = 0;
    [unroll] for (uint i = 0; i < 4; i++) {
        uint at = 2 * (4 * (index & 255) + i), joint = uint(vertex.joints[i] * 64.0);
        spot += morphs[at].xyz * tuning[0][i] * 0.1;
        up += morphs[at + 1].xyz * tuning[0][i] * 0.1;
        pose += (float3x4)bones[joint] * weights[i];
        last_pose += (float3x4)last_bones[joint] * weights[i];
    }
    float3 posed = mul(pose, float4(spot, 1)), bent = normalize(mul((float3x3)model, mul((float3x3)pose, up)));
    float4 raw = mul(projection, mul(model, float4(posed, 1)));
    Surface surface = {float3(vertex.position.w, vertex.normal.w, 0.5), bent, 0.7, 0.0};

    Shaded shaded;
    shaded.motion = project(previous, mul(last_pose, float4(spot, 1))).xy - raw.xy / raw.w * 0.5;
    shaded.along = float4(normalize(mul((float3x3)pose, vertex.tangent.xyz + float3(0.5, -0.5, -0.5))), vertex.tangent.w);
    shaded.shade = float4(reflected(surface, to_eye(posed), to_sun()) * sun_color.rgb * 2.0 + ambient.rgb * (0.2 + 0.1 * bent.y), bent.z);
    // The triangles are spread evenly, and shrink as they go, so that any number of them covers a part of the screen.
    uint number = index / 3;
    float2 centre = float2(number * uint2(3242174889u, 2447445414u) >> 16) / 32768.0 - 1.0;
    shaded.position = float4(centre + raw.xy / raw.w * 1.5 * rsqrt(number + 16.0), 0.5, 1.0);
    return shaded;
}

float4 ps(Shaded shaded) : SV_Target {
    return float4(shaded.shade.rgb + 0.1 * shaded.along.xyz * shaded.along.w, shaded.shade.w * length(shaded.motion));
}
