// Sorts runs of 512 keys in LDS.
//: {"kind": "LDS", "groups": 16384, "buffers": [{"words": 512, "fill": "u32"}, {"words": 512, "check": "u32"}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Results { uint results[]; };
shared uint keys[512];
void main() {
    uint lane = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * 512;
    keys[lane] = source[base + lane];
    keys[lane + 256] = source[base + lane + 256];
    barrier();
    for (uint run = 2; run <= 512; run *= 2)
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            uint low = 2 * lane - (lane & (gap - 1)), a = keys[low], b = keys[low + gap];
            if ((a > b) == ((low & run) == 0)) {
                keys[low] = b;
                keys[low + gap] = a;
            }
            barrier();
        }
    results[base + lane] = keys[lane];
    results[base + lane + 256] = keys[lane + 256];
}
