// The vertex shader of a material: one triangle that covers the screen, with a tangent frame.
#include "common.hlsli"

struct Mesh { float4 position : SV_Position, uvs : UVS; float3 spot : SPOT, normal : NORMAL; float4 tangent : TANGENT; };

Mesh vs(uint vertex : SV_VertexID) {
    float2 corner = float2(vertex & 1, vertex >> 1) * 4.0 - 1.0;
    Mesh mesh;
    mesh.position = float4(corner, 0.5, 1.0);
    mesh.uvs = float4(corner * (0.5 + 0.5 * tuning[0].xy), corner * 0.5 + 0.5);
    mesh.spot = mul(model, float4(corner, 0.0, 1.0)).xyz;
    mesh.normal = mul((float3x3)model, float3(corner * 0.2, 1.0));
    mesh.tangent = float4(mul((float3x3)model, float3(1.0, 0.0, -0.2 * corner.x)), 1.0 + 0.01 * corner.y);
    return mesh;
}

// Its rows are the axes.
float3x3 tangent_frame(Mesh mesh) {
    float3 up = normalize(mesh.normal), along = normalize(mesh.tangent.xyz);
    return float3x3(along, cross(up, along) * mesh.tangent.w, up);
}
