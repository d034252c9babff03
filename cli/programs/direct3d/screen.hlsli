// The vertex shader of a pass over the whole screen.
#include "common.hlsli"

void vs(uint vertex : SV_VertexID, out float4 position : SV_Position, out float2 uv : UV) {
    uv = float2(vertex & 1, vertex >> 1) * 2.0;
    position = float4(uv * float2(2, -2) + float2(-1, 1), 0.5, 1.0);
}
